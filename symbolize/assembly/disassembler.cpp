#include "symbolize/assembly/disassembler.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "symbolize/assembly/instruction_text.h"

namespace prof {
namespace {

/// Two builds may share an id. Other profilers round the extent to pages.
bool is_build_of(const Binary& binary, const ElfFile& file) {
  constexpr uint64_t kPage = 4096;
  const ElfFile::Section* text = file.section(".text");
  const auto has_its_end = [&](const ElfFile::Segment& segment) {
    return segment.executable && segment.range.end.value == binary.limit;
  };
  return file.build_id() == binary.build_id && (text == nullptr || !text->bytes.empty()) &&
         (binary.limit % kPage == 0 || std::ranges::any_of(file.segments(), has_its_end));
}

bool was_written_after(const std::string& path, Nanoseconds time) {
  struct stat status {};
  return time > 0 && stat(path.c_str(), &status) == 0 && from_timespec(status.st_mtim) > time;
}

/// Null if there is none.
ListedInstruction* instruction_with(std::vector<ListedInstruction>& instructions, uint64_t address) {
  const auto after = std::ranges::upper_bound(instructions, address, {}, &ListedInstruction::address);
  return after != instructions.begin() && address - std::prev(after)->address < std::prev(after)->size
             ? &*std::prev(after)
             : nullptr;
}

}  // namespace

std::unique_ptr<ElfFile> Disassembler::find_file(const Binary& binary, std::string& problem) {
  if (binary.path == kKernelPath || binary.path == kJitPath || binary.path.empty()) {
    problem = "its code is in no file that the profile names; --source may show its lines";
    return nullptr;
  }
  std::unique_ptr<ElfFile> file = binary.path == "[vdso]" ? ElfFile::open_vdso() : ElfFile::open(binary.path);
  const bool is_there = file != nullptr;
  if (file && binary.build_id.empty() && was_written_after(binary.path, profile_.start_time)) file.reset();
  if (!binary.build_id.empty() && (!file || !is_build_of(binary, *file)))
    file = debug_files_.find({binary.path, binary.build_id});
  if (file && is_build_of(binary, *file) && binary.limit != 0) {
    if (architecture_for(file->machine()) != nullptr && file->is_64_bit()) return file;
    problem = binary.path + " is not for x86-64 or arm64";
    return nullptr;
  }
  problem =
      fmt::format("{} {}; {}", binary.path, is_there ? "differs from the one that was recorded" : "is gone",
                  binary.build_id.empty() ? "it has no build id to find another by, so record again"
                                          : "give --debug-dir with a copy that has the build id " + binary.build_id);
  return nullptr;
}

Disassembler::Code& Disassembler::code_of(uint32_t binary) {
  static const Binary nowhere;
  const Binary& wanted = binary == kNoIndex ? nowhere : profile_.binaries[binary];
  const auto [known, is_new] = binaries_.try_emplace({wanted.path, wanted.build_id});
  Code& code = known->second;
  if (!is_new) return code;
  code.file = find_file(wanted, code.problem);
  if (!code.file) return code;
  code.functions.emplace(*code.file);
  code.names.emplace(BinaryIdentity{wanted.path, wanted.build_id, code.file.get()}, options_, debug_files_, warnings_);
  return code;
}

// Instructions can be told apart only from a known start, so it is empty without one.
ElfRange Disassembler::range_around(Code& code, uint64_t address) {
  std::optional<FunctionBounds> bounds = code.functions->find({address});
  if (!bounds) bounds = code.functions->guess({address});
  return bounds ? bounds->range : ElfRange{};
}

std::vector<ListedInstruction> Disassembler::decode(Code& code, ElfRange range) {
  constexpr uint64_t kLongestFunction = 4 << 20;
  const Bytes bytes = slice(code.file->bytes_at(range.start), 0, std::min(range.size(), kLongestFunction));
  std::vector<ListedInstruction> instructions;
  for (uint64_t offset = 0; offset < bytes.size(); offset += instructions.back().size) {
    const uint64_t address = range.start.value + offset;
    auto [text, size] = print_instruction(code.file->machine(), slice(bytes, offset), address);
    const std::optional<Instruction> decoded =
        architecture_for(code.file->machine())->decode(slice(bytes, offset, size), address);
    instructions.push_back({address, size, std::move(text), decoded ? decoded->target : 0});
  }
  return instructions;
}

void Disassembler::name_callee(Code& code, ListedInstruction& instruction) {
  using Flow = Instruction::Flow;
  const std::optional<Instruction> decoded =
      architecture_for(code.file->machine())
          ->decode(slice(code.file->bytes_at({instruction.address}), 0, instruction.size), instruction.address);
  if (instruction.target != 0) {
    instruction.callee = printable(code.names->frames_at({instruction.target}, false).back().name);
  } else if (decoded && decoded->reference != 0 && (decoded->flow == Flow::kCall || decoded->flow == Flow::kStubJump)) {
    instruction.callee = printable(code.names->function_in_slot({decoded->reference}));
  }
}

std::optional<ListedInstruction> Disassembler::instruction_at(const Location& location) {
  if (location.binary == kNoIndex || profile_.path_of(location) == kKernelPath ||
      profile_.path_of(location) == kJitPath)
    return std::nullopt;
  Code& code = code_of(location.binary);
  if (!code.file) {
    warnings_.add("some rows have no instruction, since " + code.problem);
    return std::nullopt;
  }
  const ElfRange range = range_around(code, location.address);
  if (std::pair(&code, range.start) != std::exchange(latest_place_, {&code, range.start}))
    latest_ = decode(code, range);
  ListedInstruction* instruction = instruction_with(latest_, location.address);
  if (instruction == nullptr) return std::nullopt;
  if (!range.contains({instruction->target})) name_callee(code, *instruction);
  return *instruction;
}

// A function's cold part is a range of its own, and is listed if it has a sample.
void Disassembler::fill_in(Listing& listing, uint32_t binary, const std::vector<uint32_t>& locations, size_t value) {
  Code& code = code_of(binary);
  listing.problem = code.problem;
  if (!code.file) return;
  std::map<ElfAddress, ElfRange> ranges;
  for (const uint32_t location : locations) {
    const ElfRange range = range_around(code, profile_.locations[location].address);
    ranges.try_emplace(range.start, range);
  }
  std::vector<ListedInstruction>& instructions = listing.instructions;
  for (ElfAddress end; const auto& [start, range] : ranges) {
    if (start < end) continue;
    std::ranges::move(decode(code, range), std::back_inserter(instructions));
    end = range.end;
  }
  if (instructions.empty()) listing.problem = "where it starts is not known; install its debug symbols";
  for (ListedInstruction& instruction : instructions) {
    ListedInstruction* target = instruction_with(instructions, instruction.target);
    if (target != nullptr) target->is_jumped_to = true;
    if (target == nullptr || ranges.contains({instruction.target})) name_callee(code, instruction);
    for (const SourceFrame& frame : code.names->frames_at({instruction.address}, true))
      instruction.origins.push_back({printable(frame.name), printable(frame.file), frame.line});
  }
  // A caller's address is the last byte of its call.
  absl::flat_hash_map<uint32_t, ListedInstruction*> at;
  for (const uint32_t location : locations)
    at[location] = instruction_with(instructions, profile_.locations[location].address);
  std::vector<ListedInstruction*> seen;
  for (const Sample& sample : profile_.samples) {
    seen.clear();
    for (bool is_leaf = true; const uint32_t location : profile_.locations_of(sample)) {
      const auto found = at.find(location);
      if (found != at.end() && found->second != nullptr && std::ranges::count(seen, found->second) == 0) {
        seen.emplace_back(found->second)->total += sample.values[value];
        found->second->self += is_leaf ? sample.values[value] : 0;
      }
      is_leaf = false;
    }
  }
}

std::vector<Listing> Disassembler::list(const Pattern& functions, size_t value, size_t most, size_t& count) {
  struct Candidate {
    Listing listing;
    uint32_t binary = kNoIndex;
    std::vector<uint32_t> locations;
    int64_t matching = 0;  ///< The own cost of what matches in it.
    bool has_match = false;
    const Sample* counted = nullptr;
  };
  std::vector<int8_t> verdicts(profile_.functions.size(), -1);
  const auto matches = [&](const Line& line) {
    int8_t& verdict = verdicts[line.function];
    if (verdict < 0) verdict = functions.is_found_in(profile_.functions[line.function].name) ? 1 : 0;
    return verdict == 1;
  };
  std::map<std::pair<std::string_view, std::string_view>, Candidate> candidates;
  std::vector<std::pair<Candidate*, bool>> by_location;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, Candidate*> by_function;
  for (const Location& location : profile_.locations) {
    const uint32_t function = location.lines.back().function;
    Candidate*& known = by_function[{function, location.binary}];
    if (known == nullptr) known = &candidates[{profile_.functions[function].name, profile_.path_of(location)}];
    Candidate& candidate = *known;
    candidate.binary = location.binary;
    candidate.locations.push_back(static_cast<uint32_t>(by_location.size()));
    by_location.emplace_back(&candidate, !profile_.is_remark(location) && std::ranges::any_of(location.lines, matches));
  }
  for (const Sample& sample : profile_.samples) {
    for (int64_t own = sample.values[value]; const uint32_t location : profile_.locations_of(sample)) {
      const auto [candidate, is_match] = by_location[location];
      candidate->has_match |= is_match;
      candidate->matching += is_match ? own : 0;
      candidate->listing.self += std::exchange(own, 0);
      if (std::exchange(candidate->counted, &sample) != &sample) candidate->listing.total += sample.values[value];
    }
  }
  std::vector<Candidate*> chosen;
  for (auto& [key, candidate] : candidates) {
    if (!candidate.has_match) continue;
    std::tie(candidate.listing.name, candidate.listing.path) = key;
    chosen.push_back(&candidate);
  }
  if (chosen.empty())
    throw Error(fmt::format("no function matches '{}'", functions.text()), "`prof report --top 0` lists them");
  std::ranges::stable_sort(chosen, std::greater{},
                           [](const Candidate* each) { return std::pair(each->matching, each->listing.total); });
  count = chosen.size();
  std::vector<Listing> listings;
  for (Candidate* candidate : std::span(chosen).first(std::min(most, count))) {
    fill_in(candidate->listing, candidate->binary, candidate->locations, value);
    listings.push_back(std::move(candidate->listing));
  }
  return listings;
}

}  // namespace prof
