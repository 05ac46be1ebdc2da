#include <fmt/format.h>

#include <algorithm>

#include "core/profile/view/call_tree.h"
#include "core/profile/view/display_text.h"
#include "formats/pictures.h"
#include "formats/summary/summary.h"

namespace prof {
namespace {

using Kind = ShownFrame::Kind;

constexpr double kWidth = 1200;
constexpr double kMargin = 12;
constexpr double kRow = 17;
constexpr double kHeading = 58;
constexpr double kFooter = 34;
constexpr double kLetter = 6.7;  ///< At 11 pixels, in any common monospace font.
constexpr double kNarrowest = 0.3;

std::string escaped(std::string_view text) {
  std::string safe;
  for (size_t index = 0; index < text.size(); ++index) {
    const char c = text[index];
    if (const std::string_view next = text.substr(index, 3); next == "\xef\xbf\xbe" || next == "\xef\xbf\xbf") {
      safe += '?';  // XML forbids these two characters, even as references.
      index += 2;
    } else if (c == '<' || c == '>' || c == '&' || c == '"') {
      safe += c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : "&quot;";
    } else {
      safe += c;
    }
  }
  return safe;
}

using Colour = std::array<int, 3>;

std::string blend(Colour from, Colour to, double part) {
  const auto channel = [&](size_t index) { return static_cast<int>(from[index] + (to[index] - from[index]) * part); };
  return fmt::format("#{:02x}{:02x}{:02x}", channel(0), channel(1), channel(2));
}

/// The shade follows the name, so that a function looks the same in every picture.
std::string colour_of(Kind kind, std::string_view name) {
  constexpr std::array<std::array<Colour, 2>, 6> kShades = {{
      {{{247, 146, 92}, {252, 206, 104}}},
      {{{250, 214, 180}, {253, 233, 190}}},
      {{{112, 204, 148}, {176, 224, 128}}},
      {{{160, 164, 240}, {196, 176, 244}}},
      {{{208, 212, 219}, {208, 212, 219}}},
      {{{176, 194, 214}, {176, 194, 214}}},
  }};
  if (name == kIncompleteLabel || name == kLostLabel) return "#f2a0ae";
  uint32_t hash = 0;
  for (const char c : name) hash = hash * 31 + static_cast<uint8_t>(c);
  const auto& [from, to] = kShades[static_cast<size_t>(kind)];
  return blend(from, to, (hash * 2654435761U >> 24) / 255.0);
}

std::string colour_of(const Change& change, bool is_noise) {
  constexpr Colour kNeutral = {226, 228, 233};
  const double strength =
      is_noise ? 0 : 0.25 + 0.75 * std::min(1.0, std::abs(change.difference()) / std::max(change.before, change.after));
  return blend(kNeutral, change.difference() > 0 ? Colour{240, 104, 88} : Colour{88, 152, 236}, strength);
}

struct Graph {
  std::string title;
  std::string subtitle;
  std::vector<std::pair<std::string, std::string>> legend;  ///< Colours and their meanings.
  std::vector<double> widths;                               ///< By node.
  /// A node's colour, and the figures for its tooltip.
  std::function<std::pair<std::string, std::string>(uint32_t node, const ShownFrame&)> describe;
};

void draw(const CallTree& tree, const FrameTable& table, const Graph& graph, double min_percent, const ByteSink& out) {
  const ShownFrame root{.name = "all", .kind = Kind::kProcess};
  const auto frame_of = [&](uint32_t node) -> const ShownFrame& {
    return node == CallTree::kRoot ? root : table.frames()[tree.nodes()[node].frame];
  };
  const double whole = graph.widths[CallTree::kRoot];
  const double scale = whole > 0 ? (kWidth - 2 * kMargin) / whole : 0;
  const std::vector<uint32_t> order = tree.preorder(
      [&](uint32_t node) {
        return graph.widths[node] * scale >= kNarrowest && 100 * graph.widths[node] >= min_percent * whole;
      },
      [&](uint32_t a, uint32_t b) { return frame_of(a).name < frame_of(b).name; });
  uint32_t deepest = 0;
  for (const uint32_t node : order) deepest = std::max(deepest, tree.nodes()[node].depth);
  const double height = kHeading + (deepest + 1) * kRow + kFooter;
  std::string text =
      fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" font-family="ui-monospace,'DejaVu Sans Mono',Menlo,Consolas,monospace" font-size="11" fill="#1d2129">
<rect width="{0}" height="{1}" rx="6" fill="#fcfcfd"/>
<text x="{2}" y="25" font-size="15" font-weight="bold">{3}</text>
<text x="{2}" y="43" fill="#5b6472">{4}</text>
)",
                  kWidth, height, kMargin, escaped(fitted(graph.title, 125)), escaped(fitted(graph.subtitle, 172)));

