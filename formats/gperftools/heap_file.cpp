#include "formats/gperftools/heap_file.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"
#include "formats/gperftools/mapping_list.h"

namespace prof {
namespace {

constexpr std::string_view kJemallocStart = "heap_v2/";
constexpr std::string_view kGperftoolsStart = "heap profile:";

class Reader {
 public:
  explicit Reader(std::string_view text) : lines_(text) {}

  Profile read() && {
    const std::string_view header = lines_.next().value_or("");
    const bool is_jemallocs = header.starts_with(kJemallocStart);
    if (const size_t rate = header.find(kJemallocStart); rate != std::string_view::npos) {
      profile_.period = require(parse_integer<int64_t>(header.substr(rate + kJemallocStart.size())));
    } else if (!header.ends_with("heapprofile") && !header.ends_with("growth")) {
      throw Error("it is a kind of heap file that prof does not know: " + lines_.place(),
                  "convert it with `go tool pprof -proto`");
    }
    std::optional<std::string_view> line;
    while ((line = lines_.next()) && !line->starts_with("MAPPED_LIBRARIES:")) {
      if (!is_jemallocs) {
        const std::string_view counts = take_until(*line, '@');
        add_stack(*line);
        set_counts(counts);
      } else if (line->starts_with('@')) {
        add_stack(line->substr(1));
      } else if (line->starts_with("t*:") && !profile_.samples.empty()) {
        set_counts(line->substr(3));
      } else if (!line->starts_with('t') && !line->starts_with("f:")) {  // The same counts by thread, and by block.
        reject();
      }
    }
    if (!line)
      throw Error("it is cut short: its list of mappings is missing", "copy it again, once it has been written");
    read_mapping_list(lines_, profile_);
    choose_values();
    return std::move(profile_);
  }

 private:
  [[noreturn]] void reject() const {
    throw Error(lines_.place() + " is not part of a heap file", "copy the file again");
  }
  template <class T>
  T require(std::optional<T> value) const {
    if (!value) reject();
    return *value;
  }

  void add_stack(std::string_view addresses) {
    std::vector<uint32_t> stack;
    for (std::string_view word; !(word = take_word(addresses)).empty();) {
      const auto [known, is_new] = locations_.try_emplace(require(parse_hex(word)));
      if (is_new) known->second = append(profile_.locations, Location{.address = known->first - 1});
      stack.push_back(known->second);
    }
    profile_.samples.push_back({profile_.stacks.add(stack), {0, 0, 0, 0}});
  }

  /// From "OBJECTS: BYTES [OBJECTS: BYTES]": live, then ever allocated.
  void set_counts(std::string_view text) {
    std::string numbers(text);
    std::ranges::replace_if(
        numbers, [](char c) { return c == ':' || c == '[' || c == ']'; }, ' ');
    std::string_view rest = numbers;
    // Under HEAP_PROFILE_MMAP, a region that is unmapped in pieces is freed more often than it was allocated.
    const auto take_count = [&] {
      return std::max(0.0, static_cast<double>(require(parse_integer<int64_t>(take_word(rest)))));
    };
    for (const size_t first : {0U, 2U}) {
      const double objects = take_count();
      const double bytes = take_count();
      const bool is_sampled = profile_.period > 1 && objects > 0 && bytes > 0;
      const double scale = is_sampled ? -1 / std::expm1(-bytes / objects / static_cast<double>(profile_.period)) : 1;
      sum_ += scale * (objects + bytes);
      if (sum_ > 1e17) throw Error("its counts overflow at " + lines_.place(), "copy the file again");
      profile_.samples.back().values[first] = rounded(scale * objects);
      profile_.samples.back().values[first + 1] = rounded(scale * bytes);
    }
  }

  void choose_values() {
    profile_.value_types = {
        {"inuse_objects", "count"}, {"inuse_space", "bytes"}, {"alloc_objects", "count"}, {"alloc_space", "bytes"}};
    // jemalloc counts what has been freed only on request.
    if (std::ranges::all_of(profile_.samples, [](const Sample& sample) { return sample.values[3] == 0; }))
      profile_.value_types.resize(2);
    for (Sample& sample : profile_.samples) sample.values.resize(profile_.value_types.size());
    profile_.default_value = "inuse_space";
    profile_.period_type = {"space", "bytes"};
    profile_.threads.emplace_back();
  }

  TextLines lines_;
  Profile profile_;
  absl::flat_hash_map<uint64_t, uint32_t> locations_;
  double sum_ = 0;
};

}  // namespace

bool is_heap_file(std::string_view text) {
  const std::string_view first = TextLines(text).next().value_or("");
  return first.starts_with(kJemallocStart) || first.starts_with(kGperftoolsStart);
}

Profile read_heap_file(std::string_view text) { return Reader(text).read(); }

}  // namespace prof
