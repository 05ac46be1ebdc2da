#include <gmock/gmock.h>
#include <sys/mman.h>

#include <bit>
#include <random>

#include "core/source/perf/cpus.h"
#include "core/source/perf/perf_event.h"
#include "core/source/perf/records/record_decoder.h"
#include "core/source/perf/rings/ring_plan.h"

namespace prof::test {
namespace {

using Words = std::vector<uint64_t>;

Words record_of(uint32_t type, Words body) {
  const perf_event_header header{type, 0, static_cast<uint16_t>(8 * (body.size() + 1))};
  body.insert(body.begin(), std::bit_cast<uint64_t>(header));
  return body;
}

Bytes bytes_of(const Words& words) { return {reinterpret_cast<const uint8_t*>(words.data()), 8 * words.size()}; }

/// The kernel's side of a ring.
struct FakeRing {
  void write(uint64_t time) {
    for (const uint64_t word : record_of(PERF_RECORD_SAMPLE, {1, time, 0, ~time})) {
      data[control.data_head / 8 % data.size()] = word;
      control.data_head += 8;
    }
  }

  perf_event_mmap_page control{};
  Words data = Words(64);
};

Nanoseconds time_of(const RecordView& record) {
  return RecordLayout({.sample_type = kOwnSampleType}).origin_of(record).time;
}

TEST(Rings, MergeInTimeOrderAcrossManyWraps) {
  std::mt19937 random(3);
  std::array<FakeRing, 3> kernel;
  std::vector<Ring> rings;
  rings.reserve(kernel.size());
  for (FakeRing& ring : kernel) rings.emplace_back(ring.control, bytes_of(ring.data));
  uint64_t written = 0;
  uint64_t taken = 0;
  for (int round = 0; round < 200; ++round) {
    for (auto count = random() % 12; count > 0; --count) kernel[random() % 3].write(++written);
    merge_rings(rings, time_of, [&](const RecordView& record, size_t /*ring*/) {
      ASSERT_EQ(time_of(record), ++taken);
      ASSERT_EQ(record.word_at(32), ~taken);
    });
    ASSERT_EQ(taken, written);
  }
  for (const FakeRing& ring : kernel) EXPECT_EQ(ring.control.data_tail, ring.control.data_head);
}

TEST(Rings, CauseWrittenToARingAlreadyLookedAtStillComesFirst) {
  std::array<FakeRing, 2> kernel;
  std::array<Ring, 2> rings{Ring(kernel[0].control, bytes_of(kernel[0].data)),
                            Ring(kernel[1].control, bytes_of(kernel[1].data))};
  kernel[1].write(20);
  bool has_raced = false;
  const auto racing_time_of = [&](const RecordView& record) {
    if (!std::exchange(has_raced, true)) {
      kernel[0].write(10);
      kernel[0].write(30);
    }
    return time_of(record);
  };
  std::vector<Nanoseconds> times;
  merge_rings(rings, racing_time_of,
              [&](const RecordView& record, size_t /*ring*/) { times.push_back(time_of(record)); });
  EXPECT_THAT(times, testing::ElementsAre(10, 20));
}

class Decoding : public testing::Test {
 protected:
  static perf_event_attr attributes() {
    perf_event_attr made{};
    made.sample_type = kOwnSampleType | PERF_SAMPLE_CALLCHAIN;
    made.sample_period = 1000;
    made.sample_regs_user = 0b11;
    return made;
  }

