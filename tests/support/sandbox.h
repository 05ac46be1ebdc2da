// A temporary folder in which a test builds workloads and runs shell commands.
#pragma once

#include <string>

#include "core/base/descriptor.h"

namespace prof::test {

bool is_aarch64();

struct Outcome {
  int status = 0;  ///< As a shell gives it.
  std::string out;
  std::string err;
};

/// A shell command in a session of its own. Whatever is left of the session's first group is killed at the end.
class Job {
 public:
  /// With a `terminal`, that becomes its controlling terminal and its standard streams.
  Job(const std::string& folder, const std::string& script, const std::string& terminal = "");
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  /// Of the shell, or of what it became by `exec`.
  int pid() const { return pid_; }
  bool is_running() const;
  Outcome wait();

 private:
  Descriptor out_;
  Descriptor err_;
  int pid_ = -1;
};

/// Commands find the built `prof` in PATH, the workloads' sources in $W, the checkout in $SOURCE, and what `dev` has
/// installed from conda-forge in $PROF_RUNTIMES. $NO_CFI holds the compiler's flags that leave out .eh_frame, and
/// $HARDENED those that protect branches. Whoever runs the tests may set $WORKLOAD_FLAGS, which the compilers are
/// given, and $PROF_UNDER_TEST, a folder with another build of prof.
class Sandbox {
 public:
  Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  const std::string& folder() const { return folder_; }
  std::string path(const std::string& name) const { return folder_ + "/" + name; }

  Outcome run(const std::string& script) const { return start(script).wait(); }
  /// Throws if it fails.
  Outcome must(const std::string& script) const;
  Job start(const std::string& script) const { return {folder_, script}; }

  /// Throws if the file is missing.
  std::string read(const std::string& name) const;
  void write(const std::string& name, std::string_view content) const;
  bool has(const std::string& name) const;
  /// Waits until the shell condition holds. Throws after a minute.
  void await(const std::string& condition) const;

  /// What a command starts with to run without privileges.
  static std::string as_ordinary_user();
  /// The start of a command that runs prof without privileges.
  std::string ordinary_prof() const;

 private:
  std::string folder_;
};

}  // namespace prof::test
