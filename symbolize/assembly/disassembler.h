// Finds the binaries of a stored profile, and lists the instructions of its functions.
#pragma once

#include <map>

#include "core/profile/transform/pattern.h"
#include "core/profile/view/listing.h"
#include "symbolize/binary_names.h"

namespace prof {

class Disassembler {
 public:
  /// The arguments must outlive it.
  Disassembler(const Profile& profile, const NamingOptions& options, Warnings& warnings)
      : profile_(profile), options_(options), warnings_(warnings), debug_files_(options, warnings) {}

  /// Of the functions that match, or have one that does inlined: the `most` with the most of `value` there. `count`
  /// gets how many there are. Throws Error if that is none.
  std::vector<Listing> list(const Pattern& functions, size_t value, size_t most, size_t& count);
  /// The one that holds the location's address, without its cost or origins. Empty, with a warning, if it cannot be
  /// had.
  std::optional<ListedInstruction> instruction_at(const Location& location);

 private:
  struct Code {
    std::unique_ptr<ElfFile> file;  ///< Null if it cannot be had.
    std::string problem;
    std::optional<FunctionFinder> functions;
    std::optional<BinaryNames> names;
  };

  Code& code_of(uint32_t binary);
  std::unique_ptr<ElfFile> find_file(const Binary& binary, std::string& problem);
  static ElfRange range_around(Code& code, uint64_t address);
  static std::vector<ListedInstruction> decode(Code& code, ElfRange range);
  static void name_callee(Code& code, ListedInstruction& instruction);
  void fill_in(Listing& listing, uint32_t binary, const std::vector<uint32_t>& locations, size_t value);

  const Profile& profile_;
  const NamingOptions& options_;
  Warnings& warnings_;
  DebugFiles debug_files_;
  std::map<std::pair<std::string, std::string>, Code> binaries_;  ///< By path and build id.
  std::pair<Code*, ElfAddress> latest_place_;
  std::vector<ListedInstruction> latest_;  ///< The function there.
};

}  // namespace prof
