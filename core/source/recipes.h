// Which processes have an interpreter whose frames are to be captured with each sample, and how.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <atomic>
#include <functional>
#include <memory>

#include "core/process/recipe.h"
#include "core/source/events.h"

namespace prof {

/// It is the reader's, and so knows of a process a whole batch sooner than the pipeline does.
class Recipes {
 public:
  /// Empty unless the mapping is of an interpreter that can be read.
  using Finder = std::function<std::optional<Recipe>(const Mapping&, bool is_program)>;
  /// Told of each that is found. What it returns is kept until the process and its forks have exited or execed.
  using Publisher = std::function<std::shared_ptr<void>(int32_t pid, const Recipe&)>;

  /// `modules` must outlive it. With an empty `find`, no process has one.
  Recipes(ModuleTable& modules, Finder find) : modules_(modules), find_(std::move(find)) {}

  void publish_with(Publisher publish) { publish_ = std::move(publish); }

  /// It must see all events, in order.
  void note(const Event& event);
  /// Null if the process has none. One that it has not heard of is read from /proc. The result lasts until the next
  /// call.
  const Recipe* of(int32_t pid);
  /// Makes it as if it had not heard of the process.
  void forget(int32_t pid) { processes_.erase(pid); }
  /// Any thread may call this.
  bool has_found_any() const { return has_found_any_; }

 private:
  struct Found {
    Recipe recipe;
    std::shared_ptr<void> publication;
  };
  struct Known {
    std::shared_ptr<const Found> found;
    bool has_program = false;
  };

  void look_at(int32_t pid, const Mapping& mapping, Known& known);

  ModuleTable& modules_;
  Finder find_;
  Publisher publish_;
  absl::flat_hash_map<int32_t, Known> processes_;
  absl::flat_hash_set<uint32_t> plain_programs_;  ///< The ids of those that have none.
  Nanoseconds doubted_ = 0;
  std::atomic<bool> has_found_any_ = false;
};

}  // namespace prof
