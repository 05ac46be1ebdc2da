#include "core/heap/inject/agent_loader.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "core/base/error.h"
#include "core/heap/diverter.h"
#include "core/heap/inject/agent_image.h"
#include "core/process/living_thread.h"

namespace prof {
namespace {

/// What the process needs to receive two descriptors. It lies just before the agent.
struct Parcel {
  msghdr message{};
  struct {
    size_t length = 0;
    int level = SOL_SOCKET;
    int type = SCM_RIGHTS;
  } rights;  ///< A cmsghdr.
  int agent = -1;
  int ring = -1;
  std::array<int, 2> sockets{-1, -1};
};
constexpr size_t kRightsSize = CMSG_LEN(2 * sizeof(int));
static_assert(offsetof(Parcel, sockets) - offsetof(Parcel, rights) == kRightsSize);

Error failure_to(std::string_view step, int32_t pid, int error) {
  return {fmt::format("process {} cannot {}: {}", pid, step, errno_text(error)),
          error == EMFILE ? "raise its limit on descriptors with prlimit" : std::string(kPageFaultAlternative)};
}

/// Sealed, since several processes may get it.
Descriptor agent_file(const AgentImage& image) {
  Descriptor file(memfd_create(image.name.c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || !write_all(file.get(), as_text(image.file)) ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) != 0)
    throw Error("cannot unpack the agent: " + errno_text(errno), "check `ulimit -f` and `ulimit -n`");
  return file;
}

// A socket of its own reaches a process whatever its user and its namespaces are.
void send_through(int32_t pid, int socket, int agent, int ring) {
  constexpr int kOfThread = O_EXCL;  // PIDFD_THREAD, which older headers lack.
  const int32_t tid = living_thread_of(pid);
  const Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, tid, tid == pid ? 0 : kOfThread)));
  if (!process && tid != pid)
    throw Error(fmt::format("the first thread of process {} has exited", pid), "use Linux 6.9 or later");
  const Descriptor end(process ? static_cast<int>(syscall(SYS_pidfd_getfd, process.get(), socket, 0)) : -1);
  Parcel parcel{.rights = {kRightsSize}, .agent = agent, .ring = ring};
  parcel.message = {.msg_control = &parcel.rights, .msg_controllen = kRightsSize};
  if (end && sendmsg(end.get(), &parcel.message, MSG_DONTWAIT | MSG_NOSIGNAL) == 0) return;
  if (errno == ENOSYS) throw Error("this kernel cannot hand a process a descriptor", "use Linux 5.6 or later");
  throw failure_to("be handed the agent", pid, errno);
}

SystemCall mapping_call(uint64_t start, uint64_t size, uint64_t protection, uint64_t flags, int file = -1) {
  return {SYS_mmap, {start, size, protection, flags, static_cast<uint64_t>(file)}};
}

constexpr uint64_t kData = PROT_READ | PROT_WRITE;

uint64_t must(const StoppedProcess& process, BorrowedThread& thread, std::string_view step, const SystemCall& call) {
  const int64_t result = thread.call(call);
  if (result < 0) throw failure_to(step, process.pid(), static_cast<int>(-result));
  return static_cast<uint64_t>(result);
}

/// Returns the process's descriptor of the agent's file.
int map_ring_at(uint64_t base, StoppedProcess& process, BorrowedThread& thread, const HeapRing& ring) {
  const AgentImage& image = AgentImage::carried();
  const Descriptor file = agent_file(image);
  const uint64_t place = base - sizeof(Parcel);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the pointer is for the kernel, in another address space.
  void* const rights = reinterpret_cast<void*>(place + offsetof(Parcel, rights));
  Parcel parcel{{.msg_control = rights, .msg_controllen = kRightsSize}};
  if (!process.write({place}, bytes_of(parcel))) throw failure_to("be written to", process.pid(), errno);
  thread.close_later({place + offsetof(Parcel, agent)});
  const auto read_back = [&] { parcel = read_value<Parcel>(process.threads().front(), {place}).value_or(Parcel{}); };
  must(process, thread, "make a socket",
       {SYS_socketpair, {AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, place + offsetof(Parcel, sockets)}});
  read_back();
  send_through(process.pid(), parcel.sockets[0], file.get(), ring.descriptor());
  must(process, thread, "receive the agent",
       {SYS_recvmsg, {static_cast<uint64_t>(parcel.sockets[1]), place, MSG_DONTWAIT | MSG_CMSG_CLOEXEC}});
  read_back();
  if (parcel.ring < 0) throw failure_to("receive the agent", process.pid(), EMFILE);

  must(process, thread, "map the ring",
       mapping_call(base + image.ring, sizeof(wire::Ring), kData, MAP_SHARED | MAP_FIXED, parcel.ring));
  return parcel.agent;
}

}  // namespace

// The agent's code comes last, so whoever finds that finds the rest.
ProcessAddress load_agent(StoppedProcess& process, BorrowedThread& thread, const HeapRing& ring,
                          std::optional<ProcessAddress> known) {
  constexpr uint64_t kAlignment = AgentImage::kAlignment;
  if (known) {
    map_ring_at(known->value, process, thread, ring);
    return *known;
  }
  const AgentImage& image = AgentImage::carried();
  const uint64_t size = 2 * kAlignment + image.ring + sizeof(wire::Ring);
  const uint64_t start =
      must(process, thread, "map memory", mapping_call(0, size, kData, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE));
  const uint64_t base = (start / kAlignment + 2) * kAlignment;
  try {
    const int file = map_ring_at(base, process, thread, ring);
    must(process, thread, "map code",
         mapping_call(base, image.code_size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, file));
  } catch (const Error&) {
    thread.close_now();
    if (!process.is_stuck()) thread.call({SYS_munmap, {start, size}});
    throw;
  }
  return {base};
}

bool map_stub_region(BorrowedThread& thread, ProcessAddress start) {
  return std::cmp_equal(thread.call(mapping_call(start.value, wire::Plan::kRegionSize, PROT_READ | PROT_EXEC,
                                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE)),
                        start.value);
}

}  // namespace prof
