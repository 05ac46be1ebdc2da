#include "jit/runtimes/java/code_cache.h"

#include "jit/runtimes/java/metadata.h"
#include "jit/runtimes/runtime.h"

namespace prof::java {
namespace {

/// No two blobs share an aligned block of 2 to this power bytes.
constexpr uint64_t kLog2Granule = 6;

/// The field holds an address, or else an offset from `base`.
uint64_t address_in(Bytes header, const Field& field, uint64_t base) {
  return field.read(header) + (field.size == sizeof(uint64_t) ? 0 : base);
}

Blob::Kind kind_of(std::string_view name) {
  if (name == "nmethod") return Blob::Kind::kCompiled;
  if (name == "native nmethod") return Blob::Kind::kNativeWrapper;
  if (name.starts_with("I2C/C2I")) return Blob::Kind::kAdapter;
  if (name.starts_with("StubRoutines (continuation")) return Blob::Kind::kBarrier;
  if (name == "MethodHandles adapters") return Blob::Kind::kHandleEntry;
  return name == "vtable chunks" || name == "InlineCacheBuffer" ? Blob::Kind::kDispatch : Blob::Kind::kStub;
}

}  // namespace

Blob::Safepoint* Blob::safepoint_from(uint64_t address) {
  const auto found = std::ranges::lower_bound(safepoints, address - code, {}, &Safepoint::offset);
  return found == safepoints.end() ? nullptr : &*found;
}

bool Blob::has_safepoint_at(uint64_t address) {
  const Safepoint* next = safepoint_from(address);
  return next != nullptr && code + next->offset == address;
}

CodeCache::CodeCache(const Layout& layout, RemoteMemory& memory, Methods& methods, ManagedFrames& names)
    : layout_(layout), memory_(memory), methods_(methods), names_(names) {
  constexpr uint64_t kMostHeaps = 8;
  constexpr uint64_t kLog2LargestSegment = 16;
  const auto& fields = layout.heap;
  const uint64_t list = fields.list.read(memory);
  const uint64_t count = fields.only ? 1 : std::min(fields.list_length.read(memory, list), kMostHeaps);
  for (uint64_t index = 0; index < count; ++index) {
    const uint64_t heap = fields.only ? list : memory.word(fields.list_data.read(memory, list) + index * 8);
    const uint64_t space = heap + fields.memory.offset;
    const Heap found{{{fields.low.read(memory, space)}, {fields.high.read(memory, space)}},
                     fields.low.read(memory, heap + fields.segment_map.offset),
                     fields.log2_segment_size.read(memory, heap)};
    if (found.log2_segment_size <= kLog2LargestSegment) heaps_.push_back(found);
  }
}

void CodeCache::catch_up() {
  constexpr size_t kMostCost = 64 << 20;
  constexpr Nanoseconds kLongestDelay = 10 * kSecond;
  if (std::exchange(epoch_, memory_.epoch()) == memory_.epoch()) return;
  std::erase_if(doubted_, [&](const auto& each) { return each.second < epoch_ - kLongestDelay; });
  if (cost_ > kMostCost) {
    known_.clear();
    recent_.clear();
    cost_ = 0;
  }
  retired_.clear();
}

// The map has a byte for each segment, which says how many to go back towards the first of its block.
std::optional<uint64_t> CodeCache::start_of_blob(uint64_t address) {
  constexpr uint8_t kFree = 0xff;
  constexpr int kMostHops = 4096;
  const auto heap = std::ranges::find_if(heaps_, [&](const Heap& each) { return each.range.contains({address}); });
  if (heap == heaps_.end()) return std::nullopt;
  uint64_t segment = (address - heap->range.start.value) >> heap->log2_segment_size;
  for (int hops = 0; hops < kMostHops; ++hops) {
    const uint8_t hop = memory_.get<uint8_t>(heap->segment_map + segment).value_or(kFree);
    if (hop == kFree || hop > segment) break;
    if (hop == 0)
      return heap->range.start.value + (segment << heap->log2_segment_size) + layout_.heap.block_header_size;
    segment -= hop;
  }
  return std::nullopt;
}

// It mostly lies across two lines, and serves only once.
Bytes CodeCache::header_at(uint64_t start) {
  const uint64_t before = layout_.heap.block_header_size;
  block_.resize(before + layout_.compiled.size);
  const bool is_used = memory_.fetch(start - before, block_) && layout_.heap.is_used.read(block_) == 1;
  return is_used ? slice(block_, before) : Bytes{};
}

CodeCache::Identity CodeCache::identity_in(Bytes header, const Blob& blob) const {
  return {layout_.blob.name.read(header), layout_.blob.size.read(header),
          blob.is_method() ? layout_.compiled.compile_id.read(header) : 0};
}

bool CodeCache::is_still_there(const Known& known) {
  return identity_in(header_at(known.blob.range.start.value), known.blob) == known.identity;
}

bool CodeCache::read_method(Bytes header, Blob& blob, Nanoseconds time) {
  constexpr uint64_t kLargestTable = 16 << 20;
  const auto& fields = layout_.compiled;
  const uint64_t start = blob.range.start.value;
  if (methods_.notices_unloading()) return false;
  const Method* method = methods_.now_at(fields.method.read(header), time);
  if (method == nullptr) return false;
  blob.frame = names_.frame(std::array{ManagedFrames::Place{method->function}});
  blob.entry_frame = names_.frame(std::array{method->place_at(-1)});
  blob.verified_entry = address_in(header, fields.verified_entry, blob.code);
  if (blob.kind == Blob::Kind::kNativeWrapper) return true;

  blob.deopt_handlers = {address_in(header, fields.deopt_handler, start),
                         address_in(header, fields.deopt_handle_handler, start)};
  blob.original_pc_slot = static_cast<uint32_t>(fields.original_pc.read(header));
  const uint64_t data = address_in(header, fields.immutable_data, start);
  blob.scopes = address_in(header, fields.scopes, data);
  blob.metadata = address_in(header, fields.metadata_base, start) + fields.metadata.read(header);
  const uint64_t size = fields.pcs_end.read(header) - fields.pcs.read(header);
  const auto table = size > kLargestTable ? std::nullopt : memory_.bytes(data + fields.pcs.read(header), size);
  if (!table) return false;
  for (ByteReader reader(*table); reader.remaining() >= fields.pc_size;) {
    const Bytes entry = reader.take(fields.pc_size);
    const Blob::Safepoint safepoint{static_cast<uint32_t>(fields.pc_offset.read(entry)),
                                    static_cast<uint32_t>(fields.pc_scope.read(entry))};
    if (safepoint.scope != 0 && blob.range.contains({blob.code + safepoint.offset}))
      blob.safepoints.push_back(safepoint);
  }
  return std::ranges::is_sorted(blob.safepoints, {}, &Blob::Safepoint::offset);
}

std::unique_ptr<CodeCache::Known> CodeCache::read(uint64_t start, Nanoseconds time) {
  constexpr int kFirstWithoutSweeper = 20;
  constexpr size_t kLongestName = 200;
  constexpr uint64_t kLargestBlob = 64 << 20;
  constexpr uint64_t kMostFrameWords = 1 << 17;
  const auto& fields = layout_.blob;
  const Bytes header = header_at(start);
  const std::string name = memory_.c_string(fields.name.read(header), kLongestName).value_or("");
  if (name.empty() || fields.size.read(header) > kLargestBlob) return nullptr;
  auto known = std::make_unique<Known>(Known{.blob = {.kind = kind_of(name)}, .checked = memory_.epoch()});
  Blob& blob = known->blob;
  known->identity = identity_in(header, blob);
  blob.range = {{start}, {start + fields.size.read(header)}};
  blob.code = address_in(header, fields.code, start);
  blob.frame_complete = blob.code + fields.frame_complete.read(header);
  if (!blob.range.contains({blob.frame_complete})) blob.frame_complete = blob.code;
  const uint64_t words = fields.frame_size.read(header);
  blob.frame_size = words > kMostFrameWords ? 0 : static_cast<int32_t>(words * sizeof(uint64_t));
  if (!blob.range.contains({blob.code}) || (blob.is_method() && !read_method(header, blob, time))) return nullptr;
  if (blob.is_method() && !is_still_there(*known)) return nullptr;
  if (blob.is_method() && layout_.version >= kFirstWithoutSweeper) full_markings_.notice_change();
  if (blob.is_method()) known->since = std::max(methods_.unloading_seen(), full_markings_.change_seen());
  if (!blob.is_method())
    blob.frame = names_.frame(std::array{ManagedFrames::Place{names_.function(kRuntime, name, "")}});
  return known;
}

// Nothing can be checked any more. But code that was running a moment ago is not freed and overwritten so soon, unless
// classes come and go all the time.
bool CodeCache::has_lasted_to_the_end(const Known& known, Nanoseconds time) const {
  constexpr Nanoseconds kMoment = 250 * kMillisecond;
  const bool has_freed_code = has_retired_ || known.checked < methods_.unloading_seen();
  return !methods_.has_ended_in_flux(time) && (!has_freed_code || time - known.checked < kMoment);
}

// Code that no sample had met for long before `time` is no likelier to have run then than code that none ever met.
void CodeCache::retire(Known& known, Nanoseconds time) {
  constexpr Nanoseconds kLong = kSecond;
  const ProcessRange range = known.blob.range;
  for (uint64_t granule = range.start.value >> kLog2Granule; granule <= range.end.value >> kLog2Granule; ++granule)
    recent_.erase(granule);
  has_retired_ = true;
  if (time - known.checked < kLong) doubted_.emplace_back(range, now());
  retired_.push_back(std::move(known_.extract(range.start.value).mapped()));
}

Blob* CodeCache::blob_at(uint64_t address, Nanoseconds time) {
  const auto recent = recent_.find(address >> kLog2Granule);
  Known* known = recent == recent_.end() ? nullptr : recent->second;
  if (known == nullptr) {
    const auto after = known_.upper_bound(address);
    if (after != known_.begin()) known = std::prev(after)->second.get();
  }
  if (known != nullptr && !known->blob.range.contains({address})) known = nullptr;
  if (known != nullptr && known->checked != memory_.epoch()) {
    if (is_still_there(*known)) {
      known->checked = memory_.epoch();
    } else if (!memory_.is_gone()) {
      retire(*std::exchange(known, nullptr), time);
    } else if (known->blob.is_method() && !has_lasted_to_the_end(*known, time)) {
      return nullptr;
    }
  }
  const auto is_doubted = [&](const auto& each) { return time < each.second && each.first.contains({address}); };
  if (!doubted_.empty() && time < doubted_.back().second && std::ranges::any_of(doubted_, is_doubted)) return nullptr;

  if (known == nullptr) {
    const std::optional<uint64_t> start = start_of_blob(address);
    std::unique_ptr<Known> found = start ? read(*start, time) : nullptr;
    if (!found || !found->blob.range.contains({address})) return nullptr;
    const ProcessRange range = found->blob.range;
    for (auto after = known_.lower_bound(range.end.value);
         after != known_.begin() && std::prev(after)->second->blob.range.end > range.start;) {
      retire(*std::prev(after)->second, time);
    }
    cost_ += 2 * sizeof(Known) + found->blob.safepoints.size() * sizeof(Blob::Safepoint) + range.size() / 4;
    known = (known_[*start] = std::move(found)).get();
  }
  recent_[address >> kLog2Granule] = known;
  return time < known->since ? nullptr : &known->blob;
}

// Each scope gives the place of its caller's, its method's number in the blob's table, and one more than its index.
// Up to Java 19, code outlasts its classes for a while, so its being there does not vouch for the methods in that
// table.
uint32_t CodeCache::frame_at(Blob& blob, Blob::Safepoint& safepoint, Nanoseconds time) {
  constexpr size_t kMostInlined = 256;
  if (safepoint.frame) return *safepoint.frame;
  if (methods_.notices_unloading()) return blob.frame;
  std::vector<ManagedFrames::Place> places;
  for (uint32_t scope = safepoint.scope; scope != 0;) {
    CompressedStream stream(memory_, layout_, blob.scopes + scope);
    scope = stream.number();
    const uint64_t number = stream.number();
    const int64_t index = int64_t{stream.number()} - 1;
    const Method* method =
        stream.ok() && number > 0 ? methods_.at(memory_.word(blob.metadata + (number - 1) * 8), time) : nullptr;
    if (method == nullptr || places.size() == kMostInlined) return blob.frame;
    places.push_back(method->place_at(index));
  }
  const auto known = known_.find(blob.range.start.value);
  if (known == known_.end() || &known->second->blob != &blob || !is_still_there(*known->second)) return blob.frame;
  return *(safepoint.frame = names_.frame(places));
}

}  // namespace prof::java
