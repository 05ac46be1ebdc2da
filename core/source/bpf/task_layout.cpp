#include "core/source/bpf/task_layout.h"

#include <bpf/btf.h>
#include <elf.h>

#include <array>
#include <memory>

#include "core/base/cache_folder.h"
#include "core/base/descriptor.h"
#include "core/base/error.h"
#include "core/machine/architecture.h"

namespace prof {
namespace {

struct Member {
  uint32_t offset = 0;
  int type = 0;
};

/// It may lie within structures that have no name.
std::optional<Member> member_of(const btf* types, int id, std::string_view name) {
  const btf_type* type = btf__type_by_id(types, static_cast<uint32_t>(id));
  for (uint32_t index = 0; type != nullptr && btf_is_composite(type) && index < btf_vlen(type); ++index) {
    const btf_member& each = btf_members(type)[index];
    const Member member{btf_member_bit_offset(type, index) / 8, btf__resolve_type(types, each.type)};
    if (name == btf__name_by_offset(types, each.name_off)) return member;
    if (const auto inner = each.name_off == 0 ? member_of(types, member.type, name) : std::nullopt)
      return Member{member.offset + inner->offset, inner->type};
  }
  return std::nullopt;
}

TaskLayout read_task_layout() {
  const std::unique_ptr<btf, decltype(&btf__free)> types(btf__parse_raw("/sys/kernel/btf/vmlinux"), btf__free);
  if (!types)
    throw Error("BPF takes /sys/kernel/btf/vmlinux", "mount /sys, or use a kernel with CONFIG_DEBUG_INFO_BTF");
  const int task = btf__find_by_name_kind(types.get(), "task_struct", BTF_KIND_STRUCT);
  const int memory = btf__find_by_name_kind(types.get(), "mm_struct", BTF_KIND_STRUCT);
  const auto offset = [&](int structure, std::initializer_list<std::string_view> path) {
    Member place{.type = structure};
    for (const std::string_view name : path) {
      const std::optional<Member> inner = member_of(types.get(), place.type, name);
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
