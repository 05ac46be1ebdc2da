// Gives the records of a perf.data in the order that they were written: from a file or a pipe, compressed or not.
#pragma once

#include "core/base/descriptor.h"
#include "core/base/mapped_region.h"
#include "core/source/perf_data/header.h"
#include "core/source/perf_data/record_splitter.h"

struct ZSTD_DCtx_s;

namespace prof {

/// Needs the first eight bytes.
bool is_perf_data(std::string_view start);

class RecordReader {
 public:
  /// `start` has been read from `file` already, and has at most 16 bytes. Throws Error, as next() does.
  RecordReader(Descriptor file, std::string start);

  /// Another reader of the same file, from its start. Not for a pipe.
  RecordReader again() const;
  bool can_be_read_again() const { return static_cast<bool>(image_); }

  /// It grows while a pipe is read, but has all the events from the start.
  const PerfDataHeader& header() const { return header_; }

  /// The kernel's next record, or the end of one of perf's rounds over the rings. None at the end.
  HeldRecord next();
  /// Gives back the memory of the mapped file before `record`.
  void release_before(Bytes record);

  /// After the end: what was wrong with the file, if anything.
  std::string_view problem() const;

 private:
  void map_file();
  void read_sections();
  HeldRecord next_stored();
  HeldRecord next_unpacked();
  bool take_own_record(const HeldRecord& record);

  Descriptor file_;
  MappedRegion image_;
  size_t released_ = 0;
  PerfDataHeader header_;
  RecordSplitter stored_;
  RecordSplitter unpacked_;
  HeldRecord packed_;  ///< What is left of the latest compressed record.
  std::shared_ptr<ZSTD_DCtx_s> unpacker_;
  HeldRecord first_;  ///< Read to get to the end of the events.
  bool is_past_events_ = false;
  bool is_cut_short_ = false;
  bool is_damaged_ = false;
};

}  // namespace prof
