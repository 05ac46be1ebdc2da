#include "symbolize/name_sources.h"

#include <fmt/format.h>

namespace prof {

BinaryNames& NameSources::load(const Module& module) {
  // With no file, the addresses are file offsets, which a debug file cannot name.
  const BinaryIdentity identity{module.path, module.elf ? module.build_id : "", module.elf.get(), module.container,
                                module.origins};
  return binaries_.try_emplace(module.id, identity, options_, debug_files_, warnings_).first->second;
}

BinaryNames& NameSources::of(const Module& module) {
  if (!module.elf) {
    warnings_.add(fmt::format("cannot read {}, so its frames have no names: {}", module.path, module.problem));
  } else if (module.elf->has_changed()) {
    warnings_.add(
        fmt::format("{} was overwritten during the recording, so its frames may have no names; "
                    "replace files with `mv` or `install`, not `cp`",
                    module.path));
    binaries_.erase(module.id);
    const BinaryIdentity identity{module.path, module.build_id};
    return binaries_.try_emplace(module.id, identity, options_, debug_files_, warnings_).first->second;
  }
  BinaryNames& names = load(module);
  if (!module.origins.empty() && !names.has_symbols() && !names.has_original()) {
    warnings_.add(
        fmt::format("only the exported functions of {} have names, since {}; give --debug-dir with a copy of it",
                    module.path, module.problem));
  }
  return names;
}

std::string_view NameSources::kernel_symbol_at(uint64_t address) {
  const std::string_view symbol = kernel().find(address);
  if (symbol.empty() && kernel().shortage() != nullptr)
    warnings_.add(fmt::format("the kernel's frames have no names: {}", kernel().shortage()));
  return symbol;
}

}  // namespace prof
