// A file that is read as it grows. It is held open, so its deletion does not matter.
#pragma once

#include <absl/functional/function_ref.h>

#include "core/base/descriptor.h"

namespace prof {

class TailedFile {
 public:
  TailedFile(Descriptor file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}

  /// Passes on the bytes that are new. If the file has been rewritten, it calls `restart` first and begins again.
  void read_new(absl::FunctionRef<void(std::string_view)> take, absl::FunctionRef<void()> restart);

  const std::string& path() const { return path_; }
  int fd() const { return file_.get(); }
  /// Whether it has passed the size limit, beyond which it is not read.
  bool is_too_large() const;

 private:
  bool is_rewritten() const;

  Descriptor file_;
  std::string path_;
  uint64_t offset_ = 0;
  std::string last_bytes_;  ///< Those just before offset_.
};

}  // namespace prof
