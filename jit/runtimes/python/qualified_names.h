// Before 3.11 a code object does not know its class, and a frame does not know its function. So the functions are
// sought from the frame's module.
#pragma once

#include <absl/container/flat_hash_set.h>

#include "jit/runtimes/python/layout.h"
#include "jit/runtimes/python/objects.h"

namespace prof::python {

class QualifiedNames {
 public:
  /// Both must outlive it.
  QualifiedNames(const Layout& layout, Objects& objects) : layout_(layout), objects_(objects) {}

  /// `name` itself if no function in `globals` leads to the code. It looks into a module at most once in `epoch`.
  std::string of(Object code, const std::string& name, Object globals, Nanoseconds epoch);

 private:
  struct Found {
    Object line_table = 0;  ///< In case the address is used again.
    std::string name;
  };
  struct Search {
    Nanoseconds epoch = 0;
    int count = 0;
  };

  void add_code(Object code, const std::string& name, int depth);
  void add_function(Object function, int depth);
  void add(Object object, int depth);

  const Layout& layout_;
  Objects& objects_;
  absl::flat_hash_map<Object, Found> found_;
  absl::flat_hash_map<Object, Search> searches_;  ///< By the module's globals.
  // Of the search that is under way.
  Object globals_ = 0;
  absl::flat_hash_set<Object> seen_;
};

}  // namespace prof::python
