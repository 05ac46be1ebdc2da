#include "formats/heap_file.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/base/error.h"
#include "core/base/text.h"
#include "formats/text_lines.h"

namespace prof {
namespace {

constexpr std::string_view kJemallocStart = "heap_v2/";
constexpr std::string_view kGperftoolsStart = "heap profile:";

std::optional<uint64_t> parse_hex(std::string_view word) {
  return parse_integer<uint64_t>(word.substr(word.starts_with("0x") ? 2 : 0), 16);
}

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
    bool has_mappings = false;
    while (std::optional<std::string_view> line = lines_.next()) {
      if (has_mappings) {
        add_mapping(*line);
      } else if (line->starts_with("MAPPED_LIBRARIES:")) {
        has_mappings = true;
      } else if (!is_jemallocs) {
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
    if (!has_mappings)
      throw Error("it is cut short: its list of mappings is missing", "copy it again, once it has been written");
    add_locations();
    if (std::ranges::count(profile_.locations, kNoIndex, &Location::binary) > std::ssize(profile_.locations) / 2) {
      profile_.facts.warnings.emplace_back(
          "most of its addresses are in none of its mappings; if it is cut short, copy it again");
    }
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
    Sample& sample = profile_.samples.emplace_back(Sample{.values = {0, 0, 0, 0}});
    for (std::string_view word; !(word = take_word(addresses)).empty();) {
      const auto [known, is_new] = locations_.try_emplace(require(parse_hex(word)));
      if (is_new) known->second = append(profile_.locations, Location{.address = known->first - 1});
      sample.locations.push_back(known->second);
    }
  }

  /// From "OBJECTS: BYTES [OBJECTS: BYTES]": live, then ever allocated.
  void set_counts(std::string_view text) {
    std::string numbers(text);
    std::ranges::replace_if(
        numbers, [](char c) { return c == ':' || c == '[' || c == ']'; }, ' ');
    std::string_view rest = numbers;
    for (const size_t first : {0U, 2U}) {
      const auto objects = static_cast<double>(require(parse_integer<uint64_t>(take_word(rest))));
      const auto bytes = static_cast<double>(require(parse_integer<uint64_t>(take_word(rest))));
      const bool is_sampled = profile_.period > 1 && objects > 0 && bytes > 0;
      const double scale = is_sampled ? -1 / std::expm1(-bytes / objects / static_cast<double>(profile_.period)) : 1;
      sum_ += scale * (objects + bytes);
      if (sum_ > 1e17) throw Error("its counts overflow at " + lines_.place(), "copy the file again");
      profile_.samples.back().values[first] = rounded(scale * objects);
      profile_.samples.back().values[first + 1] = rounded(scale * bytes);
    }
  }

  void add_mapping(std::string_view line) {
    const std::optional<uint64_t> start = parse_hex(take_until(line, '-'));
    const std::optional<uint64_t> end = parse_hex(take_word(line));
    const bool is_code = take_word(line).find('x') != std::string_view::npos;
    const std::optional<uint64_t> offset = parse_hex(take_word(line));
    take_word(line);  // The device and the inode.
    take_word(line);
    if (!start || !end || !offset || !is_code || trimmed(line).empty()) return;
    binaries_by_end_[*end] =
        append(profile_.binaries, Binary{printable(trimmed(line).substr(0, 4096)), "", *start, *end, *offset});
  }

  void add_locations() {
    for (Location& location : profile_.locations) {
      std::string name(kUnknownMappingLabel);
      const auto found = binaries_by_end_.upper_bound(location.address);
      if (found != binaries_by_end_.end() && profile_.binaries[found->second].start <= location.address) {
        const Binary& binary = profile_.binaries[location.binary = found->second];
        name =
            fmt::format("{:.255}+{:#x}", base_name(binary.path), location.address - binary.start + binary.file_offset);
      }
      location.lines = {{append(profile_.functions, Function{.name = std::move(name)})}};
    }
  }

  void choose_values() {
    profile_.value_types = {
        {"inuse_objects", "count"}, {"inuse_space", "bytes"}, {"alloc_objects", "count"}, {"alloc_space", "bytes"}};
    // jemalloc counts what has been freed only on request.
    if (std::ranges::all_of(profile_.samples, [](const Sample& sample) { return sample.values[2] == 0; }))
      profile_.value_types.resize(2);
    for (Sample& sample : profile_.samples) sample.values.resize(profile_.value_types.size());
    profile_.default_value = "inuse_space";
    profile_.period_type = {"space", "bytes"};
    profile_.threads.emplace_back();
    profile_.needs_names = true;
  }

  TextLines lines_;
  Profile profile_;
  absl::flat_hash_map<uint64_t, uint32_t> locations_;
  std::map<uint64_t, uint32_t> binaries_by_end_;
  double sum_ = 0;
};

}  // namespace

bool is_heap_file(std::string_view text) {
  const std::string_view first = TextLines(text).next().value_or("");
  return first.starts_with(kJemallocStart) || first.starts_with(kGperftoolsStart);
}

Profile read_heap_file(std::string_view text) { return Reader(text).read(); }

}  // namespace prof
