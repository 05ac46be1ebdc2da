#include "core/process/selection.h"

#include <fmt/format.h>
#include <unistd.h>

#include <map>
#include <set>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/process/procfs.h"
#include "core/process/scope.h"
#include "core/process/title.h"

namespace prof {
namespace {

// Its arguments do not count, or `sudo prof --name x` would be named x.
bool is_one_of_its_names(const Selection& selection, int32_t pid) {
  const std::string command = read_file(fmt::format("/proc/{}/cmdline", pid)).value_or("");
  std::string_view first = text_at(as_bytes(command), 0);
  const std::string title = title_in(command);
  return !first.empty() &&
         (selection.is_named(thread_name(pid, pid)) || (!title.empty() && selection.is_named(title)) ||
          selection.is_named(base_name(take_word(first))));
}

}  // namespace

std::vector<int32_t> Selection::find_beside(std::span<const int32_t> roots) const {
  if (!is_named && !has_children) return {};
  std::multimap<int32_t, int32_t> children;
  for (const int32_t pid : Scope().processes()) {
    const std::optional<StatLine> line = read_stat(fmt::format("/proc/{}/stat", pid));
    if (line && pid != getpid() && (line->state != 'Z' || !has_exited(pid)))
      children.emplace(static_cast<int32_t>(line->fields[4]), pid);
  }
  // From the top, so that it never comes to prof's children. One whose parent cannot be seen is at the top.
  std::vector<std::pair<int32_t, bool>> pending;
  for (const auto& [parent, pid] : children) {
    if (parent != getpid() && !stat_field(parent, 4)) pending.emplace_back(pid, false);
  }
  const std::set<int32_t> known(roots.begin(), roots.end());
  std::vector<int32_t> found;
  for (size_t next = 0; next < pending.size(); ++next) {
    const auto [pid, is_descendant] = pending[next];
    const bool is_chosen = known.contains(pid) || is_descendant || (is_named && is_one_of_its_names(*this, pid));
    if (is_chosen && !known.contains(pid)) found.push_back(pid);
    for (auto [child, end] = children.equal_range(pid); child != end; ++child)
      pending.emplace_back(child->second, is_chosen && has_children);
  }
  return found;
}

std::vector<int32_t> Selection::find_first() const {
  std::vector<int32_t> found = processes_of(pids);
  std::ranges::copy(find_beside(found), std::back_inserter(found));
  if (found.empty() && is_named) throw Error("no process has a name that --name matches", "check it with `pgrep -l`");
  return found;
}

}  // namespace prof
