#include "core/source/refusal.h"

#include <fmt/format.h>
#include <unistd.h>

#include "core/base/descriptor.h"

namespace prof {

std::string remedy_for_refusal(std::string_view capability) {
  if (geteuid() != 0) return "run prof with sudo";
  return fmt::format("grant root {} here (in Docker: --cap-add), or run prof outside the container", capability);
}

Error explain_absence(int32_t pid) {
  if (!read_file("/proc/self/stat") && (errno == EMFILE || errno == ENFILE))
    return {"too many open files", "raise `ulimit -n`"};
  return {fmt::format("process {} has exited", pid), "check the pid with `ps`"};
}

Error explain_foreign_process(int32_t pid) {
  return {fmt::format("process {} belongs to another user or has raised its privileges", pid),
          geteuid() != 0 ? "run prof as that user, or with sudo" : remedy_for_refusal("CAP_SYS_PTRACE")};
}

}  // namespace prof
