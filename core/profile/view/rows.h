// The rows of a table of costs, and which of them each sample counts for.
#pragma once

#include <utility>

#include "core/profile/profile.h"

namespace prof {

enum class Grouping : uint8_t { kFunction, kLine, kModule, kThread, kProcess, kAddress, kLabel };
/// Of those that a live view goes through.
constexpr std::array<std::string_view, 5> kGroupingNames = {"function", "line", "module", "thread", "process"};

/// It points into the profile.
class Rows {
 public:
  struct Choice {
    Grouping grouping = Grouping::kFunction;
    bool inlines = true;             ///< Otherwise inlined code counts for the function that holds it.
    bool by_name_alone = false;      ///< Modules and ids do not tell rows apart, since they differ between runs.
    bool has_kernels_names = false;  ///< As in View.
    std::string_view label;          ///< The key, for Grouping::kLabel.
  };
  struct Row {
    std::string name;
    std::string_view module;
    const Line* line = nullptr;          ///< The first that counted for it, if it is a function or a line.
    const Location* location = nullptr;  ///< Likewise, if it is an address.
  };
  template <class Amount>
  struct Sum {
    Amount self{};
    Amount total{};  ///< Each sample counts once, however often the row recurs in it.
  };

  Rows(const Profile& profile, Choice choice);

  const std::vector<Row>& all() const { return rows_; }

  /// By row. `weight_of` takes a sample's index.
  template <class WeightOf>
  auto sum(WeightOf weight_of) const {
    std::vector<Sum<decltype(weight_of(size_t{0}))>> sums(rows_.size());
    std::vector<size_t> counted_for(rows_.size(), SIZE_MAX);
    for (size_t index = 0; index < profile_.samples.size(); ++index) {
      const auto weight = weight_of(index);
      const uint32_t stack = profile_.samples[index].stack;
      if (!row_of_sample_.empty()) {
        sums[row_of_sample_[index]].total = sums[row_of_sample_[index]].self += weight;
      } else if (stack != StackTable::kEmpty) {
        sums[row_list_[first_row_[profile_.stacks[stack].frame]]].self += weight;
        for (const uint32_t location : profile_.stacks.frames(stack)) {
          for (size_t i = first_row_[location]; i < first_row_[location + 1]; ++i) {
            if (std::exchange(counted_for[row_list_[i]], index) != index) sums[row_list_[i]].total += weight;
          }
        }
      }
    }
    return sums;
  }

 private:
  void group_code(Choice choice);
  void group_addresses(Choice choice);
  void group_tasks(Choice choice);
  void group_labels(std::string_view key);

  const Profile& profile_;
  std::vector<Row> rows_;
  /// The rows of location i, innermost first, are row_list_[first_row_[i], first_row_[i + 1]).
  std::vector<uint32_t> row_list_;
  std::vector<uint32_t> first_row_;
  std::vector<uint32_t> row_of_sample_;  ///< In their place, for threads, processes and labels.
};

}  // namespace prof
