#include "core/source/bpf/copier.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <elf.h>
#include <linux/capability.h>
#include <unistd.h>

#include "core/base/embedded.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/process/procfs.h"
#include "core/source/bpf/task_layout.h"

PROF_EMBED(carried_copier, PROF_COPIER_FILE)

namespace prof {
namespace {

bool has_capabilities() {
  constexpr uint64_t kPerfmonAndBpf = uint64_t{3} << 38;
  const uint64_t held = parse_integer<uint64_t>(status_field(getpid(), "CapEff").value_or(""), 16).value_or(0);
  return (held >> CAP_SYS_ADMIN & 1) != 0 || (held & kPerfmonAndBpf) == kPerfmonAndBpf;
}

uint64_t address_of_random_bytes(int32_t tid) {
  const std::string vector = read_file("/proc/" + std::to_string(tid) + "/auxv").value_or("");
  for (ByteReader entries(as_bytes(vector)); entries.remaining() > 0 && entries.ok();) {
    if (const auto [type, value] = entries.read<std::array<uint64_t, 2>>(); type == AT_RANDOM) return value;
  }
  return 0;
}

Error explain_failure_to_load(int error) {
  if (error == EPERM) {
    return {"BPF is refused by a user namespace, a seccomp filter or a security policy",
            "run prof outside the container, or allow it there (in Docker: --cap-add BPF --cap-add PERFMON)"};
  }
  return {"the kernel will not take prof's BPF program: " + errno_text(error), "it needs Linux 5.17 or later"};
}

}  // namespace

void Copier::Closer::operator()(bpf_object* object) const { bpf_object__close(object); }

Copier::Copier() {
  const Bytes carried = carried_copier();
  if (!has_capabilities())
    throw Error("BPF takes CAP_BPF and CAP_PERFMON", geteuid() == 0 ? "give prof both" : "run prof with sudo");
  libbpf_set_print(nullptr);
  layout_ = find_task_layout();
  object_.reset(bpf_object__open_mem(carried.data(), carried.size(), nullptr));
  if (const int error = object_ ? -bpf_object__load(object_.get()) : errno; error != 0)
    throw explain_failure_to_load(error);
  program_ = bpf_program__fd(bpf_object__find_program_by_name(object_.get(), "prof_copy"));
}

int Copier::map(const char* name) const { return bpf_object__find_map_fd_by_name(object_.get(), name); }

void Copier::set_blind_limit(uint32_t blind) {
  const uint32_t only = 0;
  const CopySettings settings{limit_, blind_limit_ = std::min(blind, limit_), layout_};
  bpf_map_update_elem(map("settings"), &only, &settings, BPF_ANY);
}

// Such a copy runs on until it meets a page that is not there, so its limit grows only as need is shown.
void Copier::set_limit(uint32_t limit) {
  limit_ = limit;
  set_blind_limit(64 << 10);
}

void Copier::note_cut(size_t size) {
  if (size >= blind_limit_ && size < limit_) set_blind_limit(2 * blind_limit_);
}

void Copier::write_through(int cpu, Descriptor output) {
  const int descriptor = output.get();
  if (bpf_map_update_elem(map("rings"), &cpu, &descriptor, BPF_ANY) == 0) outputs_[cpu] = std::move(output);
}

std::shared_ptr<void> Copier::enter(const char* name, uint64_t key, const void* value) {
  const std::pair entry(map(name), key);
  if (bpf_map_update_elem(entry.first, &key, value, BPF_ANY) != 0) return nullptr;
  ++uses_[entry];
  return {this, [entry](Copier* copier) {
            if (--copier->uses_[entry] > 0) return;
            copier->uses_.erase(entry);
            bpf_map_delete_elem(entry.first, &entry.second);
          }};
}

// The first thread may have exited, and then shows nothing.
std::shared_ptr<void> Copier::publish(int32_t pid, const Recipe& recipe) {
  constexpr size_t kStartOfCode = 26;
  for (const int32_t tid : list_threads(pid)) {
    const uint64_t address = address_of_random_bytes(tid);
    uint64_t random = 0;
    if (read_process_memory(tid, {address}, {reinterpret_cast<uint8_t*>(&random), sizeof random}) == 0) continue;
    const uint64_t image = stat_field(tid, kStartOfCode).value_or(0) + first_stack_pointer(tid);
    return std::make_shared<std::array<std::shared_ptr<void>, 2>>(
        std::array{enter("randoms", image, &address), enter("recipes", random, &recipe)});
  }
  return nullptr;
}

}  // namespace prof
