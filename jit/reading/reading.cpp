#include "jit/reading/reading.h"

#include <unistd.h>

#include "core/base/text.h"
#include "core/process/procfs.h"

namespace prof {
namespace {

int64_t ptrace_scope() { return kernel_setting("yama/ptrace_scope").value_or(0); }

}  // namespace

bool may_read_descendants() {
  constexpr int64_t kOnlyForRoot = 2;
  static constexpr uint8_t kKnown = 1;
  std::array<uint8_t, 1> copy{};
  return read_process_memory(getpid(), {reinterpret_cast<uint64_t>(&kKnown)}, copy) == 1 &&
         ptrace_scope() < kOnlyForRoot + (geteuid() == 0 ? 1 : 0);
}

void Reading::open(const AddressSpace& space) {
  std::vector<Mapping> own;
  std::ranges::copy_if(space.mappings(), std::back_inserter(own), [&](const Mapping& mapping) {
    return mapping.elf() != nullptr &&
           (mapping.module->path == module_ || runtime_.is_own_module(base_name(mapping.module->path)));
  });
  if (own.empty()) {
    opening_.refusal = "its own file cannot be opened";
    return;
  }
  const auto read = std::bind_front(read_process_memory, pid_);
  if (std::array<uint8_t, 1> probe{}; read(own.front().range.start, probe) == 0) {
    if (errno != EPERM && errno != ENOSYS) return;
    opening_.refusal = "prof is not allowed to read its memory";
    if (ptrace_scope() > 0 && geteuid() != 0) opening_.refusal += " (kernel.yama.ptrace_scope keeps that for root)";
    return;
  }
  // A runtime may map a later part of its file a second time, and unmap that again.
  const auto place_in_file = [](const Mapping& mapping) { return mapping.to_elf(mapping.range.start); };
  memory_.emplace(read, std::ranges::min(own, {}, place_in_file).range.start);
  opening_ = runtime_.open_reader({own, host_architecture(), *memory_, names_});
  if (memory_->is_gone()) opening_.refusal.clear();
}

RuntimeReader* Reading::reader(const AddressSpace& space, Nanoseconds time) {
  if (!opening_.reader && opening_.refusal.empty() && time > tried_) {
    tried_ = now();
    open(space);
  }
  return opening_.reader.get();
}

std::string_view Reading::name_of_thread(int32_t tid, std::string_view kernels_name, Nanoseconds time) {
  if (!opening_.reader) return {};
  if (!has_own_namespace_) has_own_namespace_ = own_id_of(pid_) != pid_;
  if (!*has_own_namespace_) return opening_.reader->name_of_thread(tid, kernels_name, time);
  const auto [known, is_new] = own_tids_.try_emplace(tid);
  if (is_new) known->second = own_id_of(tid);
  return known->second == 0 ? std::string_view{} : opening_.reader->name_of_thread(known->second, kernels_name, time);
}

}  // namespace prof