  std::vector<double> next_x(deepest + 2, kMargin);  // By depth.
  for (const uint32_t node : order) {
    const uint32_t depth = tree.nodes()[node].depth;
    const double width = graph.widths[node] * scale;
    const double x = next_x[depth + 1] = std::exchange(next_x[depth], next_x[depth] + width);
    const double y = kHeading + depth * kRow;
    const ShownFrame& frame = frame_of(node);
    const auto [colour, figures] = graph.describe(node, frame);
    text +=
        fmt::format(R"(<g><title>{} ({})</title><rect x="{:.1f}" y="{}" width="{:.1f}" height="{}" rx="2" fill="{}"/>)",
                    escaped(frame.name), escaped(figures), x, y, width > 2 ? width - 0.7 : width, kRow - 1, colour);
    if (const double letters = (width - 6) / kLetter; letters >= 4) {
      text += fmt::format(R"(<text x="{:.1f}" y="{}">{}</text>)", x + 3, y + 12,
                          escaped(fitted_name(frame.name, static_cast<size_t>(letters))));
    }
    text += "</g>\n";
  }
  double x = kMargin;
  for (const auto& [colour, meaning] : graph.legend) {
    text += fmt::format(
        R"(<rect x="{:.0f}" y="{}" width="10" height="10" rx="2" fill="{}"/><text x="{:.0f}" y="{}" fill="#5b6472">{}</text>)"
        "\n",
        x, height - 22, colour, x + 15, height - 13, meaning);
    x += 32 + kLetter * static_cast<double>(meaning.size());
  }
  out(text + "</svg>\n");
}

}  // namespace

void write_svg(const Profile& profile, const View& view, const ByteSink& out) {
  const size_t value = profile.value_index(view.value);
  const ValueType& type = profile.value_types[value];
  const FrameTable table(profile, view);
  const CallTree tree(profile, table);
  const std::vector<int64_t> totals =
      tree.totals([&](size_t sample) { return std::max<int64_t>(profile.samples[sample].values[value], 0); });
  Graph graph{title_of(profile),
              fmt::format("{}: {}", type.name, amount_text(totals[CallTree::kRoot], type)),
              {},
              {totals.begin(), totals.end()}};
  if (!profile.facts.event.empty() && !profile.is_excerpt) {
    graph.subtitle = (type.name == "samples" ? "" : graph.subtitle + "; ") + headline(profile, quality_of(profile));
  }
  for (const Kind kind : {Kind::kNative, Kind::kInlined, Kind::kJit, Kind::kKernel}) {
    const auto found = std::ranges::find(table.frames(), kind, &ShownFrame::kind);
    if (found != table.frames().end()) graph.legend.emplace_back(colour_of(kind, "a"), found->kind_name());
  }
  graph.describe = [&](uint32_t node, const ShownFrame& frame) {
    return std::pair(colour_of(frame.kind, frame.name),
                     amount_text(totals[node], type) + ", " + percent_text(totals[node], totals[CallTree::kRoot]));
  };
  draw(tree, table, graph, 0, out);
}

// A frame is as wide as its two sides together, so one that has vanished keeps its place.
void write_svg_comparison(const Comparison& comparison, const View& view, const ByteSink& out) {
  const FrameTable table(comparison.profile, view);
  const CallTree tree(comparison.profile, table);
  const std::vector<Change> changes = tree.totals([&](size_t sample) { return comparison.changes[sample]; });
  Graph graph{comparison.names[0] + " \u2192 " + comparison.names[1],
              comparison.headline(),
              {{colour_of({0, 1}, false), "new"},
               {colour_of({2, 3}, false), "more"},
               {colour_of({}, true), "within noise"},
               {colour_of({3, 2}, false), "less"},
               {colour_of({1, 0}, false), "gone"}},
              tree.totals([&](size_t sample) { return std::abs(comparison.changes[sample].difference()); })};
  graph.describe = [&](uint32_t node, const ShownFrame& /*frame*/) {
    const Change& change = changes[node];
    const std::string_view verdict = comparison.verdict(change);
    return std::pair(
        colour_of(change, comparison.is_noise(change)),
        fmt::format("{} \u2192 {}, {}{}{}", comparison.amount_text(change.before), comparison.amount_text(change.after),
                    comparison.difference_text(change), verdict.empty() ? "" : ", ", verdict));
  };
  draw(tree, table, graph, view.min_percent, out);
}

}  // namespace prof
