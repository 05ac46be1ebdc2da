// A destination that is checked before the work starts, and is never left half written.
#pragma once

#include <string>

#include "core/base/descriptor.h"
#include "core/profile/view/view.h"

namespace prof {

class OutputFile {
 public:
  /// "-" is standard output. Throws Error if the path cannot be written; nothing is changed yet.
  /// With `keep_previous`, the file that the first write replaces stays as PATH.old.
  explicit OutputFile(std::string path, bool keep_previous = false);

  using Producer = std::function<void(const ByteSink&)>;

  /// A regular file is replaced by rename. Devices, pipes and standard streams are written to. Throws Error.
  void write(const Producer& produce);
  void write(std::string_view content) {
    write([&](const ByteSink& out) { out(content); });
  }

  const std::string& path() const { return path_; }

  /// Sets a descriptor aside, so that files can be written when the target's have taken all the others.
  static void reserve_descriptor();

  /// Whether `path` is written to as it is, and not replaced.
  static bool is_stream(const std::string& path);

 private:
  [[noreturn]] void fail(int error) const;
  Descriptor create_beside(std::string& name) const;
  void write_to(int fd, const Producer& produce) const;

  std::string path_;
  std::string target_;  ///< `path_` with links followed; empty for a stream.
  bool keep_previous_;
};

}  // namespace prof
