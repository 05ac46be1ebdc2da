// A real binary for any CPU, assembled for one test, to be walked with stacks that are built by hand.
#pragma once

#include <map>

#include "core/unwind/unwinder.h"
#include "tests/support/sandbox.h"

namespace prof::test {

class Assembled {
 public:
  static constexpr uint64_t kTop = 0x7000'0000;

  /// `tools` is the prefix of binutils' names. `callers` comes before the code of each test, and has a _start. Both may
  /// use the macros `function NAME` and `end NAME`.
  Assembled(const Architecture& architecture, std::string tools, std::string_view callers)
      : tools_(std::move(tools)), callers_(callers), unwinder_(architecture) {}

  /// The labels are learnt first, and then stripped with all other symbols unless `keep_symbols`.
  void assemble(const std::string& code, bool keep_symbols = true);
  /// From now on the code counts as generated, and is read as a live process's would be.
  void make_anonymous();

  uint64_t at(const std::string& label) const { return labels_.at(label); }
  const ElfFile& file() const { return *module_.elf; }
  const AddressSpace& space() const { return space_; }

  /// `stack` lies at kTop. Gives the callers' labels that start with "in_", without that, and then how the walk ended.
  std::string walk_from(const Registers& registers, const std::vector<uint64_t>& stack);

  size_t snapshot_limit = SIZE_MAX;
  Walk result;

 private:
  std::string tools_;
  std::string_view callers_;
  Sandbox box_;
  std::map<std::string, uint64_t> labels_;
  Module module_;
  AddressSpace space_;
  Unwinder unwinder_;
};

}  // namespace prof::test
