// The choices that shape how a profile is shown, in whichever format.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace prof {

/// Takes an output piece by piece.
using ByteSink = std::function<void(std::string_view)>;

enum class Names : uint8_t {
  kUsual,  ///< Short for people, and as the compiler has them for programs.
  kShort,
  kFull,
};

struct Listing;

struct View {
  std::string value;  ///< Empty for the profile's default.
  bool inlines = true;
  bool lines = false;
  bool threads = false;
  bool has_kernels_names = false;  ///< For threads, as programs that read the output expect.
  bool annotate = false;
  double min_percent = 0;
  bool by_name_alone = false;  ///< Frames of one name are one, whatever their module, as between two builds.
  bool by_site = false;        ///< Frames of one name are told apart by their files and lines.
  bool embeds_source = false;  ///< In a page.
  std::vector<std::string> source_dirs;
  Names names = Names::kUsual;
  std::shared_ptr<const std::vector<Listing>> assembly;  ///< For a page. May be null.

  bool shortens(bool is_for_people) const {
    return names == Names::kShort || (names == Names::kUsual && is_for_people);
  }
};

}  // namespace prof
