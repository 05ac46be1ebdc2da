// The rules of all the code that walks have been through, in files or generated, and what can be asked of that code.
#pragma once

#include <map>
#include <memory>

#include "core/unwind/walk.h"

namespace prof {

class FileRules;

/// One thread at a time may use it.
class CodeRules {
 public:
  explicit CodeRules(const Architecture& architecture);
  CodeRules(const CodeRules&) = delete;
  CodeRules& operator=(const CodeRules&) = delete;
  ~CodeRules();

  const Architecture& architecture() const { return rules_.architecture(); }
  RuleSet& rule_set() { return rules_; }
  /// Null if `mapping` is, or has no file for this CPU.
  FileRules* file_rules(const Mapping* mapping);
  AnonymousRules& anonymous_rules(const WalkTarget& target);

  /// As a CodeReader gives it. `window` holds the bytes if they are in no file.
  Bytes code_at(const WalkTarget& target, uint64_t address, AnonymousRules::Window& window);
  bool follows_call(const WalkTarget& target, ProcessAddress address);
  /// Whether `return_address` is the first byte of a signal trampoline or of a fiber's last function.
  bool is_planted(const Mapping* mapping, ProcessAddress return_address);
  /// False if the call that `caller` is in cannot have led to `callee`.
  bool may_have_called(const Frame& caller, const Frame& callee);

  void forget_image(uint32_t image) { anonymous_.erase(image); }
  /// Before the module goes.
  void forget_module(uint32_t id);
  /// Keeps the rules of files for later runs.
  void save();
  /// Drops the large caches that only fill as generated code comes and goes.
  void trim();

 private:
  RuleSet rules_;
  std::vector<std::unique_ptr<FileRules>> files_;  ///< By module id.
  std::map<uint32_t, AnonymousRules> anonymous_;   ///< By process image.
};

}  // namespace prof
