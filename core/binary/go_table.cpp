#include "core/binary/go_table.h"

#include <ranges>

namespace prof {
namespace {

constexpr uint32_t kMagicFrom118 = 0xfffffff0;
constexpr uint32_t kMagicFrom120 = 0xfffffff1;

/// Offsets in a function's record.
enum : size_t {
  kName = 4,
  kFrameSizes = 16,
  kFiles = 20,
  kLines = 24,
  kProgramCount = 28,
  kUnit = 32,
  kStartLine = 36
};
/// Which of a function's extra programs, and which of its extra data, describe inlining.
enum : uint32_t { kInlineIndexProgram = 2, kInlineTreeData = 3 };
enum : uint8_t { kTopFrameFlag = 1, kWritesSpFlag = 2, kAssemblyFlag = 4 };

uint32_t u32_at(Bytes bytes, uint64_t offset) { return ByteReader(bytes, offset).u32(); }

}  // namespace

std::optional<GoTable> GoTable::parse(Bytes table, ElfAddress text, Bytes function_data) {
  ByteReader header(table);
  GoTable result;
  const uint32_t magic = header.u32();
  const uint16_t padding = header.u16();
  result.is_before_1_20_ = magic == kMagicFrom118;
  result.pc_unit_ = header.u8();
  const uint8_t pointer_size = header.u8();
  result.function_count_ = header.u64();
  header.take(16);  // The count of files, and a text address that is often left blank.
  for (Bytes* part :
       {&result.names_, &result.unit_files_, &result.file_names_, &result.programs_, &result.functions_}) {
    *part = slice(table, header.u64());
  }
  result.text_ = text;
  result.function_data_ = function_data;
  const bool is_valid = header.ok() && (magic == kMagicFrom118 || magic == kMagicFrom120) && padding == 0 &&
                        pointer_size == 8 && result.pc_unit_ > 0 &&
                        result.function_count_ < result.functions_.size() / 8;
  return is_valid ? std::optional(result) : std::nullopt;
}

std::optional<GoTable::Function> GoTable::function_at(ElfAddress address) const {
  // Pairs of (start, offset of the record), and then the end of the last function.
  const auto start_of = [&](uint32_t index) { return text_ + u32_at(functions_, uint64_t{index} * 8); };
  const auto indexes = std::views::iota(uint32_t{0}, static_cast<uint32_t>(function_count_));
  const auto after = static_cast<uint32_t>(std::ranges::upper_bound(indexes, address, {}, start_of) - indexes.begin());
  if (after == 0) return std::nullopt;
  const ElfRange range{start_of(after - 1), start_of(after)};
  const Bytes record = slice(functions_, u32_at(functions_, uint64_t{after - 1} * 8 + 4));
  if (!range.contains(address) || record.size() < fixed_size() || text_ + u32_at(record, 0) != range.start)
    return std::nullopt;
  const uint8_t flags = record[fixed_size() - 3];
  return Function{range,
                  text_at(names_, u32_at(record, kName)),
                  (flags & kTopFrameFlag) != 0,
                  (flags & kWritesSpFlag) != 0,
                  (flags & kAssemblyFlag) != 0,
                  record};
}

// A program is a list of (change of the value, length of code that it holds for), ended by a change of 0.
std::optional<int32_t> GoTable::value_at(uint32_t program, const Function& function, ElfAddress address) const {
  if (program == 0) return std::nullopt;
  ByteReader reader(programs_, program);
  uint32_t value = UINT32_MAX;
  for (ElfAddress end = function.range.start; end <= address;) {
    const bool is_first = reader.offset() == program;
    const auto zigzag = static_cast<uint32_t>(reader.uleb128());
    end = end + static_cast<uint32_t>(reader.uleb128()) * uint64_t{pc_unit_};
    if (!reader.ok() || (zigzag == 0 && !is_first)) return std::nullopt;
    value += (zigzag >> 1) ^ -(zigzag & 1);
  }
  return value <= INT32_MAX ? std::optional(static_cast<int32_t>(value)) : std::nullopt;
}

std::optional<int32_t> GoTable::frame_size(const Function& function, ElfAddress address) const {
  constexpr int32_t kLargestFrame = 1 << 30;
  const std::optional<int32_t> size = value_at(u32_at(function.record, kFrameSizes), function, address);
  return size <= kLargestFrame ? size : std::nullopt;
}

GoTable::Frame GoTable::frame_at(std::string_view name, const Function& function, ElfAddress address) const {
  const std::optional<int32_t> file = value_at(u32_at(function.record, kFiles), function, address);
  const std::optional<int32_t> line = value_at(u32_at(function.record, kLines), function, address);
  if (!file || !line) return {name};
  const uint64_t index = uint64_t{u32_at(function.record, kUnit)} + static_cast<uint32_t>(*file);
  return {name, text_at(file_names_, u32_at(unit_files_, 4 * index)), static_cast<uint32_t>(*line)};
}

Bytes GoTable::inlining_tree(const Function& function) const {
  const uint64_t programs = u32_at(function.record, kProgramCount);
  if (programs <= kInlineIndexProgram || function.record[fixed_size() - 1] <= kInlineTreeData) return {};
  return slice(function_data_, u32_at(function.record, fixed_size() + 4 * (programs + kInlineTreeData)));
}

std::vector<GoTable::Frame> GoTable::frames_at(const Function& function, ElfAddress address) const {
  constexpr size_t kDeepestInlining = 100;
  const size_t entry_size = is_before_1_20_ ? 20 : 16;
  const size_t name_offset = is_before_1_20_ ? 12 : 4;
  const Bytes tree = inlining_tree(function);
  std::vector<Frame> frames;
  while (!tree.empty() && frames.size() < kDeepestInlining) {
    const auto index = value_at(u32_at(function.record, fixed_size() + 4 * kInlineIndexProgram), function, address);
    if (!index) break;
    ByteReader call(tree, static_cast<uint32_t>(*index) * entry_size + name_offset);
    const std::string_view name = text_at(names_, call.u32());
    const ElfAddress call_site = function.range.start + call.u32();
    if (!call.ok() || name.empty() || !function.range.contains(call_site)) break;
    frames.push_back(frame_at(name, function, address));
    if (!is_before_1_20_) frames.back().start_line = call.u32();
    address = call_site;
  }
  frames.push_back(frame_at(function.name, function, address));
  if (!is_before_1_20_) frames.back().start_line = u32_at(function.record, kStartLine);
  return frames;
}

}  // namespace prof
