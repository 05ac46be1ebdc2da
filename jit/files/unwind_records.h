// The .eh_frame data that a jitdump carries for generated code.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>

#include "core/base/byte_reader.h"
#include "core/unwind/rules/rule_set.h"
#include "jit/code_map.h"

namespace prof {

class UnwindRecords {
 public:
  /// Every load must be added, with or without data, so that code that replaces other code does not get its rules.
  /// `eh_frame` is as it would lie at the end of the code, rounded up to 8.
  void add(ProcessRange code, Nanoseconds since, std::string_view eh_frame);
  void move(ProcessAddress from, ProcessRange to, Nanoseconds since);

  /// Drops those of code that `map` no longer has.
  void keep_only(const CodeMap& map);

  const Rule* rule_at(ProcessAddress address, Nanoseconds time, RuleSet& rules);

 private:
  struct Record {
    uint64_t size = 0;
    std::string eh_frame;
    absl::flat_hash_map<uint64_t, const Rule*> rules;  ///< By offset.
  };

  /// By start and time.
  std::map<std::pair<ProcessAddress, Nanoseconds>, Record> records_;
};

}  // namespace prof
