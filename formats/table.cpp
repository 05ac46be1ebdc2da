#include "formats/table.h"

#include <fmt/core.h>

#include <algorithm>

namespace prof {

std::string bytes_text(int64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto size = static_cast<double>(bytes);
  size_t unit = 0;
  for (; std::abs(size) >= 999.5; ++unit) size /= 1024;
  const int decimals = unit == 0 || std::abs(size) >= 99.95 ? 0 : std::abs(size) >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f} {}", size, decimals, kUnits[unit]);
}

std::string amount_text(int64_t amount, const ValueType& type) {
  if (type.unit == "bytes") return bytes_text(amount);
  return type.unit == "nanoseconds" ? fmt::format("{:.3f} s", to_seconds(amount)) : with_separators(amount);
}

std::string fitted(std::string_view text, size_t width) {
  std::vector<size_t> starts;
  for (size_t index = 0; index < text.size(); ++index) {
    if ((text[index] & 0xc0) != 0x80) starts.push_back(index);
  }
  if (starts.size() <= width || width < 8) return std::string(text);
  const size_t head = (width - 3) / 2;
  return fmt::format("{}...{}", text.substr(0, starts[head]), text.substr(starts[starts.size() - (width - 3 - head)]));
}

std::string with_separators(int64_t number) {
  std::string text = std::to_string(number);
  for (size_t end = text.size(); end > (number < 0 ? 4 : 3); end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string percent_text(int64_t part, int64_t whole) {
  const double share = percent(part, whole);
  if (part > 0 && share < 0.05) return "<0.1%";
  return fmt::format("{:.1f}%", part < whole ? std::min(share, 99.9) : share);
}

std::string write_table(const Profile& profile, const View& view, const TableShape& shape) {
  constexpr size_t kWidestModule = 24;
  const size_t value = profile.value_index(view.value);
  const ValueType& type = profile.value_types[value];
  const int64_t total = total_of(profile, value);
  std::vector<FunctionCost> costs = function_costs(profile, value, view.inlines);
  const size_t left_out = costs.size() - std::min(costs.size(), shape.rows);
  costs.resize(costs.size() - left_out);

  const size_t amounts =
      std::max(amount_text(total, type).size(), type.unit == "bytes" ? size_t{8} : std::string_view("total").size());
  size_t modules = std::string_view("module").size();
  for (const FunctionCost& cost : costs) modules = std::clamp(cost.module.size(), modules, kWidestModule);
  std::string table;
  const auto add_row = [&](std::string_view self_share, std::string_view self, std::string_view total_share,
                           std::string_view all, std::string_view module, std::string_view name) {
    const std::string start = fmt::format("{:>6} {:>{}}  {:>6} {:>{}}  {:<{}}  ", self_share, self, amounts,
                                          total_share, all, amounts, fitted(module, modules), modules);
    table += start + fitted(name, std::max<size_t>(shape.width, start.size() + 20) - start.size()) + '\n';
  };
  add_row("self%", "self", "total%", "total", "module", "function");
  for (const FunctionCost& cost : costs) {
    add_row(percent_text(cost.self, total), amount_text(cost.self, type), percent_text(cost.total, total),
            amount_text(cost.total, type), cost.module, cost.name);
  }
  if (left_out > 0) table += fmt::format("({} more; --top 0 shows all)\n", left_out);
  return table;
}

}  // namespace prof
