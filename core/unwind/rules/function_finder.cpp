#include "core/unwind/rules/function_finder.h"

#include <elf.h>

#include "core/base/text.h"
#include "core/unwind/analysis/entry_analysis.h"
#include "core/unwind/rules/pointed_functions.h"

namespace prof {
namespace {

constexpr uint64_t kLargestSweep = 4 << 20;

/// A compiler's cold piece, or an instruction that a linker has moved out of line to get round a CPU's erratum.
bool is_fragment(std::string_view name) {
  return name.find(".cold") != std::string_view::npos ||
         starts_with_any(name, {"e843419@", "__erratum_835769", "__CortexA53843419"});
}

std::vector<ElfRange> code_ranges(const ElfFile& file) {
  std::vector<ElfRange> ranges;
  for (const ElfFile::Section& section : file.sections()) {
    if ((section.flags & SHF_EXECINSTR) != 0) ranges.push_back(section.range);
  }
  for (const ElfFile::Segment& segment : file.segments()) {
    if (segment.executable && file.sections().empty()) ranges.push_back(segment.range);
  }
  return ranges;
}

}  // namespace

const ElfFile::Section* plt_section_at(const ElfFile& file, ElfAddress address) {
  for (const ElfFile::Section& section : file.sections()) {
    if (section.range.contains(address) && (section.name.starts_with(".plt") || section.name == ".iplt"))
      return &section;
  }
  return nullptr;
}

std::optional<ElfAddress> plt_slot_at(const ElfFile& file, ElfAddress address) {
  const ElfFile::Section* plt = plt_section_at(file, address);
  const Architecture* architecture = architecture_for(file.machine());
  if (plt == nullptr || architecture == nullptr) return std::nullopt;
  const auto slot = architecture->plt_slot(plt->bytes, plt->range.start.value, address - plt->range.start);
  return slot ? std::optional(ElfAddress{*slot}) : std::nullopt;
}

const FdeIndex& FunctionFinder::fdes() { return fdes_ ? *fdes_ : fdes_.emplace(file_); }

std::optional<FunctionBounds> FunctionFinder::find(ElfAddress address) {
  if (const auto function = go_ ? go_->function_at(address) : std::nullopt) return FunctionBounds{function->range};
  if (const std::optional<ElfRange> fde = fdes().find(address)) return FunctionBounds{*fde};
  if (!symbols_) symbols_.emplace(std::array{&file_});
  const std::optional<Symbol> symbol = symbols_->find(address);
  if (!symbol) return std::nullopt;
  FunctionBounds bounds{symbol->range, symbol->sized, is_fragment(symbol->name)};
  if (!symbol->sized) {
    const ElfRange gap = fdes().gap_around(address);
    if (symbol->range.start < gap.start || is_past_hidden_function(symbol->range.start, address)) return std::nullopt;
    bounds.range.end = std::min(bounds.range.end, gap.end);
  }
  return bounds;
}

bool FunctionFinder::is_past_hidden_function(ElfAddress label, ElfAddress address) {
  if (!file_.section_bytes(".symtab").empty()) return false;
  if (const std::optional<FunctionBounds> guessed = guess(address); guessed && guessed->range.start > label)
    return true;
  // Not every function is called directly, or has its address taken in a way that shows.
  constexpr uint64_t kLongestAssembly = 16 << 10;
  const Architecture* architecture = architecture_for(file_.machine());
  if (architecture == nullptr || address - label >= kLongestAssembly) return false;
  const auto code = [this](uint64_t at) { return file_.bytes_at({at}); };
  const EntryAnalysis from_label(*architecture, code, {label, label + kLongestAssembly}, false);
  return from_label.has_return() && from_label.is_exhaustive() && !from_label.reaches(address);
}

void FunctionFinder::find_referenced_code(ElfRange wanted) {
  const Architecture* architecture = architecture_for(file_.machine());
  const std::vector<ElfRange> ranges = code_ranges(file_);
  uint64_t total = 0;
  ElfRange all{{UINT64_MAX}, {0}};
  for (const ElfRange& range : ranges) {
    total += std::min(range.size(), kLargestSweep + 1);
    all = {std::min(all.start, range.start), std::max(all.end, range.end)};
  }
  // Mostly there is just the start-up code to ask about, and few functions that could refer to it.
  constexpr size_t kMostSearches = 4;
  const bool is_last =
      architecture == nullptr || architecture->may_refer_to == nullptr || searched_.size() >= kMostSearches;
  searched_.push_back(is_last ? ElfRange{{0}, {UINT64_MAX}} : wanted);
  if (architecture == nullptr || total > kLargestSweep) return;

  PointedFunctions pointed(*architecture, file_,
                           {std::max(searched_.back().start, all.start), std::min(searched_.back().end, all.end)});
  const auto sweep = [&](Bytes code, ElfAddress start) {
    for (uint64_t offset = 0; offset < code.size();) {
      const auto instruction = architecture->decode(code.subspan(offset), start.value + offset);
      if (instruction) pointed.take(*instruction, start + offset, slice(code, offset, instruction->length));
      offset += instruction ? instruction->length : 1;
      if (!instruction) continue;
      const bool is_direct_call = instruction->flow == Instruction::Flow::kCall && instruction->target != 0;
      const ElfAddress target{is_direct_call ? instruction->target : instruction->reference};
      if (std::ranges::any_of(ranges, [&](const ElfRange& r) { return r.contains(target); }))
        referenced_.push_back(target);
    }
  };
  // The gap after the last FDE takes in all the data, to which most functions refer.
  const auto may_refer = [&](Bytes code, ElfAddress start) {
    return architecture->may_refer_to(code, start.value, std::max(wanted.start, all.start).value,
                                      std::min(wanted.end, all.end).value);
  };
  referenced_.push_back(file_.entry());
  for (const ElfRange& range : ranges) {
    for (ElfAddress start = range.start, end; start < range.end; start = end) {
      end = std::clamp(fdes().find(start).value_or(fdes().gap_around(start)).end, start + 1, range.end);
      const Bytes code = slice(file_.bytes_at(start), 0, end - start);
      if (is_last || start == file_.entry() || wanted.contains(start) || may_refer(code, start)) sweep(code, start);
    }
  }
  for (const ElfAddress start : pointed.starts()) referenced_.push_back(start);
  std::ranges::sort(referenced_);
}

std::optional<FunctionBounds> FunctionFinder::guess(ElfAddress address) {
  const ElfRange gap = fdes().gap_around(address);
  if (std::ranges::none_of(searched_, [&](const ElfRange& range) { return range.contains(address); }))
    find_referenced_code(gap);
  const auto after = std::ranges::upper_bound(referenced_, address);
  if (after == referenced_.begin() || *std::prev(after) < gap.start) return std::nullopt;
  const ElfAddress end = after == referenced_.end() ? gap.end : std::min(gap.end, *after);
  return FunctionBounds{{*std::prev(after), end}, false};
}

}  // namespace prof
