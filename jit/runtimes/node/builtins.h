// The code that V8 is built with: its interpreter, its stubs and much of its library.
#pragma once

#include "core/unwind/stack_memory.h"
#include "jit/runtimes/node/objects.h"

namespace prof::node {

/// A stripped file has no symbols for them, and an isolate may run them from a copy of its own. So they are found by
/// the table of entry points that each isolate has.
class Builtins {
 public:
  enum class Role : uint8_t {
    kOther,
    kInterpreter,  ///< Its frame is that of an interpreted function.
    kPrologue,     ///< It makes the frame of the baseline code that has called it.
    kHandler,      ///< It carries out one bytecode.
  };
  struct Builtin {
    uint64_t offset = 0;
    std::string_view name;  ///< As in "LoadIC".
    Role role = Role::kOther;
    uint32_t frame = 0;  ///< For its reader to keep an id in ManagedFrames.
  };
  struct Source {
    /// Those of the first `count` in V8's own order, which must outlive the table; or none.
    std::function<std::vector<std::string_view>(size_t count)> names;
    /// Where the file itself has the code of which there may be a copy at the address.
    std::function<ProcessAddress(ProcessAddress)> original_of;
    bool has_symbols = false;
  };

  Builtins(RemoteMemory& memory, Source source) : memory_(memory), source_(std::move(source)) {}

  /// Whether the file names those that are run from it.
  bool have_symbols() const { return source_.has_symbols; }
  bool is_empty() const { return copies_.empty(); }
  /// Null if it is in none that is known.
  Builtin* at(ProcessAddress address);
  Role role_at(ProcessAddress address) {
    const Builtin* builtin = at(address);
    return builtin == nullptr ? Role::kOther : builtin->role;
  }
  /// Adds those of the isolate that a thread works for, if that is `likely` or is named on its stack.
  void seek(uint64_t likely, const StackMemory& stack);
  /// Drops the copies of isolates that have ended.
  void check_copies();

 private:
  struct Copy {
    ProcessRange range;
    uint64_t isolate = 0;
  };

  bool is_isolate(uint64_t address);
  bool add_isolate(uint64_t isolate);
  void make_table(std::span<const uint64_t> entries, uint64_t lowest);

  RemoteMemory& memory_;
  Source source_;
  std::vector<Builtin> table_;  ///< By offset.
  std::vector<Copy> copies_;    ///< The first is the original.
  Nanoseconds refused_ = 0;     ///< The last epoch in which an isolate had no table.
};

}  // namespace prof::node
