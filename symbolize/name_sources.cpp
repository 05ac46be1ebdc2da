#include "symbolize/name_sources.h"

#include <fmt/core.h>
#include <pthread.h>

namespace prof {

void NameSources::load_soon(const Module* module) {
  const std::lock_guard lock(mutex_);
  // A download shows progress and can be interrupted, so it is left to the main thread.
  if (stopped_ || (module != nullptr && options_.debuginfod)) return;
  queued_.push_back(module);
  changed_.notify_one();
  try {
    if (!loader_.joinable()) loader_ = std::thread([this] { load_queued(); });
  } catch (const std::system_error&) {
    stopped_ = true;  // With no thread to be had, everything is loaded when it is needed.
  }
}

void NameSources::load_queued() {
  pthread_setname_np(pthread_self(), "prof-loader");
  // A batch thread never preempts the target. An idle one could not be given its priority back by an ordinary user,
  // and would hold up the answer on a busy machine.
  const sched_param priority{};
  pthread_setschedparam(pthread_self(), SCHED_BATCH, &priority);
  for (std::unique_lock lock(mutex_);; lock.lock()) {
    changed_.wait(lock, [&] { return stopped_ || !queued_.empty(); });
    if (stopped_) return;
    const Module* module = queued_.front();
    queued_.pop_front();
    lock.unlock();
    try {
      module == nullptr ? void(kernel()) : void(load(*module));
    } catch (const std::exception&) {
      return;  // It will be tried again, and reported, by the thread that needs it.
    }
  }
}

void NameSources::stop_loading() {
  {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
    changed_.notify_one();
  }
  if (loader_.joinable()) loader_.join();
}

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

void NameSources::forget(const Module& module) {
  stop_loading();
  binaries_.erase(module.id);
}

KernelSymbols& NameSources::kernel() { return kernel_ ? *kernel_ : kernel_.emplace(options_.kernel); }

std::string_view NameSources::kernel_symbol_at(uint64_t address) {
  const std::string_view symbol = kernel().find(address);
  if (symbol.empty() && kernel().shortage() != nullptr)
    warnings_.add(fmt::format("the kernel's frames have no names: {}", kernel().shortage()));
  return symbol;
}

}  // namespace prof
