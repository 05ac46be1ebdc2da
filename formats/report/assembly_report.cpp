#include "formats/report/assembly_report.h"

#include <fmt/format.h>

#include <ranges>

#include "core/base/text.h"
#include "core/profile/view/display_text.h"
#include "formats/report/report_parts.h"
#include "formats/source_file.h"

namespace prof {
namespace {

using CodeOrigin = ListedInstruction::Origin;

std::vector<bool> near_any_cost(std::span<const ListedInstruction> instructions) {
  constexpr size_t kLongestWhole = 150;
  constexpr size_t kContext = 10;
  std::vector<bool> is_shown(instructions.size(), instructions.size() <= kLongestWhole);
  for (size_t index = 0; index < instructions.size(); ++index) {
    if (instructions[index].total == 0) continue;
    for (size_t near = std::max(index, kContext) - kContext; near < std::min(index + kContext / 2, is_shown.size());
         ++near)
      is_shown[near] = true;
  }
  return is_shown;
}

class OriginTexts {
 public:
  OriginTexts(const Profile& profile, const View& view, bool has_source)
      : profile_(profile), view_(view), has_source_(has_source) {}

  /// The call that each inlined function stands for, where that is new, and then the line.
  void add_changes(const std::vector<CodeOrigin>& before, const std::vector<CodeOrigin>& now,
                   std::vector<ListingRow>& rows) {
    auto old = before.rbegin();
    auto next = now.rbegin();
    for (; old != before.rend() && next != now.rend() && *old == *next; ++old) ++next;
    if (next == now.rend() && old != before.rend() && !now.empty()) --next;
    for (; next != now.rend(); ++next) {
      const auto depth = static_cast<size_t>(next - now.rbegin());
      if (next->line == 0 && depth == 0) continue;
      rows.push_back({nullptr, fmt::format("{:{}}{}{}", "", depth, depth == 0 ? "" : "inlined " + next->function + "  ",
                                           line_text(*next))});
    }
  }

 private:
  std::string line_text(const CodeOrigin& origin) {
    if (origin.line == 0) return "";
    const auto [file, is_new] = files_.try_emplace(origin.file);
    if (is_new && has_source_) file->second = read_source(origin.file, view_.source_dirs, profile_.start_time);
    const SourceFile& source = file->second;
    std::string text = fmt::format("{}:{}", base_name(origin.file), origin.line);
    if (origin.line > source.lines.size()) return text;
    return fmt::format("{}  {}{}", text, printable(trimmed(source.lines[origin.line - 1]).substr(0, 400)),
                       is_new && !source.problem.empty() ? "  (" + source.problem + ")" : "");
  }

  const Profile& profile_;
  const View& view_;
  bool has_source_;
  std::map<std::string, SourceFile> files_;
};

Json to_json(const ListedInstruction& instruction, const Measure& measure) {
  Json json{{"address", instruction.address},
            {"size", instruction.size},
            {"text", instruction.text},
            {"is_jump_target", instruction.is_jumped_to},
            {"frames", Json::array()}};
  if (instruction.target != 0) json["target"] = instruction.target;
  if (!instruction.callee.empty()) json["callee"] = instruction.callee;
  for (const CodeOrigin& origin : instruction.origins)
    json["frames"].push_back({{"name", origin.function}, {"file", origin.file}, {"line", origin.line}});
  return measure.json(std::move(json), instruction.self, instruction.total);
}

std::string table_of(const Listing& listing, const Profile& profile, const View& view, const Screen& screen) {
  const Measure measure(profile, view);
  TextTable table({"self%", "self", "total%", "total", "address", "instruction"}, 5);
  for (const auto& [instruction, text] : rows_of(listing, profile, view, true)) {
    if (instruction == nullptr) {
      table.add({{}, {}, {}, {}, {}, {text, Ink::kFaint, false}});
      continue;
    }
    std::vector<TextTable::Cell> cells =
        measure.cells(instruction->self, instruction->total,
                      {{fmt::format("{:x}", instruction->address), Ink::kFaint}, {text, Ink::kPlain, false}});
    if (instruction->total == 0) std::fill_n(cells.begin(), 4, TextTable::Cell{});
    table.add(std::move(cells));
  }
  return table.text(screen);
}

}  // namespace

std::vector<ListingRow> rows_of(const Listing& listing, const Profile& profile, const View& view, bool has_source) {
  const std::vector<bool> is_shown = near_any_cost(listing.instructions);
  OriginTexts origins(profile, view, has_source);
  std::vector<ListingRow> rows;
  std::vector<CodeOrigin> before;
  for (size_t index = 0; index < is_shown.size(); ++index) {
    const ListedInstruction& instruction = listing.instructions[index];
    if (!is_shown[index]) {
      if (index == 0 || is_shown[index - 1]) rows.push_back({nullptr, "..."});
      before.clear();
      continue;
    }
    const ListedInstruction* previous = index > 0 && is_shown[index - 1] ? &listing.instructions[index - 1] : nullptr;
    if (previous != nullptr && previous->address + previous->size != instruction.address) {
      rows.push_back({nullptr, "... (another piece of code by this name)"});
      before.clear();
    }
    origins.add_changes(std::exchange(before, instruction.origins), instruction.origins, rows);
    const bool jumps_within = instruction.target != 0 && instruction.callee.empty();
    const std::string remark = !instruction.callee.empty()                 ? fmt::format("  <{}>", instruction.callee)
                               : !jumps_within                             ? ""
                               : instruction.target <= instruction.address ? "  \u2191"
                                                                           : "  \u2193";
    rows.push_back(
        {&instruction, fmt::format("  {} {}{}", instruction.is_jumped_to ? "\u2192" : " ", instruction.text, remark)});
  }
  return rows;
}

std::string assembly_report(const Profile& profile, const View& view, const ReportShape& shape,
                            std::span<const Listing> listings, size_t count) {
  const Measure measure(profile, view);
  std::string text;
  Json items = Json::array();
  for (const Listing& listing : listings) {
    if (shape.is_json) {
      Json item{{"name", listing.name},
                {"module", base_name(listing.path)},
                {"problem", listing.problem},
                {"instructions", Json::array()}};
      for (const ListedInstruction& instruction : listing.instructions)
        item["instructions"].push_back(to_json(instruction, measure));
      items.push_back(measure.json(std::move(item), listing.self, listing.total));
      continue;
    }
    const std::string heading =
        fmt::format("{} in {}: {} self, {} total", listing.name, base_name(listing.path),
                    percent_text(listing.self, measure.total()), percent_text(listing.total, measure.total()));
    text += (text.empty() ? "" : "\n") + inked(fitted(heading, shape.screen.width), Ink::kBold, shape.screen) + '\n';
    text += listing.instructions.empty() ? listing.problem + '\n' : table_of(listing, profile, view, shape.screen);
  }
  if (count > listings.size())
    text += fmt::format("({} more functions match; --top 0 shows all)\n", count - listings.size());
  return shape.is_json ? measure.document("functions", std::move(items)) : text;
}

}  // namespace prof
