#include "jit/runtimes/python/qualified_names.h"

namespace prof::python {
namespace {

constexpr int kDeepestSearch = 8;
constexpr size_t kMostSought = 1 << 15;

/// As opposed to that of a module or of a class's body.
bool is_functions_code(Objects& objects, Object code) { return (objects.field(code, 36) & 1) != 0; }

}  // namespace

void QualifiedNames::add_code(Object code, const std::string& name, int depth) {
  constexpr int32_t kConstants = 56;
  if (depth > kDeepestSearch || seen_.size() > kMostSought || !seen_.insert(code).second) return;
  found_[code] = {objects_.field(code, layout_.code.line_table), name};
  const bool has_locals = is_functions_code(objects_, code) && (!name.ends_with('>') || name.ends_with("<lambda>"));
  for (const Object inner : objects_.elements(objects_.field(code, kConstants))) {
    if (!objects_.is_a(inner, "code")) continue;
    if (const std::optional<std::string> own = objects_.text(objects_.field(inner, layout_.code.name)))
      add_code(inner, name + (has_locals ? ".<locals>." : ".") + *own, depth + 1);
  }
}

// A decorator's wrapper takes the name of what it wraps, and keeps that in its closure.
void QualifiedNames::add_function(Object function, int depth) {
  const bool is_nine = layout_.minor == 9;
  const Object code = objects_.field(function, is_nine ? 16 : 48);
  if (objects_.field(function, is_nine ? 24 : 16) == globals_) {
    const std::string own = objects_.text(objects_.field(code, layout_.code.name)).value_or("");
    const std::string name = objects_.text(objects_.field(function, is_nine ? 104 : 40)).value_or("");
    if (name == own || name.ends_with('.' + own)) add_code(code, name, depth);
  }
  for (const Object cell : objects_.elements(objects_.field(function, is_nine ? 48 : 72)))
    add(objects_.field(cell, 16), depth + 1);
}

void QualifiedNames::add(Object object, int depth) {
  constexpr int32_t kClassesDictionary = 264;
  if (depth > kDeepestSearch || seen_.size() > kMostSought || !seen_.insert(object).second) return;
  if (objects_.is_a(object, "function")) return add_function(object, depth);
  if (objects_.is_class(object)) {
    return objects_.for_each_item(objects_.field(object, kClassesDictionary),
                                  [&](Object /*key*/, Object value) { add(value, depth + 1); });
  }
  // A property, a static method and the like have their functions in their first fields.
  for (const int32_t offset : {16, 24, 32}) {
    if (const Object held = objects_.field(object, offset); objects_.is_a(held, "function")) add(held, depth + 1);
  }
  if (const Object held = objects_.attribute(object, "func"); objects_.is_a(held, "function")) add(held, depth + 1);
}

std::string QualifiedNames::of(Object code, const std::string& name, Object globals, Nanoseconds epoch) {
  constexpr int kMostSearches = 4;  // Of one module, which is not complete until it has been imported.
  constexpr size_t kMostKept = 1 << 18;
  const auto is_found = [&] {
    const auto found = found_.find(code);
    return found != found_.end() && found->second.line_table == objects_.field(code, layout_.code.line_table) &&
           found->second.name.ends_with(name);
  };
  if (is_found()) return found_[code].name;
  if (found_.size() + searches_.size() > kMostKept) {
    found_.clear();
    searches_.clear();
  }
  Search& search = searches_[globals];
  if (!is_functions_code(objects_, code) || search.epoch == epoch ||
      (search.count >= kMostSearches && epoch - search.epoch < kSecond))
    return name;
  search = {epoch, search.count + 1};
  globals_ = globals;
  seen_.clear();
  objects_.for_each_item(globals, [&](Object /*key*/, Object value) { add(value, 0); });
  return is_found() ? found_[code].name : name;
}

}  // namespace prof::python
