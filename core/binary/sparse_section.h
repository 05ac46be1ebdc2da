// A large section in zlib's format, of which only the parts in use are in memory.
#pragma once

#include <memory>
#include <vector>

#include "core/base/byte_reader.h"

struct z_stream_s;

namespace prof {

/// Each byte has its lasting address, but may read as zero unless it is loaded. A part that is held a second time
/// stays. One thread at a time may use it.
class SparseSection {
 public:
  /// `packed` is in a read_only() region, and `room` is untouched anonymous memory of the section's size. Both must
  /// outlive this. A part has at least `part_size` bytes.
  SparseSection(Bytes packed, std::span<uint8_t> room, size_t part_size);

  /// The bytes from `start` to `end` can be read until the next load. False if the section is corrupt.
  bool load(uint64_t start, uint64_t end);
  /// As load(), but they can be read until the next load after release().
  bool hold(uint64_t start, uint64_t end);
  void release();

  bool is_corrupt() const { return is_corrupt_; }

 private:
  struct StreamCloser {
    void operator()(z_stream_s* stream) const;
  };

  /// Whole blocks of deflate, which start and end on a byte.
  struct Part {
    uint64_t start = 0;
    uint64_t end = 0;
    Bytes packed;
    bool is_loaded = true;
    bool is_held = false;
    bool was_held = false;
  };

  bool inflate_next();
  bool inflate_again(Part& part);
  void drop_outside(uint64_t start, uint64_t end);
  std::span<Part> parts_of(uint64_t start, uint64_t end);

  Bytes packed_;
  std::span<uint8_t> room_;
  size_t part_size_;
  std::unique_ptr<z_stream_s, StreamCloser> stream_;
  std::vector<Part> parts_;      ///< As far as the stream has been read.
  std::vector<size_t> passing_;  ///< The parts that are loaded, but are not to stay.
  bool is_corrupt_ = false;
};

}  // namespace prof
