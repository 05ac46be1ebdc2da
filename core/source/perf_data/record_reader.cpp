#include "core/source/perf_data/record_reader.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include <bitset>
#include <filesystem>

#include "core/base/error.h"

namespace prof {
namespace {

constexpr std::string_view kMagic = "PERFILE2";
constexpr std::string_view kSwappedMagic = "2ELIFREP";
constexpr size_t kPipeHeaderSize = 16;

struct Section {
  uint64_t offset = 0;
  uint64_t size = 0;

  Bytes in(Bytes file) const { return slice(file, offset, size); }
};

struct FileHeader {
  uint64_t magic = 0;
  uint64_t size = 0;
  uint64_t event_size = 0;
  Section events;
  Section records;
  Section unused;
  uint64_t features = 0;  ///< The first 64 of 256 bits.
};

/// The file form has its header's other half at its end, so it cannot be read as it comes.
Descriptor copy_to_disk(const Descriptor& pipe, std::string piece) {
  std::error_code ignored;
  Descriptor copy(open(std::filesystem::temp_directory_path(ignored).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
  for (; !piece.empty(); piece = read_all(pipe.get(), 1 << 20).value_or("")) {
    if (!copy || !write_all(copy.get(), piece))
      throw Error("no temporary copy can be made of it: " + errno_text(errno), "give the file's name");
  }
  return copy;
}

}  // namespace

bool is_perf_data(std::string_view start) { return start.starts_with(kMagic) || start.starts_with(kSwappedMagic); }

RecordReader::RecordReader(Descriptor file, std::string start) : file_(std::move(file)) {
  if (start.starts_with(kSwappedMagic)) throw Error("it is from a big-endian machine", "read it there with perf");
  const bool has_pipe_form = ByteReader(as_bytes(start), kMagic.size()).u64() == kPipeHeaderSize;
  header_.has_pipe_form = has_pipe_form;
  struct stat status {};
  if (fstat(file_.get(), &status) == 0 && S_ISREG(status.st_mode)) {
    header_.file_times = {creation_time(file_.get()), from_timespec(status.st_mtim)};
    map_file();
  } else if (!has_pipe_form) {
    file_ = copy_to_disk(file_, std::move(start));
    map_file();
  }
  if (has_pipe_form) {
    stored_ = RecordSplitter(slice(image_.bytes(), kPipeHeaderSize));
  } else {
    read_sections();
  }
  first_ = next();
  is_past_events_ = true;
  if (header_.events.empty())
    throw Error("it is a perf.data that ends, or is damaged, in its header", "record it again");
}

RecordReader RecordReader::again() const {
  const Bytes start = slice(image_.bytes(), 0, kPipeHeaderSize);
  return {Descriptor(fcntl(file_.get(), F_DUPFD_CLOEXEC, 0)), {start.begin(), start.end()}};
}

void RecordReader::map_file() {
  image_ = MappedRegion::read_only(file_.get(), static_cast<size_t>(lseek(file_.get(), 0, SEEK_END)));
  if (!image_)
    throw Error("it cannot be mapped: " + errno_text(errno), "copy it to a local disk, or raise `ulimit -v`");
}

void RecordReader::read_sections() {
  const Bytes file = image_.bytes();
  const auto head = ByteReader(file).read<FileHeader>();
  size_t id_room = file.size();  // Sections may overlap, and must not add up to more than the file.
  for (ByteReader events(head.events.in(file)); head.event_size > sizeof(Section) && events.remaining() > 0;) {
    const Bytes attributes = events.take(head.event_size - sizeof(Section));
    const Bytes ids = slice(events.read<Section>().in(file), 0, id_room);
    id_room -= ids.size();
    header_.add_event(attributes, ids);
  }
  // perf writes the size of the records, and the features after them, only when it ends in good order.
  const Bytes records = slice(file, head.records.offset, head.records.size > 0 ? head.records.size : UINT64_MAX);
  stored_ = RecordSplitter(records);
  is_cut_short_ = records.size() != head.records.size;
  ByteReader sections(slice(slice(file, head.records.offset), records.size()));
  for (size_t feature = 0; feature < 64 && !is_cut_short_; ++feature) {
    if (!std::bitset<64>(head.features).test(feature)) continue;
    const auto section = sections.read<Section>();
    is_cut_short_ = !sections.ok() || section.in(file).size() < section.size;
    header_.add_feature(feature, section.in(file));
  }
}

HeldRecord RecordReader::next_stored() {
  const auto read_more = [&](std::span<uint8_t> room) {
    return static_cast<size_t>(std::max<ssize_t>(TEMP_FAILURE_RETRY(read(file_.get(), room.data(), room.size())), 0));
  };
  HeldRecord record = stored_.next();
  while (record.bytes.empty() && !image_ && stored_.add(read_more) > 0) record = stored_.next();
  return record;
}

// All the compressed records are one stream, in which a record may span two of them.
HeldRecord RecordReader::next_unpacked() {
  bool has_taken = false;
  const auto unpack = [&](std::span<uint8_t> room) {
    ZSTD_inBuffer in{packed_.bytes.data(), packed_.bytes.size(), 0};
    ZSTD_outBuffer out{room.data(), room.size(), 0};
    // Without input it is asked only for what it has held back, and may object to being asked too often.
    is_damaged_ |= ZSTD_isError(ZSTD_decompressStream(unpacker_.get(), &out, &in)) != 0 && in.size > 0;
    packed_.bytes = packed_.bytes.subspan(in.pos);
    has_taken = in.pos > 0;
    return out.pos;
  };
  HeldRecord record = unpacked_.next();
  while (record.bytes.empty() && !is_damaged_ && packed_.bytes.data() != nullptr) {
    if (unpacked_.add(unpack) == 0 && !std::exchange(has_taken, false)) packed_ = {};
    record = unpacked_.next();
  }
  return record;
}

bool RecordReader::take_own_record(const HeldRecord& record) {
  ByteReader reader(record.bytes);
  const uint32_t type = reader.read<perf_event_header>().type;
  const Bytes body = slice(record.bytes, reader.offset());
  switch (type) {
    case kEventRecord: {
      const uint32_t size = ByteReader(body, offsetof(perf_event_attr, size)).u32();
      if (!is_past_events_) header_.add_event(slice(body, 0, size), slice(body, size));
      break;
    }
    case kFeatureRecord: header_.add_feature(reader.u64(), slice(body, sizeof(uint64_t))); break;
    case kBuildIdRecord: header_.add_build_id(record.bytes); break;
    case kCompressedRecord:
    case kPaddedCompressedRecord:
      if (!unpacker_) unpacker_.reset(ZSTD_createDCtx(), ZSTD_freeDCtx);
      is_damaged_ |= !packed_.bytes.empty();  // It is within another.
      packed_ = {type == kCompressedRecord ? body : slice(body, sizeof(uint64_t), reader.u64()), record.owner};
      break;
    default: break;
  }
  return type >= kFirstPerfRecord && type != kRoundRecord;
}

HeldRecord RecordReader::next() {
  if (!first_.bytes.empty()) return std::exchange(first_, {});
  for (;;) {
    HeldRecord record = unpacker_ ? next_unpacked() : HeldRecord{};
    is_damaged_ |= unpacked_.is_damaged();
    if (is_damaged_) return {};
    if (record.bytes.empty()) record = next_stored();
    if (record.bytes.empty() || !take_own_record(record)) return record;
  }
}

void RecordReader::release_before(Bytes record) {
  constexpr size_t kStep = 8 << 20;
  const auto offset = reinterpret_cast<uintptr_t>(record.data()) - reinterpret_cast<uintptr_t>(image_.bytes().data());
  if (offset >= image_.bytes().size() || offset < released_ + kStep) return;
  const size_t end = offset / kStep * kStep;
  madvise(&image_.bytes()[released_], end - released_, MADV_DONTNEED);
  released_ = end;
}

std::string_view RecordReader::problem() const {
  if (is_damaged_ || stored_.is_damaged()) return "is damaged";
  return is_cut_short_ || stored_.is_within_record() || unpacked_.is_within_record() ? "is truncated" : "";
}

}  // namespace prof
