#include "jit/process_view.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/process/procfs.h"
#include "core/process/time_namespace.h"

namespace prof {
namespace {

std::shared_ptr<Descriptor> open_folder(const std::string& path, const std::shared_ptr<Descriptor>& inherited,
                                        const char* own) {
  Descriptor folder(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!folder && inherited) return inherited;
  return std::make_shared<Descriptor>(folder ? std::move(folder)
                                             : Descriptor(open(own, O_PATH | O_DIRECTORY | O_CLOEXEC)));
}

}  // namespace

ProcessView ProcessView::of(int32_t pid, const ProcessView* parent) {
  ProcessView view = parent != nullptr ? *parent : ProcessView{.users = {geteuid()}};
  view.pid = pid;
  const std::string pids = status_field(pid, "NSpid").value_or("");
  view.own_pid = parse_integer<int32_t>(std::string_view(pids).substr(pids.rfind('\t') + 1)).value_or(pid);
  const std::string users = status_field(pid, "Uid").value_or("");
  for (std::string_view rest = users; const auto user = parse_integer<uint32_t>(take_word(rest));) {
    if (std::ranges::count(view.users, *user) == 0) view.users.push_back(*user);
  }
  view.tmp = open_folder(fmt::format("/proc/{}/root/tmp", pid), view.tmp, "/tmp");
  view.folder = open_folder(fmt::format("/proc/{}/cwd", pid), view.folder, ".");
  if (std::string arguments = read_file(fmt::format("/proc/{}/cmdline", pid)).value_or(""); !arguments.empty()) {
    view.clock_lead = clock_offset(pid) - own_clock_offset();
    view.arguments = std::move(arguments);
    view.environment = read_file(fmt::format("/proc/{}/environ", pid)).value_or("");
  }
  return view;
}

ProcessView ProcessView::of_past(int32_t pid, Nanoseconds ended) {
  ProcessView view{.own_pid = pid, .tmp = open_folder("/tmp", nullptr, "/"), .folder = open_folder(".", nullptr, "/")};
  if (ended != 0) view.ended = ended;
  return view;
}

std::string_view ProcessView::variable(std::string_view name) const {
  for (std::string_view rest = environment; !rest.empty();) {
    std::string_view entry = take_until(rest, '\0');
    if (take_until(entry, '=') == name) return entry;
  }
  return {};
}

Nanoseconds start_time_of(int32_t pid) {
  const std::optional<uint64_t> ticks = stat_field(pid, 22);
  return ticks ? static_cast<Nanoseconds>(*ticks) * (kSecond / sysconf(_SC_CLK_TCK)) - (now(CLOCK_BOOTTIME) - now())
               : 0;
}

std::vector<std::string> list_folder(const Descriptor& folder) {
  std::vector<std::string> names;
  DIR* listing = opendir(fmt::format("/proc/self/fd/{}", folder.get()).c_str());
  if (listing == nullptr) return names;
  while (const dirent* entry = readdir(listing)) names.emplace_back(entry->d_name);
  closedir(listing);
  return names;
}

}  // namespace prof
