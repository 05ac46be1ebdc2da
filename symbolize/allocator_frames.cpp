#include "symbolize/allocator_frames.h"

#include <algorithm>

#include "jit/runtime.h"

namespace prof {

void drop_allocator_frames(Profile& profile) {
  std::vector<bool> is_allocators;
  for (const Location& location : profile.locations) {
    std::string_view name = profile.functions[location.lines.back().function].name;
    if (name.starts_with("__rustc::")) name.remove_prefix(name.rfind(':') + 1);
    is_allocators.push_back(
        starts_with_any(name, {"operator new", "__rust_alloc", "__rust_realloc", "__rdl_", "__rg_"}));
  }
  for (Sample& sample : profile.samples) {
    const auto caller =
        std::ranges::find_if(sample.locations, [&](uint32_t location) { return !is_allocators[location]; });
    if (caller != sample.locations.end()) sample.locations.erase(sample.locations.begin(), caller);
  }
}

}  // namespace prof
