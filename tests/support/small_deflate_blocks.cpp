#include "tests/support/small_deflate_blocks.h"

#include <zlib.h>

namespace prof::test {

std::string in_small_deflate_blocks(std::string content) {
  constexpr int kLeastMemory = 1;
  std::string packed(2 * content.size() + 64, 0);
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(content.data()),
                  .avail_in = static_cast<uInt>(content.size()),
                  .next_out = reinterpret_cast<Bytef*>(packed.data()),
                  .avail_out = static_cast<uInt>(packed.size())};
  deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS, kLeastMemory, Z_DEFAULT_STRATEGY);
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

}  // namespace prof::test
