#include "symbolize/binary_names.h"

#include <fmt/format.h>

#include "core/base/text.h"
#include "core/binary/shortage.h"
#include "jit/runtimes/runtime.h"
#include "symbolize/debug_files/original_file.h"
#include "symbolize/demangle/demangle.h"
#include "symbolize/plt_names.h"

namespace prof {

BinaryNames::BinaryNames(BinaryIdentity binary, const NamingOptions& options, DebugFiles& debug_files,
                         Warnings& warnings)
    : binary_(std::move(binary)), options_(options), debug_files_(debug_files), warnings_(warnings) {
  const auto has_dwarf = [](const ElfFile* file) {
    return file != nullptr && DwarfFile::offers(*file, DwarfFile::Purpose::kSource);
  };
  if (!binary_.origins.empty()) original_ = find_original(binary_);
  if (original_) binary_.elf = original_.get();
  const ElfFile* elf = binary_.elf;
  const bool wants_source = options.inlines || options.lines;
  const bool has_symbols = elf != nullptr && !elf->section_bytes(".symtab").empty();
  if (!has_symbols || (wants_source && !has_dwarf(elf))) debug_file_ = debug_files.find(binary_);
  if (elf != nullptr && !has_symbols && !debug_file_) mini_debug_info_ = open_mini_debug_info(*elf);
  if (elf != nullptr) functions_ = std::make_unique<FunctionFinder>(*elf);

  std::vector<const ElfFile*> files{elf, debug_file_.get(), mini_debug_info_.get()};
  std::erase(files, nullptr);
  symbols_ = std::make_unique<SymbolTable>(files);
  ada_units_.emplace(files);
  has_symbols_ = functions_ && functions_->go();
  for (const ElfFile* file : files) {
    has_symbols_ = has_symbols_ || !file->section_bytes(".symtab").empty();
    if (file->is_damaged())
      warnings.add(file->path() + " is truncated or corrupt, so names may be lacking; rebuild or reinstall it");
  }
  if (const auto described = std::ranges::find_if(files, has_dwarf); wants_source && described != files.end()) {
    unopened_dwarf_ = *described;
    if (!functions_ || !functions_->go())
      unless_short_of_memory([this] { source(); });  // Go's own table is enough for all but its C code.
  }
}

void BinaryNames::read_ahead() {
  if (source_) unless_short_of_memory([this] { source_->read_ahead(); });
}

SourceMap* BinaryNames::source() {
  const ElfFile* file = std::exchange(unopened_dwarf_, nullptr);
  if (file == nullptr) return source_.get();
  // libdw looks for .dwo files beside the file that it reads, so the original is better than prof's copy of it.
  if (file->is_copy()) in_place_ = ElfFile::open(file->path());
  if (in_place_ && as_text(in_place_->bytes()) == as_text(file->bytes())) file = in_place_.get();
  supplement_ = debug_files_.find_supplement(binary_, *file);
  source_ = SourceMap::open(*file, supplement_.get(), warnings_,
                            [this, file] { return debug_files_.find_package(binary_, *file); });
  return source_.get();
}

// A linker may fold identical functions into one. Their symbols are then aliases, but unlike true aliases each has
// inlined calls and lines of its own. Reserved names are the C library's, whose aliases are all true ones.
bool BinaryNames::is_folded_with_another(const SourceFrame& function, ElfAddress address) {
  const std::optional<Symbol> symbol = symbols_->find(address);
  const std::string& own = function.system_name;
  if (!symbol || own.empty() || (!is_mangled(own) && starts_with_any(own, {"__", "_IO_"}))) return false;
  const auto [known, is_new] = is_folded_.try_emplace(symbol->range.start);
  const std::vector<std::string_view> names =
      is_new ? symbols_->names_at(symbol->range.start) : std::vector<std::string_view>{};
  if (std::ranges::all_of(names, [&](std::string_view name) { return name == symbol->name; })) return known->second;
  // Only glibc has such an alias, and ruling out its other names would take a search of the DWARF.
  if (std::ranges::any_of(names, [](std::string_view name) { return name.starts_with("__GI_"); })) return false;
  const auto is_own = [&](std::string_view name) { return name == own || short_name(name) == function.name; };
  const auto is_twin = [&](std::string_view name) {
    return !is_own(name) && (is_mangled(name) || (!name.starts_with("__") && source_->defines(short_name(name))));
  };
  // GCC gives a function that is local to its unit no linkage name to be recognised by.
  const bool is_among_them = std::ranges::any_of(names, is_own) || std::ranges::all_of(names, is_mangled);
  return known->second = is_among_them && std::ranges::any_of(names, is_twin);
}

void BinaryNames::unless_short_of_memory(absl::FunctionRef<void()> read_source) {
  try {
    read_source();
  } catch (const std::bad_alloc&) {
    source_.reset();
    warnings_.add(fmt::format("some frames have no lines or inlined calls: {}", shortage_behind(ENOMEM)));
  }
}

SourceFrames BinaryNames::go_frames_at(ElfAddress address) const {
  const GoTable* table = functions_ && functions_->go() ? &*functions_->go() : nullptr;
  const std::optional<GoTable::Function> function = table == nullptr ? std::nullopt : table->function_at(address);
  if (!function || function->name.empty()) return {};
  SourceFrames frames;
  for (const GoTable::Frame& frame : table->frames_at(*function, address)) {
    frames.push_back(
        {std::string(frame.name), std::string(frame.name), std::string(frame.file), frame.line, frame.start_line});
  }
  if (!options_.inlines) frames.erase(frames.begin(), frames.end() - 1);
  return frames;
}

std::string BinaryNames::symbol_at(ElfAddress address) {
  if (binary_.elf != nullptr) {
    if (std::optional<std::string> stub = plt_name(*binary_.elf, *symbols_, address)) return *stub;
  }
  const std::optional<Symbol> symbol = symbols_->find(address);
  if (source_ == nullptr && unopened_dwarf_ == nullptr && functions_ && !functions_->go()) {
    const std::optional<ElfRange> range = symbol && symbol->sized ? symbol->range
                                          : symbol                ? std::nullopt
                                                                  : functions_->fdes().find(address);
    if (range && plt_section_at(*binary_.elf, address) == nullptr)
      same_until_ = std::min(range->end, symbols_->next_start(address));
  }
  if (!symbol) return {};
  if (!symbol->sized && functions_) {
    // A symbol with no size ends where the next FDE starts. A signal trampoline's FDE starts one byte early.
    const FdeIndex& fdes = functions_->fdes();
    if (fdes.find(address).value_or(fdes.gap_around(address)).start > symbol->range.start) return {};
    if (!debug_file_ && !fdes.find(address) && functions_->is_past_hidden_function(symbol->range.start, address))
      return {};
  }
  return std::string(symbol->name);
}

std::string BinaryNames::function_in_slot(ElfAddress slot) const {
  return binary_.elf == nullptr ? "" : short_name(target_of_slot(*binary_.elf, *symbols_, slot.value));
}

std::string BinaryNames::stand_in_for(ElfAddress address) {
  std::optional<FunctionBounds> function = functions_ ? functions_->find(address) : std::nullopt;
  if (functions_ && !function) function = functions_->guess(address);
  return fmt::format("{}+{:#x}", base_name(binary_.path), (function ? function->range.start : address).value);
}

SourceFrames BinaryNames::frames_at(ElfAddress address, bool use_source) {
  same_until_ = address;
  SourceFrames frames = go_frames_at(address);
  if (!frames.empty()) return frames;
  bool is_folded = false;
  unless_short_of_memory([&] {
    if (!use_source || source() == nullptr) return;
    SourceFrames found = source_->frames_at(address, options_.inlines, options_.lines);
    const bool has_twin = !found.empty() && is_folded_with_another(found.back(), address);
    frames = has_twin ? source_->frames_at(address, options_.inlines, options_.lines, true) : std::move(found);
    is_folded = has_twin;
  });
  if (is_folded) return frames;
  SourceFrame& function = frames.empty() ? frames.emplace_back() : frames.back();
  if (std::string symbol = symbol_at(address); !symbol.empty()) {
    if (symbol != last_symbol_.system_name) {
      const std::optional<JitName> precompiled = tidy_name(symbol, nullptr);
      last_symbol_ = {precompiled               ? precompiled->name
                      : ada_units_->has(symbol) ? ada_name(symbol)
                                                : short_name(symbol),
                      std::move(symbol)};
    }
    function.name = last_symbol_.name;
    function.system_name = last_symbol_.system_name;
  }
  if (function.name.empty()) function.name = stand_in_for(address);
  return frames;
}

}  // namespace prof
