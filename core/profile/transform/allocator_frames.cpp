#include "core/profile/transform/allocator_frames.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/profile/transform/rewrite.h"

namespace prof {

namespace {

bool is_inside_allocator(std::string_view name, std::string_view module) {
  constexpr auto kEntries =
      std::to_array<std::string_view>({"malloc", "calloc", "realloc", "memalign", "posix_memalign", "aligned_alloc",
                                       "valloc", "mallocx", "rallocx", "xallocx"});
  return starts_with_any(module, {"libjemalloc", "libtcmalloc"}) ||
         starts_with_any(name, {"je_", "_rjem_", "tc_", "tcmalloc::"}) || std::ranges::count(kEntries, name) > 0;
}

}  // namespace

void drop_allocator_frames(Profile& profile, bool has_insides) {
  constexpr size_t kDeepestInsides = 12;
  std::vector<bool> is_allocators;
  for (const Location& location : profile.locations) {
    std::string_view name = profile.functions[location.lines.back().function].name;
    if (name.starts_with("__rustc::")) name.remove_prefix(name.rfind(':') + 1);
    is_allocators.push_back(
        starts_with_any(name, {"operator new", "__rust_alloc", "__rust_realloc", "__rdl_", "__rg_"}) ||
        (has_insides && is_inside_allocator(name, base_name(profile.path_of(location)))));
  }
  rewrite_stacks(profile, [&](std::vector<uint32_t>& locations) {
    auto caller = std::ranges::find_if(locations, [&](uint32_t location) { return !is_allocators[location]; });
    // An allocator's static functions have no telling names, but lie under one that has.
    for (size_t depth = 0; has_insides && depth < std::min(locations.size(), kDeepestInsides); ++depth) {
      if (is_allocators[locations[depth]])
        caller = std::max(caller, locations.begin() + static_cast<ptrdiff_t>(depth) + 1);
    }
    if (caller != locations.end()) std::fill(locations.begin(), caller, kNoIndex);
  });
}

}  // namespace prof