  // Four words of stack were asked for, and two are valid.
  Words sample = record_of(PERF_RECORD_SAMPLE, {uint64_t{6} << 32 | 5, 99, 0, 2, PERF_CONTEXT_KERNEL, 0xffff1234,
                                                PERF_SAMPLE_REGS_ABI_64, 11, 12, 32, 21, 22, 0, 0, 16});
  ModuleTable modules;
  RecordDecoder decoder{attributes(), modules};
};

TEST_F(Decoding, SampleIsTheSameWhereverItWraps) {
  const Bytes bytes = bytes_of(sample);
  for (size_t split = 8; split <= bytes.size(); split += 8) {
    const auto found =
        std::get<SampleEvent>(decoder.decode(RecordView(bytes.first(split), bytes.subspan(split))).value().what);
    EXPECT_EQ(std::tuple(found.pid, found.tid, found.weight, std::get<Snapshot>(found.user).is_full),
              std::tuple(5, 6, 1000, false));
    EXPECT_EQ(as_text(found.kernel_frames), as_text(bytes_of({0xffff1234})));
    EXPECT_EQ(as_text(std::get<Snapshot>(found.user).registers), as_text(bytes_of({11, 12})));
    EXPECT_EQ(as_text(std::get<Snapshot>(found.user).stack), as_text(bytes_of({21, 22})));
  }
}

TEST_F(Decoding, WordsOfTheProgramAreNeverTakenForMarkers) {
  const Words record =
      record_of(PERF_RECORD_SAMPLE, {uint64_t{6} << 32 | 5, 99, 0, 6, PERF_CONTEXT_KERNEL, 0xffff1234,
                                     PERF_CONTEXT_USER, 7, PERF_CONTEXT_KERNEL, 8, PERF_SAMPLE_REGS_ABI_64, 11, 12, 0});
  const auto found = std::get<SampleEvent>(decoder.decode(RecordView(bytes_of(record))).value().what);
  EXPECT_EQ(as_text(found.kernel_frames), as_text(bytes_of({0xffff1234})));
  EXPECT_EQ(as_text(std::get<Snapshot>(found.user).chain), as_text(bytes_of({7, PERF_CONTEXT_KERNEL, 8})));
}

TEST_F(Decoding, SharedMappingIsKnownAsSuch) {
  for (const uint64_t flags : {MAP_SHARED, MAP_PRIVATE}) {
    const Words body = {5, 4096, 4096, 0, 0, 1, 0, flags << 32 | PROT_EXEC, '/'};
    ByteReader reader(bytes_of(body));
    uint64_t generation = 0;
    EXPECT_EQ(read_mapped_file(reader, {PERF_RECORD_MMAP2, 0, 0}, generation).is_shared, flags == MAP_SHARED);
  }
}

TEST_F(Decoding, LossWeighsNoMoreThanTheThreadCanHaveRun) {
  perf_event_attr clock = attributes();
  clock.type = PERF_TYPE_SOFTWARE;
  clock.sample_id_all = 1;
  RecordDecoder reader(clock, modules);
  const auto lost_by = [&](uint64_t tid, uint64_t time) {
    const Words record = record_of(PERF_RECORD_LOST, {0, 1'000'000, tid << 32 | 5, time, 0});
    return std::get<LossEvent>(reader.decode(RecordView(bytes_of(record))).value().what).weight;
  };
  reader.decode(RecordView(bytes_of(sample)));
  EXPECT_EQ(lost_by(6, 20'099), 20'000);
  EXPECT_EQ(lost_by(6, 23'099), 3000);
  EXPECT_EQ(lost_by(7, 30'099), 30'000);
  const uint64_t parent = uint64_t{6} << 32 | 5;
  reader.decode(RecordView(bytes_of(
      record_of(PERF_RECORD_FORK, {uint64_t{5} << 32 | 5, uint64_t{6} << 32 | 8, 40'000, parent, 40'000, 0}))));
  EXPECT_EQ(lost_by(8, 42'000), 2000);
}

TEST_F(Decoding, ThrottledTimeIsLostUnlessTheThreadMayHaveSlept) {
  perf_event_attr clock = attributes();
  clock.type = PERF_TYPE_SOFTWARE;
  clock.sample_id_all = 1;
  RecordDecoder reader(clock, modules);
  const auto lost_by = [&](uint32_t type, uint64_t stream, uint64_t time) {
    const Words record = record_of(type, {time, 1, stream, stream << 32 | 5, time, 1});
    const std::optional<Event> event = reader.decode(RecordView(bytes_of(record)));
    return event ? std::pair(std::get<LossEvent>(event->what).tid, std::get<LossEvent>(event->what).weight)
                 : std::pair(0, 0L);
  };
  lost_by(PERF_RECORD_THROTTLE, 6, 1000);
  lost_by(PERF_RECORD_THROTTLE, 7, 2000);
  EXPECT_EQ(lost_by(PERF_RECORD_UNTHROTTLE, 6, 4000), std::pair(6, 3000L));
  EXPECT_EQ(lost_by(PERF_RECORD_UNTHROTTLE, 6, 5000), std::pair(0, 0L));
  EXPECT_EQ(lost_by(PERF_RECORD_UNTHROTTLE, 7, kSecond), std::pair(0, 0L));
  EXPECT_EQ(reader.throttled(), 3000);
}

TEST_F(Decoding, DeviceThatAnotherSessionHasMarkedAsABuildIdIsNotTakenForOne) {
  MappedFile found;
  RecordDecoder reader(attributes(), modules, [&](MappedFile& mapped, uint64_t, Nanoseconds) { found = mapped; });
  const auto decode = [&](uint64_t first_word) {
    Words record = record_of(PERF_RECORD_MMAP2, {5, 4096, 4096, 0, first_word, 77, 0, PROT_EXEC, '['});
    record[0] |= uint64_t{PERF_RECORD_MISC_MMAP_BUILD_ID} << 32;
    reader.decode(RecordView(bytes_of(record)));
    return std::pair(found.build_id, found.inode);
  };
  EXPECT_EQ(decode(uint64_t{1} << 32 | 8), std::pair(std::string(), uint64_t{77}));
  EXPECT_EQ(decode(uint64_t{0xddccbbaa} << 32 | 8), std::pair(std::string("aabbccdd4d000000"), uint64_t{0}));
}

TEST_F(Decoding, SampleWithRegistersOfAnUnknownKindIsRejected) {
  sample[7] |= 4;
  EXPECT_FALSE(decoder.decode(RecordView(bytes_of(sample))));
}

TEST_F(Decoding, TruncatedSampleIsRejected) {
  for (size_t size = 8; size < 8 * sample.size(); size += 8) {
    EXPECT_FALSE(decoder.decode(RecordView(bytes_of(sample).first(size)))) << size;
  }
}

TEST(RingPlan, FitsManyCpusAndSmallBudgets) {
  EXPECT_GE(preferred_ring_size(2, 999, kLargestSnapshot), 60 * size_t{kLargestSnapshot});
  EXPECT_LE(256 * preferred_ring_size(256, 999, kLargestSnapshot), size_t{256} << 20);
  EXPECT_TRUE(std::has_single_bit(preferred_ring_size(96, 10'000, kLargestSnapshot)));
  EXPECT_EQ(snapshot_size_for(4 << 20, std::nullopt), kLargestSnapshot);
  EXPECT_EQ(snapshot_size_for(kUsualAllowance, std::nullopt), kLargestSnapshot);
  EXPECT_EQ(snapshot_size_for(128 << 10, std::nullopt), 16384U);
  EXPECT_EQ(snapshot_size_for(512 << 10, 40'001), 40'000U);
}

TEST(CpuList, SkipsOfflineCpus) { EXPECT_THAT(parse_cpu_list("0-2,5,7-8\n"), testing::ElementsAre(0, 1, 2, 5, 7, 8)); }

}  // namespace
}  // namespace prof::test
