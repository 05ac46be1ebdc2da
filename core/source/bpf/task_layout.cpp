#include "core/source/bpf/task_layout.h"

#include <elf.h>
#include <unistd.h>

#include <array>

#include "core/base/cache_folder.h"
#include "core/base/descriptor.h"
#include "core/base/error.h"
#include "core/machine/architecture.h"
#include "core/source/bpf/kernel_types.h"

namespace prof {
namespace {

TaskLayout read_task_layout() {
  const Descriptor file = open_regular_file("/sys/kernel/btf/vmlinux");
  if (!file) throw Error("BPF takes /sys/kernel/btf/vmlinux", "mount /sys, or use a kernel with CONFIG_DEBUG_INFO_BTF");
  // Linux 6.16 was the first to let it be mapped.
  const MappedRegion mapped = MappedRegion::read_only(file.get(), static_cast<size_t>(lseek(file.get(), 0, SEEK_END)));
  const std::string copy = mapped ? "" : read_file("/sys/kernel/btf/vmlinux").value_or("");
  KernelTypes types(mapped ? mapped.bytes() : as_bytes(copy));
  const uint32_t task = types.structure("task_struct");
  const uint32_t memory = types.structure("mm_struct");
  const auto offset = [&](uint32_t structure, std::initializer_list<std::string_view> path) {
    KernelTypes::Member place{.type = structure};
    for (const std::string_view name : path) {
      const std::optional<KernelTypes::Member> inner = types.member_of(place.type, name);
      if (!inner) throw Error("this kernel's tasks have no field " + std::string(name), "give --sampler perf");
      place = {place.offset + inner->offset, inner->type};
    }
    return place.offset;
  };
  return {.flags = offset(task, {"flags"}),
          .memory = offset(task, {"mm"}),
          .thread_pointer = host_architecture().elf_machine == EM_X86_64 ? offset(task, {"thread", "fsbase"})
                                                                         : offset(task, {"thread", "uw", "tp_value"}),
          .signal_stack = offset(task, {"sas_ss_sp"}),
          .signal_stack_size = offset(task, {"sas_ss_size"}),
          .start_code = offset(memory, {"start_code"}),
          .start_stack = offset(memory, {"start_stack"})};
}

}  // namespace

TaskLayout find_task_layout() {
  const std::string name = "kernel.tasks";
  const std::string boot = read_file("/proc/sys/kernel/random/boot_id").value_or("");
  const std::string identity = boot + own_stamp();
  if (const std::optional<CachedFile> cached = read_cached(name, identity);
      cached && cached->content.size() == sizeof(TaskLayout))
    return ByteReader(cached->content).read<TaskLayout>();
  const TaskLayout layout = read_task_layout();
  if (!boot.empty()) write_cached(name, identity, std::array{bytes_of(layout)});
  return layout;
}

}  // namespace prof
