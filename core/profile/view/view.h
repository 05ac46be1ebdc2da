// The choices that shape how a profile is shown, in whichever format.
#pragma once

#include <functional>
#include <string>

namespace prof {

/// Takes an output piece by piece.
using ByteSink = std::function<void(std::string_view)>;

struct View {
  std::string value;  ///< Empty for the profile's default.
  bool inlines = true;
  bool lines = false;
  bool threads = false;
  bool annotate = false;
  double min_percent = 0;
  bool by_name_alone = false;  ///< Frames of one name are one, whatever their module, as between two builds.
};

}  // namespace prof
