// The title, the cgroup and the container of each process that has samples.
#pragma once

#include "core/process/process_table.h"
#include "core/record/plan.h"

namespace prof {

/// One thread at a time may use it.
class ProcessLabels {
 public:
  /// `plan` must outlive it.
  explicit ProcessLabels(const Plan& plan) : plan_(plan) {}

  /// For each sample. A young process may yet change them, so it is read again, ever more rarely.
  void note(const Process& process, Nanoseconds time);
  /// A child may be gone before it can be read.
  void inherit(int32_t pid, int32_t parent);
  void give_to(Profile& profile) const;
  void forget_all_but(const std::map<int32_t, Process>& running);

 private:
  struct Known {
    std::string title;
    std::string titled;  ///< The name that it had then. Another program's samples do not get the title.
    std::string cgroup;
    Nanoseconds first_look = 0;
    Nanoseconds next_look = 0;
  };

  const Plan& plan_;
  absl::flat_hash_map<int32_t, Known> known_;
};

}  // namespace prof
