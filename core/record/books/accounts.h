// Compares the weight of the samples with the kernel's own count, for each process that a recording was asked for.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace prof {

/// A root's account takes in all its descendants. One thread at a time may use it.
class Accounts {
 public:
  void add_root(int32_t pid, std::string name);
  /// Does nothing unless `pid` is a root.
  void rename(int32_t pid, const std::string& name);
  void on_fork(int32_t pid, int32_t parent);
  void on_exit(int32_t pid) { root_pids_.erase(pid); }

  void add_sampled(int32_t pid, int64_t weight) {
    root_of(pid).sampled += weight;
    sampled_ += weight;
  }
  /// Under all roots, since the start.
  int64_t sampled() const { return sampled_; }
  /// Up to `weight` more of what is in no sample has been lost; less if it is negative.
  void add_doubt(int64_t weight) { doubt_ += weight; }
  const std::string& name_of_root(int32_t pid) { return root_of(pid).name; }

  /// Events that the kernel counted, and that are in no sample.
  struct Gap {
    int32_t pid = 0;
    std::string name;
    int64_t weight = 0;
    int64_t lost = 0;  ///< The part of it that may have fallen to a full ring.
  };
  struct Balance {
    int64_t counted = 0;
    std::vector<Gap> gaps;  ///< Those of over 1%, and of at least a sample. Others are carried forward.
  };
  /// For the time since the last call. `totals` are by root, and since the start.
  Balance settle(const std::map<int32_t, int64_t>& totals, int64_t period);
  /// Nothing is carried forward from the last balance.
  void write_off() {
    for (auto& [pid, root] : roots_) root.sampled = root.settled;
  }

 private:
  struct Root {
    std::string name;
    int64_t sampled = 0;  ///< Or otherwise accounted for.
    int64_t settled = 0;  ///< The kernel's count at the last balance.
  };

  Root& root_of(int32_t pid);

  std::map<int32_t, Root> roots_;
  std::map<int32_t, int32_t> root_pids_;  ///< Of the live processes.
  int64_t sampled_ = 0;
  int64_t doubt_ = 0;
};

}  // namespace prof
