#include "core/process/title.h"

#include "core/base/text.h"

namespace prof {

// A title is one text with blanks, where a command has a text for each argument. Addresses, numbers, paths and options
// tell one worker from the next, and what follows them is often what it is doing just now. Debian's PostgreSQL has its
// cluster, as "15/main:", in second place.
std::string title_in(std::string_view command) {
  constexpr size_t kLongest = 80;
  std::string_view rest = text_at(as_bytes(command), 0);
  if (!trimmed(text_at(as_bytes(command), rest.size() + 1)).empty() && rest.find(": ") == std::string_view::npos)
    return {};
  std::string title;
  int words = 0;
  for (std::string_view word; !(word = take_word(rest)).empty() && title.size() + word.size() < kLongest; ++words) {
    const bool is_prefix = words == 1 && word.ends_with(':');
    const bool is_detail = word.find_first_of(words == 0 ? "/" : "0123456789/()[]=@") != std::string_view::npos;
    if (word.starts_with('-') || (is_detail && !is_prefix)) break;
    (title += words == 0 ? "" : " ") += word;
  }
  return words > 1 ? printable(title) : "";
}

// The unified hierarchy has no controllers in its line.
std::string cgroup_in(std::string_view cgroups) {
  std::string found;
  while (!cgroups.empty()) {
    std::string_view line = take_until(cgroups, '\n');
    take_until(line, ':');
    const std::string_view controllers = take_until(line, ':');
    if (line.size() > 1 && (found.empty() || controllers.empty() || controllers == "name=systemd")) found = line;
  }
  return printable(found);
}

std::string container_in(std::string_view cgroup) {
  constexpr size_t kLength = 64;
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string found;
  for (size_t start = 0; (start = cgroup.find_first_of(kDigits, start)) != std::string_view::npos;) {
    const size_t end = std::min(cgroup.find_first_not_of(kDigits, start), cgroup.size());
    if (end - start == kLength) found = cgroup.substr(start, kLength);
    start = end;
  }
  return found;
}

}  // namespace prof
