// The file formats that prof writes, by name and by extension.
#pragma once

#include <span>

#include "core/profile/transform/comparison.h"
#include "core/profile/view/view.h"

namespace prof {

struct Format {
  std::string_view name;
  std::span<const std::string_view> extensions;
  /// It holds all that is known about each address, whatever the view.
  bool keeps_everything = false;
  void (*write)(const Profile&, const View&, const ByteSink&) = nullptr;
  void (*write_comparison)(const Comparison&, const View&, const ByteSink&) = nullptr;  ///< May be null.
};

std::span<const Format> formats();

// For messages.
std::string format_names(bool for_comparisons = false);
std::string format_extensions(bool for_comparisons = false);

// Each gives null if there is no such format.
const Format* format_named(std::string_view name);
const Format* format_of_path(std::string_view path);

}  // namespace prof
