// JavaScript functions and their scripts: names, files and lines.
#pragma once

#include <memory>

#include "core/base/bounded_cache.h"
#include "jit/reading/managed_frames.h"
#include "jit/runtimes/node/objects.h"

namespace prof::node {

struct Script {
  std::string name;
  std::vector<uint32_t> line_starts;  ///< Empty if its source cannot be read.
  int32_t lines_before = 0;           ///< As its embedder has stated.

  /// Both count from 1, and are 0 if they are not known.
  std::pair<uint32_t, uint32_t> line_and_column(uint32_t character) const;
};

struct ScriptFunction {
  uint32_t id = 0;         ///< In ManagedFrames, where those of the same name and place are one.
  uint32_t script_id = 0;  ///< No other script in its heap has had it.
  uint32_t start = 0;
  Tagged shared = 0;  ///< Where its SharedFunctionInfo was when it was read.
  std::shared_ptr<const Script> script;

  bool is_same(const ScriptFunction& other) const {
    return id == other.id && script_id == other.script_id && start == other.start;
  }
  /// At its start if `character` is empty.
  ManagedFrames::Place place_at(std::optional<uint32_t> character) const {
    return {id, script->line_and_column(character.value_or(start)).first};
  }
};

/// Every answer is of the heap as it is now; what is kept only saves reading it all again.
class Functions {
 public:
  /// Both must outlive it.
  Functions(const Objects& objects, ManagedFrames& names) : objects_(objects), names_(names) {}

  /// Empty unless `shared` is the SharedFunctionInfo of a function that has been compiled from a script.
  std::optional<ScriptFunction> at(Tagged shared);
  /// The bytecode that it runs; 0 if there is none.
  Tagged bytecode_of(Tagged shared) const;
  /// `data` is the bytecode itself, or what holds that in its stead.
  Tagged bytecode_in(Tagged data) const;
  /// The closure is not checked: the copy that the collector leaves behind has lost only its map.
  Tagged shared_of(Tagged closure) const { return objects_.field(closure, objects_.layout().closure_shared); }

 private:
  /// An object's address, and the numbers that tell it from others that have lain there.
  using Key = std::pair<Tagged, uint64_t>;

  std::shared_ptr<const Script> script_at(const Key& key);
  std::optional<ScriptFunction> read(Tagged shared, const Key& script_key);

  const Objects& objects_;
  ManagedFrames& names_;
  BoundedCache<Key, std::shared_ptr<const Script>> scripts_{8 << 20};  ///< By the line.
  BoundedCache<std::pair<Key, Key>, ScriptFunction> functions_{200'000};
};

}  // namespace prof::node
