// A set of processes that is recorded as a whole, whoever joins it: a cgroup, or the machine.
#pragma once

#include <string>
#include <vector>

#include "core/base/descriptor.h"

namespace prof {

class Scope {
 public:
  /// The whole machine.
  Scope() = default;
  /// A cgroup's folder, or its path as /proc/PID/cgroup gives it. Throws Error if there is none such.
  explicit Scope(const std::string& cgroup);

  bool is_machine() const { return !folder_; }
  const Descriptor& folder() const { return folder_; }
  /// For people to read.
  std::string description() const { return is_machine() ? "the whole machine" : "cgroup " + path_; }
  /// What stands in a stack in place of a process's name, for time that belongs to no known one.
  std::string short_name() const;

  /// Those in it now, in order, the members of cgroups below it included.
  std::vector<int32_t> processes() const;
  bool is_removed() const;

 private:
  std::string path_;
  Descriptor folder_;
};

}  // namespace prof
