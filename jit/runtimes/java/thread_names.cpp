#include "jit/runtimes/java/thread_names.h"

namespace prof::java {
namespace {

constexpr size_t kMostThreads = 1 << 16;
constexpr int kFirstWithThreadHandles = 16;

}  // namespace

ThreadNames::ThreadNames(const VmStructs& structs, int version, RemoteMemory& memory, JavaHeap& heap)
    : memory_(memory),
      heap_(heap),
      list_(structs.field({"ThreadsSMRSupport::_java_thread_list"})),
      list_length_(structs.field({"ThreadsList::_length"})),
      list_data_(structs.field({"ThreadsList::_threads"})),
      first_(structs.field({"Threads::_thread_list"})),
      next_(structs.field({"JavaThread::_next"})),
      os_thread_(structs.field({"JavaThread::_osthread", "Thread::_osthread"})),
      tid_(structs.field({"OSThread::_thread_id"})),
      object_(structs.field({"JavaThread::_threadObj"})),
      thread_class_(well_known_class(structs, "Thread")),
      has_object_handle_(version >= kFirstWithThreadHandles) {
  list_length_.size = std::min<uint8_t>(list_length_.size, sizeof(uint32_t));  // Its type is not among those listed.
}

int32_t ThreadNames::tid_of(uint64_t thread) {
  return static_cast<int32_t>(tid_.read(memory_, os_thread_.read(memory_, thread)));
}

// With thousands of threads this takes milliseconds, so it gets a hundredth of the time at most.
void ThreadNames::list_threads() {
  constexpr int kRestPerWork = 100;
  const Nanoseconds start = now();
  if (start < next_listing_) return;
  listed_.clear();
  const uint64_t list = list_.read(memory_);
  const uint64_t count = std::min(list_length_.read(memory_, list), kMostThreads);
  for (uint64_t index = 0; index < count; ++index) {
    const uint64_t thread = memory_.word(list_data_.read(memory_, list) + index * sizeof(uint64_t));
    listed_[tid_of(thread)] = thread;
  }
  uint64_t thread = first_.read(memory_);
  for (size_t index = 0; thread != 0 && index < kMostThreads; ++index, thread = next_.read(memory_, thread))
    listed_[tid_of(thread)] = thread;
  next_listing_ = start + kRestPerWork * std::min(now() - start, 10 * kMillisecond);
}

std::optional<std::string> ThreadNames::read_name(uint64_t thread) {
  if (name_offset_ == 0 || back_link_offset_ == 0) {
    name_offset_ = heap_.offset_of(thread_class_.read(memory_), "name");
    back_link_offset_ = heap_.offset_of(thread_class_.read(memory_), "eetop");
  }
  const uint64_t held = object_.read(memory_, thread);
  const uint64_t object = heap_.object_of(has_object_handle_ ? memory_.word(held) : held);
  if (name_offset_ == 0 || memory_.word(object + back_link_offset_) != thread) return std::nullopt;
  return heap_.text_of(heap_.reference_at(object + name_offset_));
}

std::string_view ThreadNames::name_of(int32_t own_tid, std::string_view kernels_name, Nanoseconds time) {
  constexpr Nanoseconds kLongestRest = 2 * kSecond;
  if (known_.size() > kMostThreads) known_.clear();
  Known& known = known_.try_emplace(own_tid, Known{.first_asked = time}).first->second;
  if (known.kernels_name != kernels_name) known = {.kernels_name = std::string(kernels_name), .first_asked = time};
  if (time < known.next_read) return known.name;

  memory_.catch_up(time);
  known.next_read = std::max(memory_.epoch(), time + std::min(time - known.first_asked, kLongestRest));
  if (!listed_.contains(own_tid) || tid_of(listed_[own_tid]) != own_tid) list_threads();
  const auto thread = listed_.find(own_tid);
  if (thread == listed_.end() || tid_of(thread->second) != own_tid) return known.name;
  const std::optional<std::string> name = read_name(thread->second);
  // Where a reference may lead to a place that its object has left, only the kernel's name can vouch for the text.
  if (name && (!heap_.has_stale_references() || name->starts_with(kernels_name) || name == "main")) known.name = *name;
  return known.name;
}

}  // namespace prof::java
