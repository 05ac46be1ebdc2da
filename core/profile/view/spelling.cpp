#include "core/profile/view/spelling.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <vector>

#include "core/base/text.h"

namespace prof {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

/// The length of an operator's name at the start of `text`, whose brackets pair with nothing; else 0.
size_t operator_length(std::string_view text) {
  constexpr std::string_view kWord = "operator";
  if (!text.starts_with(kWord)) return 0;
  for (const std::string_view symbol :
       {"<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "()", "[]", "<", ">"}) {
    if (text.substr(kWord.size()).starts_with(symbol)) return kWord.size() + symbol.size();
  }
  return 0;
}

/// The parts between the separators that are outside all brackets. Empty if those do not pair up.
std::vector<std::string_view> split_outside(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> parts;
  size_t start = 0;
  int depth = 0;
  for (size_t index = 0; index < text.size() && depth >= 0; ++index) {
    const char letter = text[index];
    if (const size_t length = letter == 'o' ? operator_length(text.substr(index)) : 0; length > 0) {
      index += length - 1;
    } else if (letter == '<' || letter == '(' || letter == '[' || letter == '{') {
      ++depth;
    } else if ((letter == '>' && (index == 0 || text[index - 1] != '-')) || letter == ')' || letter == ']' ||
               letter == '}') {
      --depth;
    } else if (depth == 0 && letter == separator.front() && text.substr(index).starts_with(separator)) {
      parts.push_back(text.substr(start, index - start));
      start = index + separator.size();
      index = start - 1;
    }
  }
  parts.push_back(text.substr(start));
  return depth == 0 ? parts : std::vector<std::string_view>{};
}

std::string_view inside(std::string_view bracketed) { return bracketed.substr(1, bracketed.size() - 2); }

/// As GCC's debug information has them, and as the demangler does.
constexpr auto kIntegers =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"long int", "long"},
                                                                  {"long unsigned int", "unsigned long"},
                                                                  {"short int", "short"},
                                                                  {"short unsigned int", "unsigned short"},
                                                                  {"long long int", "long long"},
                                                                  {"long long unsigned int", "unsigned long long"}});

class Speller {
 public:
  /// `level` is how deep in other names this one lies.
  Speller(int depth, int level, int nesting = 0) : depth_(depth), level_(level), nesting_(nesting) {}

  std::string path(std::string_view name) {
    const std::vector<std::string_view> segments =
        level_ < kWholeSpelling ? split_outside(name, "::") : std::vector<std::string_view>{};
    if (segments.empty()) return std::string(name);
    for (const std::string_view segment : segments) add(segment);
    if (level_ > 0 && depth_ != kWholeSpelling && !parts_.empty()) {
      const size_t kept = std::min<size_t>(parts_.back().starts_with('{') ? 2 : 1, parts_.size());
      parts_.erase(parts_.begin(), parts_.end() - static_cast<ptrdiff_t>(kept));
    }
    return fmt::format("{}", fmt::join(parts_, "::"));
  }

 private:
  bool has_detail() const { return level_ < depth_; }

  std::string type(std::string_view text) const {
    text = trimmed(text);
    std::string before;
    for (const std::string_view word : {"&mut ", "&", "*mut ", "*const ", "dyn "}) {
      if (text.starts_with(word)) text.remove_prefix((before = word).size());
    }
    const size_t end = text.find_last_not_of("*& ") + 1;
    const std::string_view after = text.substr(end);
    text = text.substr(0, end);
    if (text.starts_with("const ") || text.ends_with(" const")) {
      before += "const ";
      text = text.starts_with("const ") ? text.substr(6) : text.substr(0, text.size() - 6);
    }
    if (text.starts_with('(') && text.ends_with(')') && level_ < kWholeSpelling)
      return fmt::format("{}({}){}", before, Speller(depth_, level_ + 1).list(inside(text)), after);
    const auto* integer = std::ranges::find(kIntegers, text, [](const auto& each) { return each.first; });
    return before +
           (integer != kIntegers.end() ? std::string(integer->second) : Speller(depth_, level_ + 1).path(text)) +
           std::string(after);
  }

  /// Without the arguments that the standard library's containers have by default.
  std::string list(std::string_view text) const {
    std::vector<std::string> types;
    for (const std::string_view each : split_outside(text, ",")) {
      if (types.empty() ||
          !starts_with_any(trimmed(each), {"std::allocator<", "std::char_traits<", "std::less<", "std::hash<",
                                           "std::equal_to<", "std::default_delete<", "alloc::alloc::Global"}))
        types.push_back(type(each));
    }
    return fmt::format("{}", fmt::join(types, ", "));
  }

