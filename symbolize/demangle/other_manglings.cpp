#include "symbolize/demangle/other_manglings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <memory>
#include <vector>

// libiberty.h would otherwise declare basename() in a way that conflicts with glibc's.
#define HAVE_DECL_BASENAME 1
#include <demangle.h>

#include "core/base/text.h"

namespace prof {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }

std::optional<std::string> take_over(char* text) {
  const std::unique_ptr<char, decltype(&free)> owned(text, free);
  return owned ? std::optional<std::string>(text) : std::nullopt;
}

/// A type may be given as Q and the distance back to it, in base 26. Nested, these double the name at each level, and
/// libiberty's D demangler cannot be stopped. This counts as if each repeated all that lies between.
bool may_grow_without_bound(std::string_view symbol) {
  constexpr uint64_t kMostRepeats = 1 << 14;
  std::vector<uint64_t> repeats_before(symbol.size() + 1);
  for (size_t at = 0; at < symbol.size(); ++at) {
    repeats_before[at + 1] = repeats_before[at];
    if (symbol[at] != 'Q') continue;
    size_t distance = 0;
    size_t digit = at + 1;
    for (; digit < symbol.size() && is_upper(symbol[digit]) && distance <= at; ++digit)
      distance = distance * 26 + static_cast<size_t>(symbol[digit] - 'A');
    if (digit == symbol.size() || !is_lower(symbol[digit])) continue;
    distance = distance * 26 + static_cast<size_t>(symbol[digit] - 'a');
    if (distance > at || is_digit(symbol[at - distance])) continue;  // An identifier holds no more of them.
    // Nor does a type that is not composite.
    const bool is_basic =
        is_lower(symbol[at - distance]) && std::string_view("xy").find(symbol[at - distance]) == std::string_view::npos;
    repeats_before[at + 1] += 1 + (is_basic ? 0 : repeats_before[at] - repeats_before[at - distance]);
    if (repeats_before[at + 1] > kMostRepeats) return true;
  }
  return false;
}

/// From shop.find!(int).find(int) const.test(), shop.find!(int).find.test.
std::string without_d_parameters(std::string_view name) {
  std::string kept;
  int depth = 0;
  bool is_skipping = false;
  for (const char c : name) {
    if (depth == 0 && c == '(') is_skipping = !kept.ends_with('!');
    if (depth == 0 && c == '.') is_skipping = false;
    depth += c == '(' ? 1 : c == ')' && depth > 0 ? -1 : 0;
    if (!is_skipping) kept += c;
  }
  return kept;
}

std::string dotted(std::string_view path) {
  std::string name(path);
  std::ranges::replace(name, '/', '.');
  return name;
}

/// Empty if `types` does not start with one.
std::string take_jvm_type(std::string_view& types) {
  constexpr std::string_view kCodes = "BCDFIJSZV";
  constexpr std::array kNames = {"byte", "char", "double", "float", "int", "long", "short", "boolean", "void"};
  const size_t dimensions = types.find_first_not_of('[');
  if (dimensions == std::string_view::npos) return {};
  const char code = types[dimensions];
  types.remove_prefix(dimensions + 1);
  const size_t basic = kCodes.find(code);
  std::string name = code == 'L' ? dotted(take_until(types, ';')) : basic < kNames.size() ? kNames[basic] : "";
  for (size_t count = 0; count < dimensions && !name.empty(); ++count) name += "[]";
  return name;
}

}  // namespace

std::optional<std::string> demangle_d(const std::string& symbol, bool with_parameters) {
  const bool has_form = symbol == "_Dmain" || (symbol.starts_with("_D") && is_digit(symbol[2]));
  if (!has_form || may_grow_without_bound(symbol)) return std::nullopt;
  const std::optional<std::string> name = take_over(dlang_demangle(symbol.c_str(), DMGL_DLANG));
  return !name || with_parameters ? name : without_d_parameters(*name);
}

// The number at the end stays: it is all that tells a module's anonymous functions apart.
std::optional<std::string> demangle_ocaml(std::string_view symbol) {
  if (symbol.size() < 5 || !symbol.starts_with("caml") || !is_upper(symbol[4])) return std::nullopt;
  std::string name;
  for (std::string_view rest = symbol.substr(4); !rest.empty();) {
    // Modules are set off by two underscores, and from OCaml 5.1 on the function by a dot or a dollar sign.
    const size_t escape = rest.starts_with("$$") ? 2 : rest.starts_with('$') ? 1 : 0;
    const std::optional<uint8_t> code =
        escape > 0 && rest.size() >= escape + 2 ? parse_integer<uint8_t>(rest.substr(escape, 2), 16) : std::nullopt;
    const bool is_operator =
        code && *code > ' ' && *code < 0x7f && (escape == 2 || name.find('.') != std::string::npos);
    name += is_operator ? static_cast<char>(*code) : escape > 0 || rest.starts_with("__") ? '.' : rest.front();
    rest.remove_prefix(is_operator ? escape + 2 : rest.starts_with("__") ? 2 : 1);
  }
  const size_t stem = name.find_last_not_of("0123456789");
  const bool is_numbered = stem + 1 < name.size() && (name[stem] == '_' || name[stem] == '.');
  const bool is_function = is_numbered || name.ends_with(".entry") || name.ends_with(".code_begin");
  return is_function && name.find('.') != std::string::npos ? std::optional(name) : std::nullopt;
}

std::optional<std::string> demangle_jvm(std::string_view symbol, bool with_parameters) {
  const size_t method = symbol.find(';');
  const size_t open = symbol.find('(');
  const size_t close = symbol.rfind(')');
  if (!symbol.starts_with('L') || method >= open || open >= close || close == std::string_view::npos ||
      symbol.find(' ') != std::string_view::npos)
    return std::nullopt;
  std::vector<std::string> parameters;
  for (std::string_view types = symbol.substr(open + 1, close - open - 1); !types.empty();) {
    if (parameters.emplace_back(take_jvm_type(types)).empty()) return std::nullopt;
  }
  std::string_view result = symbol.substr(close + 1);
  if (take_jvm_type(result).empty() || !result.empty()) return std::nullopt;
  const std::string name =
      fmt::format("{}.{}", dotted(symbol.substr(1, method - 1)), symbol.substr(method + 1, open - method - 1));
  return with_parameters ? fmt::format("{}({})", name, fmt::join(parameters, ", ")) : name;
}

std::optional<std::string> demangle_ada(const std::string& symbol) {
  // libiberty allows for one attribute that is longer than its code, and overruns its buffer on several.
  const bool is_controlled = symbol.find("DF") != std::string::npos || symbol.find("DA") != std::string::npos;
  if (std::ranges::count(symbol, 'S') > (is_controlled ? 0 : 1)) return std::nullopt;
  const std::optional<std::string> name = take_over(ada_demangle(symbol.c_str(), DMGL_GNAT));
  return name && !name->starts_with('<') ? name : std::nullopt;
}

}  // namespace prof
