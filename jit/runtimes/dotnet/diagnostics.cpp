#include "jit/runtimes/dotnet/diagnostics.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "core/base/text.h"
#include "core/binary/mapped_file.h"
#include "core/process/procfs.h"

namespace prof::dotnet {
namespace {

struct Header {
  std::array<char, 14> magic{"DOTNET_IPC_V1"};
  uint16_t size = sizeof(Header);  ///< With what follows.
  uint8_t command_set = 0;
  uint8_t command = 0;
  uint16_t reserved = 0;
};
/// A request, or an answer.
struct Message {
  Header header;
  uint32_t value = 0;
};

constexpr uint8_t kProcessCommands = 4;
constexpr uint32_t kMapAndDump = 1;
constexpr Message kEnable{{.size = sizeof(Message), .command_set = kProcessCommands, .command = 5}, kMapAndDump};
constexpr Message kDisable{{.command_set = kProcessCommands, .command = 6}};

/// Anyone can make a socket of such a name, so one counts only if the process itself is at its other end.
Descriptor connect_to(const ProcessView& process) {
  const std::string_view own = process.variable("TMPDIR");
  const std::string path = fmt::format("/proc/{}/{}{}", process.pid, own.starts_with('/') ? "root" : "cwd/", own);
  const Descriptor other(own.empty() ? -1 : open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const Descriptor& folder = own.empty() ? *process.tmp : other;
  for (const std::string& name : list_folder(folder)) {
    if (!name.starts_with(fmt::format("dotnet-diagnostic-{}-", process.own_pid)) || !name.ends_with("-socket"))
      continue;
    const Descriptor file(openat(folder.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    sockaddr_un address{.sun_family = AF_UNIX};
    fmt::format_to_n(address.sun_path, sizeof address.sun_path - 1, "/proc/self/fd/{}", file.get());
    Descriptor link(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    ucred peer{};
    socklen_t size = sizeof peer;
    if (connect(link.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
        getsockopt(link.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == process.pid) {
      return link;
    }
  }
  return {};
}

/// Each request takes a connection of its own, on which the answer comes.
Descriptor send_request(const ProcessView& process, const Message& request) {
  Descriptor link = connect_to(process);
  const bool is_sent = link && send(link.get(), &request, request.header.size, MSG_NOSIGNAL) == request.header.size;
  return is_sent ? std::move(link) : Descriptor{};
}

/// Whether the runtime has answered within `patience`. One that is stopped is not waited for.
bool has_answered(const Descriptor& link, const ProcessView& process, Nanoseconds patience) {
  pollfd waiting{link.get(), POLLIN};
  return ::poll(&waiting, 1, is_stopped(process) ? 0 : static_cast<int>(patience / kMillisecond)) == 1;
}

/// Then it is somebody else's to switch off.
bool is_writing_already(const ProcessView& process) {
  const std::array names{fmt::format("perf-{}.map", process.own_pid), fmt::format("jit-{}.dump", process.own_pid)};
  for (const char* name : {"DOTNET_PerfMapEnabled", "COMPlus_PerfMapEnabled"}) {
    if (!process.variable(name).empty() && process.variable(name) != "0") return true;
  }
  return std::ranges::any_of(open_files_of(process.pid), [&](const auto& file) {
    return std::ranges::count(names, base_name(without_deleted_mark(file.first))) > 0;
  });
}

// It is asked only once it has been seen to run managed code. A request while the runtime starts can crash it.
class DiagnosticsRequests final : public MapRequests {
 public:
  DiagnosticsRequests() = default;
  DiagnosticsRequests(const DiagnosticsRequests&) = delete;
  DiagnosticsRequests& operator=(const DiagnosticsRequests&) = delete;
  ~DiagnosticsRequests() override {
    if (!asked_) return;
    try {
      if (const Descriptor link = send_request(*asked_, kDisable)) has_answered(link, *asked_, 2 * kSecond);
    } catch (const std::exception&) {
      return;  // For want of memory. Its files then stay on, as if prof had been killed.
    }
  }

  bool can_ask(const ProcessView& process) override { return is_listening(process); }

  void poll(const ProcessView& process, Warnings& /*warnings*/) override {
    // One that is stopped would write its files when prof is no longer there to remove them.
    if (!is_wanted_ || has_tried_ || is_stopped(process) || std::exchange(has_tried_, true) ||
        is_writing_already(process))
      return;
    link_ = send_request(process, kEnable);
    if (link_) asked_ = process;
  }

  void finish(const ProcessView& process, Warnings& warnings) override {
    poll(process, warnings);
    if (link_ && !has_answered(link_, process, 10 * kSecond))
      warnings.add(".NET had not listed all of its code by the end, so some of its frames may have no names");
  }

  bool has_asked() const override { return asked_.has_value(); }

 private:
  bool has_tried_ = false;
  Descriptor link_;
  std::optional<ProcessView> asked_;
};

}  // namespace

std::unique_ptr<MapRequests> diagnostics_requests(Nanoseconds /*born*/) {
  return std::make_unique<DiagnosticsRequests>();
}

bool is_stopped(const ProcessView& process) {
  return read_stat(fmt::format("/proc/{}/stat", process.pid)).value_or(StatLine{}).state == 'T';
}

bool is_listening(const ProcessView& process) { return static_cast<bool>(connect_to(process)); }

}  // namespace prof::dotnet