  void add_arguments(std::string_view bracketed) {
    if (has_detail() && !parts_.empty()) parts_.back() += '<' + list(inside(bracketed)) + '>';
  }

  /// Rust's `<Type as Trait>`, and its `<impl Trait for Type>` within a module. A type that is no path says little.
  void add_implementation(std::string_view own, std::string_view trait) {
    const bool is_path = own.find("::") != kNowhere && !starts_with_any(own, {"&", "*", "(", "["});
    if (has_detail() && !trait.empty()) {
      parts_.push_back(fmt::format("<{} as {}>", type(own), type(trait)));
    } else if (!parts_.empty() && (is_path || has_detail())) {
      parts_.push_back(type(own));
    } else if (parts_.empty()) {
      constexpr int kMostNesting = 8;
      const std::string_view name = is_path || trait.empty() ? own : trait;
      parts_.push_back(nesting_ < kMostNesting ? Speller(depth_, level_, nesting_ + 1).path(name) : std::string(name));
    }
  }

  bool add_lambda(std::string_view segment) {
    const size_t number = segment.rfind('#');
    if (segment.starts_with("{lambda")) {
      parts_.push_back(fmt::format("{{lambda{}", number == kNowhere ? "#1}" : segment.substr(number)));
    } else if (segment.starts_with("<lambda(")) {
      parts_.push_back(depth_ == kWholeSpelling ? std::string(segment) : "{lambda}");
    } else if (const auto clangs =
                   segment.starts_with("$_") ? parse_integer<int32_t>(segment.substr(2)) : std::nullopt) {
      parts_.push_back(fmt::format("{{lambda#{}}}", int64_t{*clangs} + 1));
    } else if (segment == "{{closure}}") {
      parts_.emplace_back("{closure}");
    } else {
      return false;
    }
    return true;
  }

  void add(std::string_view segment) {
    if (segment == "__cxx11" || segment == "__1" || add_lambda(segment)) return;
    if (segment == "(anonymous namespace)") {
      if (has_detail()) parts_.emplace_back("{anonymous}");
      return;
    }
    if (segment.starts_with('<') && segment.ends_with('>')) {
      const bool is_block = segment.starts_with("<impl ");
      if (!is_block && !parts_.empty()) return add_arguments(segment);
      const std::vector<std::string_view> sides =
          split_outside(inside(segment).substr(is_block ? 5 : 0), is_block ? " for " : " as ");
      if (sides.empty()) return;
      return add_implementation(is_block ? sides.back() : sides.front(), sides.size() < 2 ? ""
                                                                         : is_block       ? sides.front()
                                                                                          : sides.back());
    }
    // The function that a lambda or a local class lies in has its parameters, and perhaps qualifiers.
    const size_t end =
        std::min(segment.find_first_of("<(", std::max<size_t>(operator_length(segment), 1)), segment.size());
    std::string_view base = trimmed(segment.substr(0, end));
    std::string_view arguments = segment.substr(end);
    for (size_t depth = 0, index = 0; arguments.starts_with('<') && index < arguments.size(); ++index) {
      depth += size_t{arguments[index] == '<'} - size_t{arguments[index] == '>' && arguments[index - 1] != '-'};
      if (depth == 0) arguments = arguments.substr(0, index + 1);
    }
    if (base.starts_with("basic_") && starts_with_any(arguments, {"<char,", "<char>"}) && !parts_.empty() &&
        parts_.back() == "std") {
      base.remove_prefix(std::string_view("basic_").size());
      arguments = {};
    }
    const bool is_lambdas_call = base == "operator()" && !parts_.empty() && parts_.back().starts_with("{lambda");
    if (level_ == 0 || !is_lambdas_call) parts_.emplace_back(base);
    if (arguments.starts_with('<') && arguments.ends_with('>')) add_arguments(arguments);
  }

  int depth_;
  int level_;
  int nesting_;  ///< Of a type that is itself named through a trait.
  std::vector<std::string> parts_;
};

}  // namespace

std::string spelled(std::string_view name, int depth) {
  const size_t bracket = name.find('<');
  const bool is_template =
      bracket != kNowhere && bracket > 0 && name.ends_with('>') && name.find_first_of(". ") > bracket;
  if (name.starts_with('[') || (!is_template && name.find("::") == kNowhere)) return std::string(name);
  const size_t end = name.ends_with("@plt") ? name.size() - 4 : name.size();
  const std::string path = Speller(depth, 0).path(name.substr(0, end));
  return path.empty() ? std::string(name) : path + std::string(name.substr(end));
}

}  // namespace prof
