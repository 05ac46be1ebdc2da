#include "core/source/bpf/chunk_assembler.h"

#include <gtest/gtest.h>

#include "core/base/stack_pieces.h"
#include "core/source/bpf/chunk.h"

namespace prof {
namespace {

class Chunks : public testing::Test {
 protected:
  void add(uint64_t address, const std::string& body, uint32_t flags = 0) {
    const ChunkHeader header{address, static_cast<uint32_t>(body.size()), flags};
    assembler.add(as_bytes(std::string(reinterpret_cast<const char*>(&header), sizeof header) + body));
  }
  Snapshot completed(uint64_t stack_pointer) {
    Snapshot snapshot;
    assembler.complete(snapshot, stack_pointer);
    return snapshot;
  }

  ChunkAssembler assembler;
};

TEST_F(Chunks, MakeTheStackAndWhatLiesElsewhere) {
  add(100, "red zoneleaf", kFirstChunk);
  add(112, "caller");
  add(9000, "far away");
  add(0, "rows", kCapturedRows | kLastChunk | kStackGoesOn);
  const Snapshot snapshot = completed(108);
  EXPECT_EQ(as_text(snapshot.stack), "leafcaller");
  EXPECT_EQ(as_text(snapshot.capture), "rows");
  EXPECT_TRUE(snapshot.is_full && !snapshot.is_dropped);
  EXPECT_EQ(word_in_stack_pieces(snapshot.elsewhere, 100), ByteReader(as_bytes("red zone")).u64());
  EXPECT_EQ(word_in_stack_pieces(snapshot.elsewhere, 9000), ByteReader(as_bytes("far away")).u64());
  EXPECT_EQ(word_in_stack_pieces(snapshot.elsewhere, 9001), std::nullopt);
}

TEST_F(Chunks, ServeOneSampleAndOnlyIfNoneIsMissing) {
  add(100, "stack", kFirstChunk | kLastChunk);
  EXPECT_FALSE(completed(100).is_dropped);
  EXPECT_TRUE(completed(100).is_dropped);
  add(100, "start", kFirstChunk);
  EXPECT_TRUE(completed(100).is_dropped);
  add(100, "end", kLastChunk);
  EXPECT_TRUE(completed(100).is_dropped);
  add(100, "stack", kFirstChunk | kLastChunk);
  assembler.interrupt();
  EXPECT_TRUE(completed(100).is_dropped);
}

}  // namespace
}  // namespace prof
