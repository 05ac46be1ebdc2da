// What is looked up in the file that holds an interpreter, which may be stripped.
#pragma once

#include <map>

#include "core/binary/symbol_table.h"
#include "core/process/address_space.h"

namespace prof {

/// Those of the functions and variables in `names` that the file defines.
std::map<std::string_view, ElfRange> find_symbols(const ElfFile& file, std::initializer_list<std::string_view> names);

/// Whether a program exports `name`, at little cost.
bool exports(const ElfFile& program, std::string_view name);

/// A function's code in a process, with the part that the compiler has moved away as cold.
class WholeFunction {
 public:
  WholeFunction() = default;
  WholeFunction(const Mapping& mapping, ElfRange hot);
  /// The function that has `address`; an empty one if the file does not tell.
  static WholeFunction around(const Mapping& mapping, ProcessAddress address);

  bool is_empty() const { return hot_.end == hot_.start; }
  bool contains(ProcessAddress address) const { return hot_.contains(address) || cold_.contains(address); }
  ProcessAddress start() const { return hot_.start; }

 private:
  ProcessRange hot_;
  ProcessRange cold_;
};

}  // namespace prof
