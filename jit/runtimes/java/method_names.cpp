#include "jit/runtimes/java/method_names.h"

#include <fmt/format.h>

#include "core/base/text.h"

namespace prof::java {
namespace {

std::string class_name(std::string_view internal) {
  std::string name(internal);
  std::ranges::replace(name, '/', '.');
  if (const size_t hidden = name.rfind("+0x"); hidden != std::string::npos) name[hidden] = '/';
  return name;
}

/// Takes one type off the start of `descriptor`. Empty if there is none.
std::string take_type(std::string_view& descriptor) {
  static constexpr std::string_view kLetters = "BCDFIJSZV";
  static constexpr std::array kPrimitives = {"byte", "char",  "double",  "float", "int",
                                             "long", "short", "boolean", "void"};
  const size_t dimensions = descriptor.find_first_not_of('[');
  if (dimensions == std::string_view::npos) return {};
  const char letter = descriptor[dimensions];
  descriptor.remove_prefix(dimensions + 1);
  const size_t primitive = kLetters.find(letter);
  if (letter != 'L' && primitive == std::string_view::npos) return {};
  std::string type = letter == 'L' ? class_name(take_until(descriptor, ';')) : kPrimitives.at(primitive);
  for (size_t each = 0; each < dimensions; ++each) type += "[]";
  return type;
}

}  // namespace

std::string long_name(std::string_view holder, std::string_view name, std::string_view descriptor) {
  if (holder.empty() || name.empty() || !descriptor.starts_with('(')) return {};
  std::string parameters;
  for (descriptor.remove_prefix(1); !descriptor.starts_with(')');) {
    const std::string type = take_type(descriptor);
    if (type.empty()) return {};
    (parameters += parameters.empty() ? "" : ", ") += type;
  }
  descriptor.remove_prefix(1);
  const std::string result = take_type(descriptor);
  if (result.empty() || !descriptor.empty()) return {};
  return fmt::format("{} {}.{}({})", result, class_name(holder), name, parameters);
}

std::string source_path(std::string_view holder, std::string_view file) {
  if (file.empty() || file.find('/') != std::string_view::npos) return std::string(file);
  return fmt::format("{}{}", holder.substr(0, holder.rfind('/') + 1), file);
}

std::optional<JitName> tidy(std::string_view raw) {
  // A method's own name may have spaces and brackets, as Kotlin's and Groovy's tests do.
  const std::string_view head = raw.substr(0, raw.rfind('('));
  const size_t space = head.find(' ');
  if (!raw.ends_with(')') || space == std::string_view::npos || head.find('.', space) == std::string_view::npos)
    return std::nullopt;
  std::string name(head.substr(space + 1));
  // A hidden class is numbered anew in each run, as in "Cart$$Lambda$14/0x0000000800c03000.run".
  const size_t lambda = name.find("$$Lambda");
  const size_t number = lambda == std::string::npos ? name.find("/0x") : lambda + 8;
  if (const size_t dot = name.rfind('.'); number < dot) name.erase(number, dot - number);
  return JitName{name};
}

}  // namespace prof::java
