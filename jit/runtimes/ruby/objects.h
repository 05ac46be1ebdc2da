// The few kinds of CRuby's objects that lead to names and lines. Any of them may have been moved or freed.
#pragma once

#include "jit/reading/remote_memory.h"
#include "jit/runtimes/ruby/layout.h"

namespace prof::ruby {

using Value = uint64_t;
/// A place in a sequence of instructions, in words, and the line from there on, which is 0 past the end.
using Lines = std::vector<std::pair<uint32_t, uint32_t>>;

/// Each function gives nothing for an object of another kind than it expects.
class Objects {
 public:
  /// Both must outlive it.
  Objects(const Layout& layout, RemoteMemory& memory) : layout_(layout), memory_(memory) {}

  bool is_sequence(Value value);
  std::optional<std::string> text(Value string);
  /// `paths` is a string, or an array of the path as it was given and the real one.
  std::optional<std::string> path(Value paths);
  Lines lines(uint64_t body);
  bool is_method_of(Value method, Value sequence);
  /// As "Cart#" or "Cart.". Empty if the method's class has no name that can be found.
  std::string qualifier(Value method, Value self);

 private:
  uint8_t type_of(Value value);
  bool is_memo(Value value, uint8_t kind);
  std::optional<std::string> name_of_class(Value type);
  std::optional<std::string> name_in_variables(Value type);

  const Layout& layout_;
  RemoteMemory& memory_;
  /// Where Object has its name, which is where every class has: the key of a variable in 3.1, and from 3.3 an offset.
  std::optional<uint64_t> name_place_;
};

}  // namespace prof::ruby
