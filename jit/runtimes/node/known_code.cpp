#include "jit/runtimes/node/known_code.h"

namespace prof::node {

bool KnownCode::is_borne_out(const Entry& entry, const FrameSlots& slots) const {
  const Code& code = entry.code;
  if (code.kind == Code::Kind::kBaseline) return slots.bytecode == code.data;
  return !code.function.script || functions_.shared_of(slots.closure) == code.function.shared;
}

// A collection may have come between the last look and the end. One that frees code and compiles other code in its
// place takes a while, and the new code has another closure.
bool KnownCode::needs_no_heap(const Entry& entry, const FrameSlots& slots) const {
  constexpr Nanoseconds kQuickestReplacement = 5 * kMillisecond;
  return (slots.closure != 0 && slots.closure == entry.closure) ||
         (!has_lost_caller_ && slots.time - entry.sampled < kQuickestReplacement);
}

bool KnownCode::is_undisturbed(Entry& entry, const FrameSlots& slots) {
  const RemoteMemory& memory = objects_.memory();
  if (entry.missed >= entry.checked) return false;
  const bool is_same_closure = slots.closure == entry.closure;
  const Nanoseconds alive = std::min(entry.checked, entry.sampled);
  if (!collections_.is_none_since(alive)) {
    return memory.is_gone() && is_same_closure && !collections_.are_frequent() &&
           !collections_.is_any_between(alive, slots.time);
  }
  if (memory.is_gone()) return needs_no_heap(entry, slots);
  // Another closure is a reason to look, in case a run of collections has gone unseen.
  if (entry.checked != memory.epoch() && !is_same_closure && slots.closure != 0 && !is_borne_out(entry, slots))
    return false;
  entry.checked = memory.epoch();
  return true;
}

bool KnownCode::is_still_there(Entry& entry) {
  const Nanoseconds epoch = objects_.memory().epoch();
  if (entry.checked == epoch || entry.missed == epoch) return entry.checked == epoch;
  std::optional<CodeHeader> header = reader_.machine_code_in(entry.code.found_at);
  if (objects_.memory().is_gone()) return false;
  if (!header || !header->is_same_code(entry.code)) {
    entry.missed = epoch;
    entry.has_successor |= header.has_value();
    return false;
  }
  static_cast<CodeHeader&>(entry.code) = std::move(*header);
  if (collections_.may_be_two_since(entry.checked)) entry.since = now();
  entry.checked = epoch;
  return true;
}

// Had the sample come after the collection, and met other code at that address, that would still be there, unless the
// whole heap has gone.
bool KnownCode::has_just_left(const Entry& entry, const FrameSlots& slots) const {
  constexpr Nanoseconds kLately = 100 * kMillisecond;
  if (!objects_.memory().get<uint8_t>(entry.code.found_at) && !needs_no_heap(entry, slots)) return false;
  return !entry.has_successor && entry.since <= slots.time && slots.time - entry.checked <= kLately &&
         !collections_.are_frequent() &&
         !collections_.is_any_between(std::min(entry.checked, entry.sampled), slots.time);
}

bool KnownCode::is_script_running(const Code& code) const {
  return !code.function.script || std::ranges::count(running_scripts_, code.function.script_id) > 0;
}

KnownCode::Entry* KnownCode::if_sampled(Entry& entry, const FrameSlots& slots) {
  // Once the process has gone, all that can be read is from before the sample.
  if (objects_.memory().epoch() < slots.time && collections_.are_frequent()) return nullptr;
  const bool is_running = is_script_running(entry.code);
  if (entry.since > slots.time && !collections_.is_none_since(slots.time)) {
    // After a collection, new code and its closure may well lie just where the old pair did.
    const bool is_in_doubt =
        (has_lost_caller_ || collections_.is_any_since(slots.time)) && (entry.has_predecessor || !is_running);
    if (collections_.are_frequent() || is_in_doubt || !is_borne_out(entry, slots)) return nullptr;
  }
  if (!is_running) running_scripts_.push_back(entry.code.function.script_id);
  if (slots.closure != 0) entry.closure = slots.closure;
  entry.sampled = slots.time;
  return &entry;
}

KnownCode::Entry& KnownCode::add(const CodeHeader& header, bool has_predecessor) {
  Entry& entry = entries_.emplace_back(Entry{.code = reader_.with_tables(header),
                                             .since = now(),
                                             .checked = objects_.memory().epoch(),
                                             .has_predecessor = has_predecessor});
  Code& code = entry.code;
  has_added_ = true;
  if (collections_.are_frequent()) reader_.read_callees(code);
  cost_ += sizeof entry + std::span(code.positions).size_bytes() + std::span(code.inlined).size_bytes() +
           std::span(code.baseline).size_bytes() + std::span(code.safepoints).size_bytes();
  return entry;
}

KnownCode::Entry* KnownCode::listed_at(ProcessAddress address) {
  Entry*& recent = recent_[absl::HashOf(address.value) % recent_.size()];
  if (recent != nullptr && !recent->has_successor && recent->code.range.contains(address)) return recent;
  const auto found = machine_code_.upper_bound(address);
  return recent = found != machine_code_.end() && found->second->code.range.contains(address) ? found->second : nullptr;
}

KnownCode::Entry* KnownCode::search(ProcessAddress address, const FrameSlots& slots) {
  // WebAssembly and the code of other compilers is in no object, and a search of it goes a long way. It shows by a
  // frame that has no closure.
  constexpr uint64_t kForeignStretch = 64 << 10;
  constexpr Nanoseconds kForeignPause = 5 * kSecond;
  const Nanoseconds epoch = objects_.memory().epoch();
  const uint64_t stretch = address.value / kForeignStretch * kForeignStretch;
  const Nanoseconds* failed_here = failures_.find(address.value | 1);
  const Nanoseconds* failed_near = slots.closure == 0 ? failures_.find(stretch) : nullptr;
  if ((failed_here != nullptr && *failed_here == epoch) ||
      (failed_near != nullptr && epoch - *failed_near < kForeignPause))
    return nullptr;

  const Tagged instructions = reader_.instructions_before(address);
  const std::optional<CodeHeader> header = reader_.machine_code_in(instructions);
  if (!header || !header->range.contains(address)) {
    failures_[instructions == 0 && slots.closure == 0 ? stretch : address.value | 1] = epoch;
    return nullptr;
  }
  const auto first = machine_code_.upper_bound(header->range.start);
  const auto last = std::find_if(first, machine_code_.end(), [&](const auto& other) {
    return other.second->code.range.start >= header->range.end;
  });
  Entry& entry = add(*header, first != last);
  std::for_each(first, last, [](const auto& other) { other.second->has_successor = true; });
  machine_code_.erase(first, last);
  pages_.insert(address.value / kHeapPageSize);
  return machine_code_[header->range.end] = &entry;
}

KnownCode::Entry* KnownCode::machine_code_at(ProcessAddress address, const FrameSlots& slots) {
  Entry* earlier = listed_at(address);
  if (earlier != nullptr && (is_undisturbed(*earlier, slots) || is_still_there(*earlier)))
    return if_sampled(*earlier, slots);
  if (Entry* entry = search(address, slots)) return if_sampled(*entry, slots);
  return earlier != nullptr && has_just_left(*earlier, slots) ? earlier : nullptr;
}

// Bytecode does not say whose it is. A function that the frame leads to was alive at the sample or after it. One that
// is only remembered may be dead, and still point at what has since become another's bytecode.
KnownCode::Entry* KnownCode::bytecode(Tagged array, const FrameSlots& slots) {
  constexpr uint64_t kVectorShared = 24;
  const auto known = bytecodes_.find(array);
  Entry* entry = known == bytecodes_.end() ? nullptr : known->second;
  if (entry != nullptr && is_undisturbed(*entry, slots)) return if_sampled(*entry, slots);

  std::optional<CodeHeader> header = reader_.bytecode_of(functions_.shared_of(slots.closure), array);
  for (const Tagged vector : slots.after_bytecode) {
    if (!header) header = reader_.bytecode_of(objects_.field(vector, kVectorShared), array);
  }
  if (header) {
    if (entry == nullptr || !header->is_same_code(entry->code))
      entry = bytecodes_[array] = &add(*header, entry != nullptr);
    entry->code.function = std::move(header->function);  // It may have moved.
    if (collections_.may_be_two_since(entry->checked)) entry->since = now();
    entry->checked = slots.time;
    return if_sampled(*entry, slots);
  }
  if (entry == nullptr || collections_.are_frequent()) return nullptr;
  if (!objects_.is(array, objects_.layout().types.bytecode)) return has_just_left(*entry, slots) ? entry : nullptr;
  // The bytecode of a script that has been dropped is often replaced with that of its like.
  const bool is_same = is_script_running(entry->code) && !entry->code.positions.empty() &&
                       reader_.fingerprint_of(array) == entry->code.serial;
  return is_same ? if_sampled(*entry, slots) : nullptr;
}

uint32_t KnownCode::frame_at(Entry& entry, std::optional<int32_t> offset) {
  const bool may_read = entry.checked == objects_.memory().epoch() && !collections_.are_frequent();
  return reader_.frame_at(entry.code, offset, may_read);
}

void KnownCode::start_sample() {
  constexpr size_t kMostBytes = 32 << 20;
  running_scripts_.clear();
  has_lost_caller_ = has_added_ = false;
  if (cost_ <= kMostBytes) return;
  bytecodes_.clear();
  machine_code_.clear();
  std::ranges::fill(recent_, nullptr);
  pages_.clear();
  entries_.clear();
  cost_ = 0;
}

}  // namespace prof::node
