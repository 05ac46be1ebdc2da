#include "jit/files/jitdump_parser.h"

#include <fmt/format.h>

namespace prof {
namespace {

constexpr uint32_t kMagic = 0x4A695444;
constexpr size_t kHeaderSize = 40;
constexpr size_t kRecordStartSize = 16;
constexpr size_t kLoadSize = 56;
constexpr size_t kLargestRecord = 256 << 20;
constexpr size_t kLongestName = 64 << 10;
enum : uint32_t { kLoad, kMove, kLines, kClose, kUnwinding };

}  // namespace

/// Reads in the file's byte order.
class JitdumpParser::Fields : public ByteReader {
 public:
  Fields(Bytes bytes, bool is_swapped) : ByteReader(bytes), is_swapped_(is_swapped) {}

  uint32_t word() { return is_swapped_ ? __builtin_bswap32(u32()) : u32(); }
  uint64_t quad() { return is_swapped_ ? __builtin_bswap64(u64()) : u64(); }

 private:
  bool is_swapped_;
};

void JitdumpParser::complain(std::string problem) {
  if (problem_.empty()) problem_ = std::move(problem);
}

size_t JitdumpParser::take_header(Bytes bytes) {
  if (bytes.size() < kHeaderSize) return 0;
  is_swapped_ = ByteReader(bytes).u32() == __builtin_bswap32(kMagic);
  Fields fields(bytes, is_swapped_);
  const uint32_t magic = fields.word();
  fields.word();  // The version: 1 and 2 are both in use, for the same layout.
  const uint32_t size = fields.word();
  fields.word();                                           // The machine, which not every runtime fills in.
  if (fields.word() == 0xdeadbeef) has_line_bias_ = true;  // V8 is known by this padding.
  pid_ = fields.word();
  fields.quad();  // A time, on no reliable clock.
  clock_.declare((fields.quad() & 1) != 0);
  if (magic != kMagic || size < kHeaderSize || size > kLongestName) {
    complain("is not a jitdump");
    state_ = State::kRefused;
    return 0;
  }
  if (bytes.size() < size) return 0;
  state_ = State::kRecords;
  return size;
}

size_t JitdumpParser::take_record(Bytes bytes) {
  if (bytes.size() < kRecordStartSize) return 0;
  Fields start(bytes, is_swapped_);
  const uint32_t kind = start.word();
  const uint32_t size = start.word();
  const uint64_t stamp = start.quad();
  if (size < kRecordStartSize || size > kLargestRecord) {
    complain(fmt::format("has a record of the impossible size {}", size));
    state_ = State::kSearching;
    return 1;
  }
  if (bytes.size() < size) return 0;
  const Fields fields(bytes.subspan(kRecordStartSize, size - kRecordStartSize), is_swapped_);
  switch (kind) {
    case kLoad: take_load(fields, clock_.time_of(stamp)); break;
    case kMove: take_move(fields, clock_.time_of(stamp)); break;
    case kLines: take_lines(fields); break;
    case kUnwinding: take_unwinding(fields); break;
    case kClose: break;
    default: complain(fmt::format("has a record of the unknown kind {}", kind));
  }
  return size;
}

// After damage, reading goes on at the next load record that is consistent in itself and has the file's pid.
size_t JitdumpParser::search(Bytes bytes) {
  size_t offset = 0;
  for (; offset + kLoadSize <= bytes.size(); ++offset) {
    Fields fields(bytes.subspan(offset), is_swapped_);
    if (fields.word() != kLoad) continue;
    const uint32_t size = fields.word();
    fields.quad();
    const uint32_t pid = fields.word();
    fields.take(20);
    const uint64_t code_size = fields.quad();
    if (pid != pid_ || code_size >= size || size > kLargestRecord || size - code_size - kLoadSize > kLongestName)
      continue;
    state_ = State::kRecords;
    pending_eh_frame_.clear();
    return offset > 0 ? offset : take_record(bytes);
  }
  return offset;
}

// V8 and LLVM give line addresses as they would be in the ELF file that `perf inject` makes, after its header. Nothing
// in LLVM's header says so, but its first line is at the function's start, and its last may seem to lie past the end.
uint64_t JitdumpParser::line_bias(const std::vector<PendingLine>& lines, ProcessRange code) {
  constexpr uint64_t kElfHeaderSize = 64;
  if (lines.empty()) return 0;
  const uint64_t first = lines.front().address - code.start.value;
  const uint64_t last = lines.back().address - code.start.value;
  if (first < kElfHeaderSize) {
    has_line_bias_ = has_line_bias_.value_or(false);
    return 0;
  }
  if (last > code.size() && last - kElfHeaderSize <= code.size()) has_line_bias_ = has_line_bias_.value_or(true);
  return has_line_bias_.value_or(first == kElfHeaderSize) ? kElfHeaderSize : 0;
}

void JitdumpParser::take_load(Fields fields, Nanoseconds time) {
  fields.take(16);  // The pid, the tid, and an address that only repeats the next.
  const ProcessAddress start{fields.quad()};
  const ProcessAddress end = start + fields.quad();
  const uint64_t index = fields.quad();
  const std::string_view name = fields.c_string();
  const std::string eh_frame = std::exchange(pending_eh_frame_, {});
  if (!fields.ok() || end < start) return complain("has a malformed load record");

  Code code{{start, end}, time, map_.keep(name.substr(0, kLongestName)), nullptr, Code::Source::kDump};
  if (const auto pending = pending_lines_.extract(start.value)) {
    std::vector<CodeLine> lines;
    const uint64_t bias = line_bias(pending.mapped(), code.range);
    for (auto [address, line] : pending.mapped()) {
      line.offset = address - bias - start.value;
      if (line.offset > code.range.size()) break;  // A garbled file name has thrown the rest out of step.
      lines.push_back(line);
    }
    std::ranges::stable_sort(lines, {}, &CodeLine::offset);
    code.lines = map_.keep(std::move(lines));
  }
  by_index_[index] = &map_.add(code);
  unwinding_.add(code.range, time, eh_frame);
}

void JitdumpParser::take_move(Fields fields, Nanoseconds time) {
  fields.take(16);
  const ProcessAddress from{fields.quad()};
  const ProcessAddress to{fields.quad()};
  const uint64_t size = fields.quad();
  const auto known = by_index_.find(fields.quad());
  if (!fields.ok() || known == by_index_.end() || to + size < to || from + size < from)
    return complain("has a malformed move record");
  Code moved = *known->second;
  moved.range = {to, to + size};
  moved.since = time;
  map_.add({.range = {from, from + size}, .since = time, .source = Code::Source::kDump});
  known->second = &map_.add(moved);
  unwinding_.move(from, moved.range, time);
}

void JitdumpParser::follow(const CodeMap::Moves& moves) {
  for (const auto& [index, code] : std::exchange(by_index_, {})) {
    if (const auto move = moves.find(code); move != moves.end()) by_index_[index] = move->second;
  }
}

void JitdumpParser::take_lines(Fields fields) {
  std::vector<PendingLine>& lines = pending_lines_[fields.quad()];
  lines.clear();
  std::string_view file;
  for (uint64_t count = fields.quad(); count > 0; --count) {
    const uint64_t address = fields.quad();
    const uint32_t number = fields.word();
    fields.word();  // A column, or a discriminator.
    const std::string_view name = fields.c_string();
    if (!fields.ok()) break;
    if (name != "\xff" && name != file) file = map_.keep_file(name);
    lines.push_back({address, {0, number, file}});
  }
}

void JitdumpParser::take_unwinding(Fields fields) {
  const uint64_t size = fields.quad();
  const uint64_t header_size = fields.quad();
  fields.quad();  // How much of it is mapped.
  const Bytes data = fields.take(size);
  if (!fields.ok() || header_size > size) return complain("has a malformed unwinding record");
  // Runtimes write .eh_frame first and its index last, the reverse of the specification. An index alone says nothing.
  pending_eh_frame_ = as_text(data.first(size - header_size));
}

void JitdumpParser::feed(std::string_view bytes) {
  if (state_ == State::kRefused) return;
  Bytes rest = as_bytes(unparsed_ += bytes);
  for (size_t taken = 1; taken > 0; rest = rest.subspan(taken)) {
    taken = state_ == State::kHeader ? take_header(rest) : state_ == State::kRecords ? take_record(rest) : search(rest);
  }
  unparsed_.erase(0, unparsed_.size() - rest.size());
}

void JitdumpParser::finish() {
  if (!unparsed_.empty() && state_ != State::kSearching) complain("was cut short");
  // A size that reaches past the end may be wrong, and hide whole records.
  constexpr int kMostSearches = 100;
  for (int round = 0; round < kMostSearches && state_ == State::kRecords && !unparsed_.empty(); ++round) {
    state_ = State::kSearching;
    unparsed_.erase(0, 1);
    feed({});
  }
  unparsed_ = {};
}

}  // namespace prof
