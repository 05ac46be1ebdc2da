#include "jit/runtimes/node/functions.h"

#include <fmt/format.h>

#include "jit/runtimes/runtime.h"

namespace prof::node {
namespace {

constexpr uint64_t kScriptSource = 8;
constexpr uint64_t kScriptName = 16;
constexpr uint64_t kScriptLinesBefore = 24;
constexpr uint64_t kScriptId = 64;

/// Finds where lines start, by ECMAScript's rules.
class LineFinder {
 public:
  template <class Unit>
  void take(Bytes characters) {
    constexpr uint32_t kLineSeparator = 0x2028;  // The separator of paragraphs follows it.
    constexpr size_t kMostLines = 4 << 20;
    const size_t count = characters.size() / sizeof(Unit);
    for (size_t index = 0; index < count; ++index) {
      Unit unit = 0;
      std::memcpy(&unit, &characters[index * sizeof unit], sizeof unit);
      if (unit > '\r' && (unit & ~1U) != kLineSeparator) [[likely]]
        continue;
      const auto next = static_cast<uint32_t>(taken_ + index + 1);
      if (unit == '\n' && after_return_ == next - 1) starts_.pop_back();
      if (unit == '\r') after_return_ = next;
      if (unit == '\n' || unit >= '\r') starts_.push_back(next);
    }
    taken_ += count;
    if (starts_.size() > kMostLines) *this = LineFinder(true);
  }
  explicit LineFinder(bool has_given_up = false) : has_given_up_(has_given_up) {}

  std::vector<uint32_t> starts() && { return has_given_up_ ? std::vector<uint32_t>{} : std::move(starts_); }

