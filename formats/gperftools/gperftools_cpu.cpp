// A file is words of the program's own size: a header, then for each stack a count, a depth and the addresses, then a
// stack with a count of 0. The list of mappings follows as text.
#include "formats/gperftools/gperftools_cpu.h"

#include <absl/container/flat_hash_map.h>

#include "core/base/byte_reader.h"
#include "core/base/error.h"
#include "formats/gperftools/mapping_list.h"

namespace prof {
namespace {

template <class Word>
bool has_header_of(std::string_view bytes) {
  ByteReader reader(as_bytes(bytes));
  return reader.read<std::array<Word, 3>>() == std::array<Word, 3>{0, 3, 0};
}

}  // namespace

bool is_gperftools_cpu(std::string_view bytes) {
  return has_header_of<uint64_t>(bytes) || has_header_of<uint32_t>(bytes);
}

Profile read_gperftools_cpu(std::string_view bytes) {
  const size_t word_size = has_header_of<uint64_t>(bytes) ? 8 : 4;
  ByteReader reader(as_bytes(bytes), 3 * word_size);
  const auto word = [&] { return word_size == 8 ? reader.u64() : uint64_t{reader.u32()}; };
  const uint64_t microseconds = word();
  word();
  Profile profile{.value_types = {{"samples", "count"}, {"cpu", "nanoseconds"}}, .period_type = {"cpu", "nanoseconds"}};
  profile.threads.emplace_back();
  absl::flat_hash_map<uint64_t, uint32_t> locations;
  for (double total = 0;;) {
    const uint64_t count = word();
    const uint64_t depth = word();
    if (!reader.ok() || depth > reader.remaining() / word_size) {
      throw Error("it is a CPU profile of gperftools that is cut short",
                  "let the program exit or call ProfilerStop(), and copy it again");
    }
    total += (static_cast<double>(count) + 1) * (static_cast<double>(microseconds) + 1) * kMicrosecond;
    if (total > 1e18) throw Error("it is a CPU profile of gperftools whose counts overflow", "copy it again");
    profile.period = static_cast<int64_t>(microseconds) * kMicrosecond;
    std::vector<uint32_t> stack;
    for (uint64_t index = 0, leaf = 0; index < depth; ++index) {
      const uint64_t address = word();
      if (index == 0) leaf = address;
      if (count == 0 || (index == 1 && address == leaf)) continue;  // Some of its unwinders give the leaf again.
      const auto [known, is_new] = locations.try_emplace(index == 0 ? address : address - 1);
      if (is_new) known->second = append(profile.locations, Location{.address = known->first});
      stack.push_back(known->second);
    }
    if (count == 0) break;
    profile.samples.push_back(
        {profile.stacks.add(stack), {static_cast<int64_t>(count), static_cast<int64_t>(count) * profile.period}});
  }
  TextLines lines(bytes.substr(reader.offset()));
  read_mapping_list(lines, profile);
  return profile;
}

}  // namespace prof
