// The members of a zip file, such as a jar, a wheel or an apk.
#pragma once

#include <string>
#include <vector>

#include "core/base/byte_reader.h"

namespace prof {

/// It points into the archive.
struct ZipMember {
  std::string_view name;
  Bytes stored;
  uint32_t size = 0;
  bool is_deflated = false;

  /// Empty if it is corrupt, or too large.
  std::string unpack() const;
};

/// Those whose names `is_wanted` is true of. None if `archive` is no zip file, or needs Zip64.
std::vector<ZipMember> zip_members(Bytes archive, bool (*is_wanted)(std::string_view name));

}  // namespace prof
