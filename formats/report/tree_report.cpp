// The call tree, from the top or from chosen functions up.
#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/profile/view/call_tree.h"
#include "core/profile/view/statistics.h"
#include "formats/report/report_parts.h"

namespace prof {
namespace {

CallTree callers_tree(const Profile& profile, const FrameTable& table, const Pattern& pattern) {
  std::vector<bool> matches;
  for (const ShownFrame& frame : table.frames())
    matches.push_back(frame.kind != ShownFrame::Kind::kProcess && pattern.is_found_in(frame.name));
  CallTree tree(profile, table, [&](std::vector<uint32_t>& stack) {
    // From its outermost call, so that a recursion does not hide who started it.
    const auto found = std::ranges::find_if(stack, [&](uint32_t frame) { return matches[frame]; });
    if (found == stack.end()) return false;
    stack.erase(std::next(found), stack.end());
    std::ranges::reverse(stack);
    return true;
  });
  if (tree.nodes().size() == 1)
    throw Error(fmt::format("no function matches '{}'", pattern.text()), "`prof report --top 0` lists them");
  return tree;
}

/// What stands before each name. Only a fork is indented, so that a long chain of calls still fits.
std::vector<std::string> branches_of(const CallTree& tree, const std::vector<uint32_t>& order) {
  constexpr size_t kDeepest = 1000;
  absl::flat_hash_map<uint32_t, std::pair<uint32_t, uint32_t>> children;  // Their count, and the last.
  for (const uint32_t node : std::span(order).subspan(1)) {
    auto& [count, last] = children[tree.nodes()[node].parent];
    ++count;
    last = node;
  }
  std::vector<std::string> branches{""};
  std::vector<std::string> margins{""};  // By depth.
  for (const uint32_t node : std::span(order).subspan(1)) {
    const CallTree::Node& place = tree.nodes()[node];
    const auto [count, last] = children[place.parent];
    margins.resize(place.depth);
    const std::string margin = margins.back();
    const bool forks = count > 1 && margin.size() < kDeepest;
    branches.push_back(margin + (!forks ? "" : node == last ? "\u2514\u2500 " : "\u251c\u2500 "));
    margins.push_back(margin + (!forks ? "" : node == last ? "   " : "\u2502  "));
  }
  return branches;
}

}  // namespace

std::string tree_report(const Profile& profile, const View& view, const ReportShape& shape, const Pattern* callers_of) {
  const Measure measure(profile, view);
  const FrameTable frames(profile, view);
  const CallTree tree = callers_of != nullptr ? callers_tree(profile, frames, *callers_of) : CallTree(profile, frames);
  const std::vector<int64_t> totals = tree.totals(measure);
  const std::vector<int64_t> selves = tree.selves(measure);
  const auto frame_of = [&](uint32_t node) -> const ShownFrame& { return frames.frames()[tree.nodes()[node].frame]; };
  // The least share is of the tree's own root, so that a small function still shows its callers.
  const double least = view.min_percent * std::abs(percent(totals[CallTree::kRoot], measure.total())) / 100;
  const std::vector<uint32_t> order =
      tree.preorder([&](uint32_t node) { return measure.reaches(totals[node], least); },
                    [&](uint32_t a, uint32_t b) {
                      return std::tie(totals[b], frame_of(a).name) < std::tie(totals[a], frame_of(b).name);
                    });

  nlohmann::ordered_json items = nlohmann::ordered_json::array();
  const bool has_self = callers_of == nullptr;
  TextTable table(has_self ? std::vector<std::string>{"total%", "total", "self%", "self", "function"}
                           : std::vector<std::string>{"total%", "total", "function, then its callers"},
                  has_self ? 4 : 2);
  const std::vector<std::string> branches = branches_of(tree, order);
  for (size_t row = 1; row < order.size(); ++row) {
    const uint32_t node = order[row];
    const ShownFrame& frame = frame_of(node);
    if (shape.is_json) {
      items.push_back(measure.json({{"depth", tree.nodes()[node].depth - 1},
                                    {"name", frame.name},
                                    {"module", frame.module},
                                    {"kind", frame.kind_name()}},
                                   has_self ? selves[node] : 0, totals[node]));
      continue;
    }
    std::vector<TextTable::Cell> cells =
        measure.cells(totals[node], selves[node],
                      {{branches[row] + frame.name, tree.nodes()[node].depth == 1 ? Ink::kBold : Ink::kPlain}});
    if (!has_self) cells.erase(cells.begin() + 2, cells.begin() + 4);
    table.add(std::move(cells));
  }
  if (shape.is_json) return measure.document("nodes", std::move(items));
  const bool is_pruned = std::ranges::count_if(totals, [](int64_t total) { return total != 0; }) > std::ssize(order);
  return table.text(shape.screen) +
         (is_pruned ? fmt::format("(branches under {}% are left out; see --min-percent)\n", view.min_percent) : "");
}

}  // namespace prof
