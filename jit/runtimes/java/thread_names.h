// The names that a JVM's threads have in Java, of which the kernel keeps at most 15 bytes.
#pragma once

#include "jit/runtimes/java/java_heap.h"

namespace prof::java {

class ThreadNames {
 public:
  /// `memory` and `heap` must outlive it. Where the tables lack something, there are no names.
  ThreadNames(const VmStructs& structs, int version, RemoteMemory& memory, JavaHeap& heap);

  /// As RuntimeReader::name_of_thread.
  std::string_view name_of(int32_t own_tid, std::string_view kernels_name, Nanoseconds time);

 private:
  struct Known {
    std::string name;
    std::string kernels_name;
    Nanoseconds first_asked = 0;
    Nanoseconds next_read = 0;
  };

  int32_t tid_of(uint64_t thread);
  void list_threads();
  std::optional<std::string> read_name(uint64_t thread);

  RemoteMemory& memory_;
  JavaHeap& heap_;
  Field list_, list_length_, list_data_, first_, next_, os_thread_, tid_, object_, thread_class_;
  bool has_object_handle_;
  uint64_t name_offset_ = 0;
  uint64_t back_link_offset_ = 0;
  absl::flat_hash_map<int32_t, uint64_t> listed_;
  Nanoseconds next_listing_ = 0;
  absl::flat_hash_map<int32_t, Known> known_;
};

}  // namespace prof::java
