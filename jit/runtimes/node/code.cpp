#include "jit/runtimes/node/code.h"

namespace prof::node {
namespace {

/// The elements of deoptimization data, counted from its literals.
enum DeoptimizationField : uint32_t { kLiterals = 0, kSerial = 3, kOwner = 4, kInlinedCalls = 5 };

/// Where the instructions have their Code, and a wrapper what it wraps.
constexpr uint64_t kFirstField = 8;

Tagged deoptimization_field(const Objects& objects, Tagged data, DeoptimizationField field) {
  return objects.element(data, objects.layout().literals_index + field);
}

std::vector<InlinedCall> decode_inlined_calls(Bytes table) {
  constexpr size_t kEntrySize = 16;
  std::vector<InlinedCall> calls;
  for (ByteReader reader(table); reader.remaining() >= kEntrySize;) {
    ByteReader entry(reader.take(kEntrySize));
    calls.push_back({SourcePosition(entry.u64()), entry.read<int32_t>()});
  }
  return calls;
}

}  // namespace

std::optional<int32_t> Code::bytecode_offset_at(uint64_t offset) const {
  const auto found = std::ranges::upper_bound(baseline, offset, {}, &BaselineEntry::end);
  return found == baseline.end() ? std::nullopt : std::optional(found->bytecode_offset);
}

Tagged CodeReader::instructions_before(ProcessAddress address) const {
  constexpr uint64_t kAlignment = 16;
  constexpr uint64_t kChunk = 4096;
  constexpr uint64_t kReach = 2 << 20;
  std::array<uint8_t, kChunk> chunk;
  for (uint64_t end = address.value - address.value % kAlignment; address.value - end < kReach && end > 0;) {
    const uint64_t start = (end - 1) / kChunk * kChunk;
    if (!objects_.memory().read(start, std::span(chunk).first(end - start))) return 0;
    while (end > start) {
      end -= kAlignment;
      const Tagged word = ByteReader(chunk, end - start).u64();
      // A constant among the instructions may be any object, with anything where a map has its type.
      if (objects_.type_in_map(word) == objects_.layout().types.instructions && objects_.is_map(word))
        return end + kObjectTag;
    }
  }
  return 0;
}

std::optional<CodeHeader> CodeReader::optimized(CodeHeader header) {
  Tagged shared = deoptimization_field(objects_, header.data, kOwner);
  if (objects_.is(shared, objects_.layout().types.shared_wrapper)) shared = objects_.field(shared, kFirstField);
  std::optional<ScriptFunction> function = functions_.at(shared);
  if (!function) return std::nullopt;
  header.kind = CodeHeader::Kind::kOptimized;
  header.serial = deoptimization_field(objects_, header.data, kSerial);
  header.function = std::move(*function);
  return header;
}

std::optional<CodeHeader> CodeReader::machine_code_in(Tagged instructions) {
  constexpr uint32_t kKindMask = 15;
  constexpr uint64_t kLongestHeader = 256;
  constexpr uint32_t kLongestCode = 64 << 20;
  const Layout& layout = objects_.layout();
  const bool is_apart = layout.code_start != 0;
  const Tagged code = is_apart ? objects_.field(instructions, kFirstField) : instructions;
  if (!objects_.is(instructions, layout.types.instructions) || !objects_.is(code, layout.types.code))
    return std::nullopt;
  const ProcessAddress start{is_apart ? objects_.field(code, layout.code_start)
                                      : code - kObjectTag + layout.code_header_size};
  const auto size = objects_.field<uint32_t>(code, layout.code_size);
  if (start.value - instructions > kLongestHeader || size == 0 || size > kLongestCode) return std::nullopt;

  CodeHeader header{.range = {start, start + size},
                    .found_at = instructions,
                    .object = code,
                    .data = objects_.field(code, layout.code_data)};
  const uint32_t kind = objects_.field<uint32_t>(code, layout.code_flags) & kKindMask;
  header.is_maglevs = kind == layout.baseline_kind + 1;
  if (kind > layout.baseline_kind) return optimized(std::move(header));
  if (kind == layout.regexp_kind) header.kind = CodeHeader::Kind::kRegExp;
  if (kind == layout.baseline_kind) {
    header.kind = CodeHeader::Kind::kBaseline;
    header.data = functions_.bytecode_in(header.data);
  }
  return header;
}

uint64_t CodeReader::fingerprint_of(Tagged bytecode) const {
  const auto word = [&](uint64_t index) { return objects_.field(bytecode, index * kWord); };
  return absl::HashOf(word(0), word(1), word(2), word(3), word(4));
}

std::optional<CodeHeader> CodeReader::bytecode_of(Tagged shared, Tagged bytecode) {
  if (bytecode == 0 || functions_.bytecode_of(shared) != bytecode) return std::nullopt;
  std::optional<ScriptFunction> function = functions_.at(shared);
  if (!function) return std::nullopt;
  const ProcessAddress start{bytecode - kObjectTag};
  return CodeHeader{.kind = CodeHeader::Kind::kBytecode,
                    .range = {start, start + objects_.layout().bytecode_header_size + objects_.length_of(bytecode)},
                    .found_at = bytecode,
                    .object = bytecode,
                    .serial = fingerprint_of(bytecode),
                    .function = std::move(*function)};
}

std::vector<PositionEntry> CodeReader::positions_of(Tagged object, uint32_t field) const {
  return decode_positions(objects_.bytes_of(objects_.field(object, field)), objects_.layout().position_flag_bits);
}

Code CodeReader::with_tables(const CodeHeader& header) const {
  constexpr uint32_t kLongestBytecode = 1 << 20;
  const Layout& layout = objects_.layout();
  Code code{header};
  if (header.kind == CodeHeader::Kind::kBytecode) {
    code.positions = positions_of(header.object, layout.bytecode_positions);
  } else if (header.kind == CodeHeader::Kind::kOptimized) {
    code.positions = positions_of(header.object, layout.code_positions);
    if (!code.positions.empty()) {
      code.inlined =
          decode_inlined_calls(objects_.bytes_of(deoptimization_field(objects_, header.data, kInlinedCalls)));
    } else if (header.is_maglevs && layout.has_maglev_without_positions) {
      code.safepoints = read_safepoints(objects_.memory(), header.range.end);
    }
  } else if (header.kind == CodeHeader::Kind::kBaseline) {
    const auto bytecode = objects_.memory().bytes(header.data - kObjectTag + layout.bytecode_header_size,
                                                  std::min(objects_.length_of(header.data), kLongestBytecode));
    const std::vector<uint8_t> table = objects_.bytes_of(objects_.field(header.object, layout.code_positions));
    if (bytecode) code.baseline = decode_baseline(table, *bytecode, layout.bytecode_sizes);
  }
  return code;
}

uint32_t CodeReader::frame_at_safepoint(const Code& code, const Safepoint& safepoint) {
  const Tagged literals = deoptimization_field(objects_, code.data, kLiterals);
  places_.clear();
  for (const RestoredFrame& frame : frames_restored_at(objects_, code.data, safepoint.point)) {
    const Tagged shared = objects_.element(literals, frame.literal);
    const std::optional<ScriptFunction> function = functions_.at(shared);
    if (!function || (places_.empty() && !function->is_same(code.function))) return 0;
    const auto positions = positions_of(functions_.bytecode_of(shared), objects_.layout().bytecode_positions);
    const auto next = std::ranges::upper_bound(positions, frame.bytecode_offset, {}, &PositionEntry::offset);
    places_.push_back(next == positions.begin() ? ManagedFrames::Place{function->id}
                                                : function->place_at(std::prev(next)->position.character()));
  }
  std::ranges::reverse(places_);
  return names_.frame(places_);
}

const ScriptFunction* CodeReader::callee_of(const Code& code, InlinedCall& call, bool may_read) {
  if (call.literal < 0) return &code.function;
  if (!call.callee && may_read) {
    const Tagged literals = deoptimization_field(objects_, code.data, kLiterals);
    call.callee = functions_.at(objects_.element(literals, static_cast<uint64_t>(call.literal)));
  }
  return call.callee ? &*call.callee : nullptr;
}

void CodeReader::read_callees(Code& code) {
  for (InlinedCall& call : code.inlined) callee_of(code, call, true);
}

uint32_t CodeReader::frame_at(Code& code, std::optional<int32_t> offset, bool may_read) {
  constexpr size_t kDeepestInlining = 128;
  const auto end = static_cast<uint32_t>(offset.value_or(0)) + 1;
  if (const auto call = std::ranges::lower_bound(code.safepoints, end, {}, &Safepoint::return_offset);
      call != code.safepoints.end() && call->return_offset == end) {
    if (call->frame == 0 && may_read) call->frame = frame_at_safepoint(code, *call);
    if (call->frame != 0) return call->frame;
  }
  if (!offset || code.positions.empty()) return names_.frame(std::array{ManagedFrames::Place{code.function.id}});
  const auto next = std::ranges::upper_bound(code.positions, *offset, {}, &PositionEntry::offset);
  if (next == code.positions.begin()) return names_.frame(std::array{code.function.place_at(std::nullopt)});
  PositionEntry& entry = *std::prev(next);
  if (entry.frame != 0) return entry.frame;

  places_.clear();
  bool is_whole = true;
  SourcePosition position = entry.position;
  for (size_t depth = 0; const std::optional<uint32_t> index = position.inlining(); ++depth) {
    if (*index >= code.inlined.size() || depth == kDeepestInlining)
      return names_.frame(std::array{ManagedFrames::Place{code.function.id}});
    InlinedCall& call = code.inlined[*index];
    if (const ScriptFunction* callee = callee_of(code, call, may_read)) {
      places_.push_back(callee->place_at(position.character()));
    } else {
      // Its own callees would seem to be its caller's.
      places_.clear();
      is_whole = false;
    }
    position = call.site;
  }
  places_.push_back(code.function.place_at(position.character()));
  const uint32_t frame = names_.frame(places_);
  if (is_whole) entry.frame = frame;
  return frame;
}

// The data is an array in earlier versions and a record in later ones. In both, the source is its first string, and it
// has the code for each width of characters, or a wrapper of that.
std::optional<std::string> CodeReader::pattern_of(const Code& code, Tagged holder) const {
  constexpr uint64_t kExpressionData = 24;
  constexpr std::array<uint64_t, 2> kSources{16, 24};
  constexpr std::array<uint64_t, 4> kCodes{40, 48, 56, 64};
  for (const Tagged data : {holder, objects_.field(holder, kExpressionData)}) {
    const bool has_code = std::ranges::any_of(kCodes, [&](uint64_t offset) {
      const Tagged held = objects_.field(data, offset);
      return held == code.object || objects_.field(held, kFirstField) == code.object;
    });
    if (!has_code || small_integer(objects_.field(data, kFirstField)).value_or(0) == 0) continue;
    for (const uint64_t offset : kSources) {
      if (const Tagged source = objects_.field(data, offset); objects_.is_string(source))
        return objects_.text_of(source);
    }
  }
  return std::nullopt;
}

}  // namespace prof::node
