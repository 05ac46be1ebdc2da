#include "jit/runtimes/switches.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "core/base/text.h"
#include "core/process/procfs.h"
#include "jit/reading/reading.h"

namespace prof {

JitSwitches::JitSwitches(JitOptions options, const std::vector<std::string>& command)
    : options_(std::move(options)), launch_{command, options_.opted_in} {
  if (command.empty() || options_.is_off) return;
  for (const std::string& argument : command) (users_command_ += argument) += '\0';
  if (std::string folder = "/tmp/prof-jit-XXXXXX"; Launch::can_write("/tmp") && mkdtemp(folder.data()) != nullptr) {
    chmod(folder.c_str(), S_ISVTX | ACCESSPERMS);  // The command may change its user.
    launch_.scratch = std::move(folder);
  }
  launch_.will_be_read = options_.walks_itself && may_read_descendants();
  for (const Runtime* runtime : runtimes()) {
    if (runtime->switch_on != nullptr && runtime->switch_on(launch_)) switched_on_.insert(runtime);
  }
}

JitSwitches::~JitSwitches() {
  for (const Leftovers& leftovers : deferred_) remove(leftovers);
  if (launch_.scratch.empty() || rmdir(launch_.scratch.c_str()) == 0) return;
  std::error_code ignored;
  if (!options_.keep_files) std::filesystem::remove_all(launch_.scratch, ignored);
}

void JitSwitches::remove(const Leftovers& leftovers) {
  const ProcessView& view = leftovers.view;
  if (!leftovers.map_name.empty()) unlinkat(view.tmp->get(), leftovers.map_name.c_str(), 0);
  if (leftovers.runtime->dumps_in_tmp) unlinkat(view.tmp->get(), fmt::format("jit-{}.dump", view.own_pid).c_str(), 0);
  for (const std::string& path : leftovers.dump_paths) {
    // The user may have chosen another folder for both.
    if (leftovers.runtime->dumps_in_tmp && directory_name(path) == view.variable("DOTNET_PerfMapJitDumpPath")) {
      const std::string root =
          view.pid == view.own_pid && has_exited(view.pid) ? "" : fmt::format("/proc/{}/root", view.pid);
      unlink((root + path).c_str());
      unlink(fmt::format("{}{}/perf-{}.map", root, directory_name(path), view.own_pid).c_str());
    }
    // Each of LLVM's dumps has a folder to itself.
    if (path.find("/.debug/jit/") != std::string::npos && unlink(path.c_str()) == 0)
      rmdir(directory_name(path).c_str());
  }
  if (leftovers.runtime->is_by_product == nullptr) return;
  for (const Descriptor* folder : {view.folder.get(), view.tmp.get()}) {
    for (const std::string& name : list_folder(*folder)) {
      if (leftovers.runtime->is_by_product(name, view)) unlinkat(folder->get(), name.c_str(), 0);
    }
  }
}

bool JitSwitches::are_files_ours(const Runtime& runtime, const ProcessView& process, bool was_asked) const {
  const bool is_switched_on = switched_on_.contains(&runtime);
  if (options_.keep_files || !(was_asked || is_switched_on)) return false;
  // Where prof added the switch to the arguments itself, only the user's own command tells.
  const bool has_added_arguments = runtime.map_requests != nullptr && is_switched_on;
  const std::string& arguments = has_added_arguments || process.arguments.empty() ? users_command_ : process.arguments;
  return runtime.users_switch.empty() || arguments.find(runtime.users_switch) == std::string::npos;
}

void JitSwitches::sweep(const Runtime& runtime, const ProcessView& process) const {
  if (runtime.is_by_product == nullptr || !are_files_ours(runtime, process, false)) return;
  for (const auto& [path, link] : open_files_of(process.pid)) {
    if (runtime.is_by_product(base_name(path), process))
      unlink(fmt::format("/proc/{}/root{}", process.pid, path).c_str());
  }
}

void JitSwitches::clear_up(const Runtime& runtime, const JitFiles& files, bool was_asked, bool is_running) {
  if (!are_files_ours(runtime, files.view(), was_asked)) return;

  const Leftovers leftovers{&runtime, files.view(), files.has_map() || is_running ? files.map_name() : "",
                            files.dump_paths()};
  if (is_running) {
    deferred_.push_back(leftovers);
  } else {
    remove(leftovers);
  }
}

}  // namespace prof
