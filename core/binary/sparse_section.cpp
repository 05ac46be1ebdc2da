#include "core/binary/sparse_section.h"

#include <libdeflate.h>
#include <sys/mman.h>

#include <array>
#include <climits>
#include <string>

#define ZLIB_CONST
#include <zlib.h>

#include "core/base/mapped_region.h"

namespace prof {
namespace {

/// How far back deflate may refer. That much of the end of each part stays in memory, for the next.
constexpr uint64_t kWindow = 32 << 10;
constexpr size_t kZlibHeader = 2;

}  // namespace

void SparseSection::StreamCloser::operator()(z_stream* stream) const {
  inflateEnd(stream);
  delete stream;
}

SparseSection::SparseSection(Bytes packed, std::span<uint8_t> room, size_t part_size)
    : packed_(packed),
      room_(room),
      part_size_(part_size),
      stream_(new z_stream{.next_in = packed.data(), .next_out = room.data()}) {
  if (inflateInit(stream_.get()) != Z_OK) throw std::bad_alloc();
}

// Only zlib can stop, and say where blocks end.
bool SparseSection::inflate_next() {
  constexpr int kOnAByteBetweenBlocks = 128;
  const auto at_most_4_gib = [](uint64_t size) { return static_cast<uInt>(std::min<uint64_t>(size, UINT_MAX)); };
  z_stream& stream = *stream_;
  const uint64_t start = stream.total_out;
  const uint64_t first_packed = std::max<uint64_t>(stream.total_in, kZlibHeader);
  int status = Z_OK;
  do {
    stream.avail_in = at_most_4_gib(packed_.size() - stream.total_in);
    stream.avail_out = at_most_4_gib(room_.size() - stream.total_out);
    status = inflate(&stream, Z_BLOCK);
  } while (status == Z_OK && (stream.total_out - start < part_size_ || stream.total_out == room_.size() ||
                              stream.data_type != kOnAByteBetweenBlocks));
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  if (status != (stream.total_out == room_.size() ? Z_STREAM_END : Z_OK)) return false;
  passing_.push_back(parts_.size());
  parts_.push_back({start, stream.total_out, slice(packed_.first(stream.total_in), first_packed)});
  give_back(parts_.back().packed);
  return true;
}

// libdeflate is three times as fast, but takes only whole streams. So the part is made into one: the window comes first
// as a stored block, and an empty block ends it.
bool SparseSection::inflate_again(Part& part) {
  const Bytes window = room_.first(part.start).last(std::min(part.start, kWindow));
  const auto size = static_cast<uint16_t>(window.size());
  std::string stream(1, '\0');
  stream.reserve(window.size() + part.packed.size() + 8);
  stream.append(as_text(bytes_of(std::array{size, static_cast<uint16_t>(~size)})));
  stream.append(as_text(window)).append(as_text(part.packed)).append("\3\0", 2);
  give_back(part.packed);
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  if (!part.was_held) passing_.push_back(static_cast<size_t>(&part - parts_.data()));
  part.is_loaded = true;
  return libdeflate_deflate_decompress(inflater.get(), stream.data(), stream.size(), &room_[part.start - size],
                                       part.end - part.start + size, nullptr) == LIBDEFLATE_SUCCESS;
}

void SparseSection::drop_outside(uint64_t start, uint64_t end) {
  std::erase_if(passing_, [&](size_t index) {
    Part& part = parts_[index];
    if (part.is_held || (part.start < end && part.end > start)) return false;
    const uint64_t first = in_whole_pages(part.start);
    const uint64_t last = (part.end - std::min(part.end, kWindow)) / page_size() * page_size();
    if (first < last) madvise(&room_[first], last - first, MADV_DONTNEED);
    part.is_loaded = false;
    return true;
  });
}

std::span<SparseSection::Part> SparseSection::parts_of(uint64_t start, uint64_t end) {
  return {std::ranges::upper_bound(parts_, start, {}, &Part::end),
          std::ranges::lower_bound(parts_, end, {}, &Part::start)};
}

bool SparseSection::load(uint64_t start, uint64_t end) {
  if (start >= end || end > room_.size()) return false;
  while (!is_corrupt_ && stream_->total_out < end) {
    drop_outside(start, end);
    is_corrupt_ = !inflate_next();
  }
  for (Part& part : is_corrupt_ ? std::span<Part>{} : parts_of(start, end)) {
    if (part.is_loaded) continue;
    drop_outside(start, end);
    is_corrupt_ |= !inflate_again(part);
  }
  return !is_corrupt_;
}

bool SparseSection::hold(uint64_t start, uint64_t end) {
  if (!load(start, end)) return false;
  for (Part& part : parts_of(start, end)) part.is_held = part.was_held = true;
  return true;
}

void SparseSection::release() {
  for (const size_t index : passing_) parts_[index].is_held = false;
}

}  // namespace prof
