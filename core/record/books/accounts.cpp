#include "core/record/books/accounts.h"

#include <algorithm>
#include <utility>

namespace prof {

void Accounts::add_root(int32_t pid, std::string name) {
  roots_[pid].name = std::move(name);
  root_pids_[pid] = pid;
}

void Accounts::rename(int32_t pid, const std::string& name) {
  if (const auto root = roots_.find(pid); root != roots_.end()) root->second.name = name;
}

void Accounts::on_fork(int32_t pid, int32_t parent) {
  if (const auto root = root_pids_.find(parent); root != root_pids_.end()) root_pids_[pid] = root->second;
}

Accounts::Root& Accounts::root_of(int32_t pid) {
  if (const auto known = root_pids_.find(pid); known != root_pids_.end()) return roots_[known->second];
  return roots_.empty() || roots_.contains(pid) ? roots_[pid] : roots_.begin()->second;
}

Accounts::Balance Accounts::settle(const std::map<int32_t, int64_t>& totals, int64_t period) {
  Balance balance;
  for (const auto& [pid, total] : totals) {
    Root& root = roots_[pid];
    const int64_t counted = total - std::exchange(root.settled, total);
    const int64_t missing = total - root.sampled;
    balance.counted += counted;
    // A thread that is part of the way to its next sample makes up for that later, so a surplus is carried forward.
    if (period <= 0 || missing < period || missing <= counted / 100) continue;
    root.sampled = total;
    const int64_t lost = std::clamp<int64_t>(doubt_, 0, missing);
    doubt_ -= lost;
    balance.gaps.push_back({pid, root.name, missing, lost});
  }
  doubt_ = 0;
  return balance;
}

}  // namespace prof
