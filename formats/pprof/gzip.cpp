#include "formats/pprof/gzip.h"

#include <fmt/format.h>
#include <libdeflate.h>
#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <memory>

#include "core/base/error.h"

namespace prof {

bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

std::string gzip(std::string_view plain) {
  constexpr int kLevel = 1;
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(kLevel), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  // Most of the room is never touched, and so takes no memory.
  const size_t room = libdeflate_gzip_compress_bound(compressor.get(), plain.size());
  const auto packed = std::make_unique_for_overwrite<char[]>(room);
  return {packed.get(), libdeflate_gzip_compress(compressor.get(), plain.data(), plain.size(), packed.get(), room)};
}

// zlib streams, so the size that the file claims is never trusted.
std::string gunzip(std::string_view packed, size_t limit) {
  constexpr int kGzipOnly = 16 + MAX_WBITS;
  z_stream stream{};
  if (inflateInit2(&stream, kGzipOnly) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> closer(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
  stream.avail_in = static_cast<uInt>(std::min<size_t>(packed.size(), UINT32_MAX));
  constexpr size_t kUsualRatio = 6;
  std::string plain;
  plain.reserve(std::min<size_t>(kUsualRatio * packed.size(), 16 << 20));
  std::array<char, 65536> chunk;
  for (int state = Z_OK; state != Z_STREAM_END;) {
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = chunk.size();
    state = inflate(&stream, Z_NO_FLUSH);
    if (state == Z_BUF_ERROR) throw Error("it is cut short", "copy or record it again");
    if (state != Z_OK && state != Z_STREAM_END)
      throw Error("its compressed data is corrupt", "copy or record it again");
    const size_t size = chunk.size() - stream.avail_out;
    if (plain.size() + size > limit) {
      throw Error(fmt::format("it unpacks to more than the limit of {} MiB", limit >> 20),
                  "record for less time, or with a lower -F");
    }
    plain.append(chunk.data(), size);
    // Files that have been joined make one.
    if (state == Z_STREAM_END && is_gzip(packed.substr(packed.size() - stream.avail_in))) state = inflateReset(&stream);
  }
  return plain;
}

}  // namespace prof