 private:
  std::vector<uint32_t> starts_{0};
  size_t taken_ = 0;
  std::optional<uint32_t> after_return_;
  bool has_given_up_;
};

std::vector<uint32_t> line_starts_in(const Objects& objects, Tagged source) {
  constexpr uint32_t kLongestSource = 128 << 20;
  LineFinder finder;
  size_t count = 0;
  const bool is_read = objects.read_string(source, kLongestSource, [&](Bytes characters, size_t width) {
    count += characters.size() / width;
    width == 1 ? finder.take<uint8_t>(characters) : finder.take<uint16_t>(characters);
  });
  return is_read && count < kLongestSource ? std::move(finder).starts() : std::vector<uint32_t>{};
}

/// What a function's ScopeInfo says of it.
struct ScopeFacts {
  Tagged name = 0;
  Tagged inferred_name = 0;
  int32_t start = 0;
};

// After the fixed fields come the names of the variables in the context, their details, the function's name and a
// number. Then a function, but not a script, has the name that the parser has inferred. The start is a fixed field in
// later versions, and comes next in earlier ones.
std::optional<ScopeFacts> read_scope(const Objects& objects, Tagged scope) {
  constexpr uint64_t kLocalCount = 2;
  constexpr uint64_t kStart = 3;
  constexpr uint64_t kMostListedNames = 74;  // More go into one table.
  const auto slot = [&](uint64_t index) { return objects.field(scope, (1 + index) * kWord); };
  const int32_t stated_locals = small_integer(slot(kLocalCount)).value_or(-1);
  if (stated_locals < 0) return std::nullopt;
  const auto locals = static_cast<uint64_t>(stated_locals);
  const uint64_t first = objects.layout().scope_first_local;
  const uint64_t name = first + (locals > kMostListedNames ? 1 : locals) + locals;
  const Tagged inferred = slot(name + 2);
  const uint64_t start = first > kStart ? kStart : name + (is_object(inferred) ? 3 : 2);
  const int32_t position = small_integer(slot(start)).value_or(INT32_MIN);
  if (position == INT32_MIN) return std::nullopt;
  return ScopeFacts{slot(name), objects.is_string(inferred) ? inferred : 0, std::max(position, 0)};
}

}  // namespace

std::pair<uint32_t, uint32_t> Script::line_and_column(uint32_t character) const {
  if (line_starts.empty()) return {};
  const auto next = std::ranges::upper_bound(line_starts, character);
  const int64_t line = next - line_starts.begin() + lines_before;
  return {static_cast<uint32_t>(std::max<int64_t>(line, 0)), character - *std::prev(next) + 1};
}

Tagged Functions::bytecode_in(Tagged data) const {
  constexpr uint64_t kHeldBytecode = 8;
  const Layout::Types& types = objects_.layout().types;
  if (objects_.is(data, types.interpreter_data)) data = objects_.field(data, kHeldBytecode);
  return objects_.is(data, types.bytecode) ? data : 0;
}

Tagged Functions::bytecode_of(Tagged shared) const {
  constexpr uint64_t kSharedData = 8;
  const Layout& layout = objects_.layout();
  if (!objects_.is(shared, layout.types.shared)) return 0;
  const Tagged data = objects_.field(shared, kSharedData);
  return bytecode_in(objects_.is(data, layout.types.code) ? objects_.field(data, layout.code_data) : data);
}

std::shared_ptr<const Script> Functions::script_at(const Key& key) {
  constexpr size_t kFixedCost = 300;
  if (const auto* known = scripts_.find(key)) return *known;
  std::optional<std::string> name = objects_.text_of(objects_.field(key.first, kScriptName));
  const Tagged source = objects_.field(key.first, kScriptSource);
  // The collector may just have moved either.
  if (!name || !objects_.type_of(source)) return nullptr;
  auto script =
      std::make_shared<const Script>(Script{std::move(*name), line_starts_in(objects_, source),
                                            small_integer(objects_.field(key.first, kScriptLinesBefore)).value_or(0)});
  if (objects_.memory().is_gone()) return nullptr;
  return scripts_.get(
      key, [&] { return script; }, kFixedCost + script->line_starts.size());
}

std::optional<ScriptFunction> Functions::read(Tagged shared, const Key& script_key) {
  const Tagged scope = objects_.field(shared, objects_.layout().shared_name);
  if (!objects_.is(scope, objects_.layout().types.scope_info)) return std::nullopt;
  const std::optional<ScopeFacts> facts = read_scope(objects_, scope);
  if (!facts) return std::nullopt;
  std::optional<std::string> name = objects_.text_of(facts->name);
  if (name && name->empty()) name = objects_.text_of(facts->inferred_name);
  std::shared_ptr<const Script> script = name ? script_at(script_key) : nullptr;
  if (!name || !script || objects_.memory().is_gone()) return std::nullopt;

  const auto start = static_cast<uint32_t>(facts->start);
  const auto [line, column] = script->line_and_column(start);
  const uint32_t id =
      names_.function(kRuntime, fmt::format("JS:~{} {}:{}:{}", *name, script->name, line, column), script->name);
  return ScriptFunction{id, static_cast<uint32_t>(script_key.second), start, shared, std::move(script)};
}

std::optional<ScriptFunction> Functions::at(Tagged shared) {
  constexpr uint64_t kDebugInfoScript = 24;
  const Layout& layout = objects_.layout();
  if (!objects_.is(shared, layout.types.shared)) return std::nullopt;
  Tagged script = objects_.field(shared, layout.shared_script);
  if (objects_.is(script, layout.types.debug_info)) script = objects_.field(script, kDebugInfoScript);
  if (!objects_.is(script, layout.types.script)) return std::nullopt;

  const auto number_in_script = objects_.field<uint32_t>(shared, layout.shared_flags + sizeof(uint32_t));
  const std::pair key{Key{shared, number_in_script}, Key{script, objects_.field(script, kScriptId) >> 32}};
  if (const ScriptFunction* known = functions_.find(key)) return *known;
  std::optional<ScriptFunction> function = read(shared, key.second);
  if (function) functions_[key] = *function;
  return function;
}

}  // namespace prof::node
