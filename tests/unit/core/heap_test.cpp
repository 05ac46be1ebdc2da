// The ledger's arithmetic, and the ring's tolerance of dead and lying writers.
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <cmath>
#include <numeric>
#include <random>

#include "core/heap/heap_source.h"
#include "core/heap/ledger.h"

namespace prof {
namespace {

TEST(Wire, ChanceMatchesTheExponential) {
  for (const uint64_t size : {1U, 100U, 5000U, 524288U, 4000000U, 100000000U}) {
    EXPECT_NEAR(static_cast<double>(wire::chance_of(size, 524288)) / static_cast<double>(wire::kCertain) /
                    -std::expm1(-static_cast<double>(size) / 524288),
                1, 1e-8)
        << size;
  }
}

TEST(Ledger, PeakAndLiveMatchARecountAfterRandomTraffic) {
  std::mt19937 random(5);
  Ledger ledger(1, 0);
  std::map<uint64_t, std::pair<uint32_t, int64_t>> live;
  std::array<int64_t, 4> by_site{};
  std::array<int64_t, 4> at_peak{};
  const auto sum = [](const auto& values) { return std::accumulate(values.begin(), values.end(), int64_t{0}); };
  for (Nanoseconds time = 1; time < 3000; ++time) {
    const uint64_t address = 1 + random() % 60;
    if (const auto block = live.extract(address)) {
      by_site[block.mapped().first] -= block.mapped().second;
      ledger.release({1, {{address}}}, time * kMillisecond);
      continue;
    }
    const auto [site, size] = live[address] = {random() % 4, 1 + random() % 1000};
    by_site[site] += size;
    ledger.allocate(1, {{address}, size}, site, time * kMillisecond);
    if (sum(by_site) > sum(at_peak)) at_peak = by_site;
  }
  ledger.end_process(1, 3 * kSecond);
  for (size_t site = 0; site < 4; ++site) {
    EXPECT_EQ(ledger.totals(true)[site].live.bytes, by_site[site]);
    EXPECT_EQ(ledger.totals(true)[site].bytes_at_peak, at_peak[site]);
    EXPECT_EQ(ledger.totals(false)[site].live.bytes, 0);
  }
  HeapFacts facts;
  ledger.describe(facts, true);
  EXPECT_EQ(std::ranges::max(facts.timeline), sum(at_peak));
  EXPECT_EQ(facts.timeline.at(facts.peak_time / facts.timeline_step), sum(at_peak));
  EXPECT_EQ(facts.sizes.back().limit, 1024);
}

TEST(Ledger, LateReleaseSparesTheBlockThatHasTakenItsAddress) {
  Ledger ledger(1, 0);
  ledger.allocate(1, {{16}, 100}, 0, 10);
  ledger.allocate(1, {{16}, 200}, 1, 30);
  ledger.release({1, {{16}}}, 20);
  EXPECT_EQ(ledger.totals(true)[0].live.bytes, 0);
  EXPECT_EQ(ledger.totals(true)[1].live.bytes, 200);
}

class SharedRing : public testing::Test {
 protected:
  /// Takes the next slot, as a writer would.
  wire::Slot& claim(uint64_t address, int32_t tid = getpid()) {
    const wire::Position head = shared.head;
    shared.head = {head.slot + 1, head.data};
    wire::Slot& slot = shared.slots[head.slot % wire::kSlots];
    slot.record = {.time = 1, .address = address, .tid = tid, .kind = wire::Kind::kRelease};
    slot.state = wire::Slot::claimed(head.slot);
    return slot;
  }
  static void publish(wire::Slot& slot) { ++slot.state; }
  std::vector<uint64_t> read_all() {
    std::vector<uint64_t> addresses;
    while (const auto message = ring.next(now())) addresses.push_back(message->record.address);
    return addresses;
  }

  HeapRing ring{{}};
  wire::Ring& shared = ring.shared();
};

TEST_F(SharedRing, UnfinishedRecordHoldsUpNoOtherAndComesBeforeLaterOnes) {
  wire::Slot& slow = claim(1);
  publish(claim(2));
  EXPECT_THAT(read_all(), testing::ElementsAre(2));
  EXPECT_EQ(shared.tail.load().slot, 0U);
  publish(slow);
  publish(claim(3));
  EXPECT_THAT(read_all(), testing::ElementsAre(1, 3));
  EXPECT_EQ(shared.tail.load().slot, 3U);
}

TEST_F(SharedRing, RecordOfAWriterKilledInTheMiddleIsGivenUp) {
  claim(1, INT32_MAX);
  publish(claim(2));
  EXPECT_THAT(read_all(), testing::ElementsAre(2));
  usleep(30'000);
  EXPECT_EQ(ring.abandon_overdue(), 0);
  EXPECT_EQ(shared.tail.load().slot, 2U);
}

TEST_F(SharedRing, GarbageStaysWithinBoundsAndSpeaksForNoOtherProcess) {
  struct Checker : EventSource::Sink {
    void take(Event&& event) override {
      const auto* sample = std::get_if<AllocationEvent>(&event.what);
      if (sample == nullptr) return;
      EXPECT_EQ(sample->pid, INT32_MAX);
      for (const Bytes part : {sample->snapshot.registers, sample->snapshot.stack})
        EXPECT_TRUE(part.empty() || part.back() == 0);
      ++samples;
    }
    int samples = 0;
  } checker;
  ModuleTable modules;
  Warnings warnings;
  HeapSource source(ring, nullptr, modules, warnings);
  source.expect(INT32_MAX);
  std::mt19937 random(7);
  for (int count = 0; count < 2000; ++count) {
    wire::Slot& slot = claim(0);
    std::generate_n(reinterpret_cast<uint8_t*>(&slot.record), sizeof slot.record, std::ref(random));
    slot.record.kind = static_cast<wire::Kind>(random() % 8);
    slot.record.pid = count % 2 == 0 ? INT32_MAX : getppid();
    slot.record.register_bytes %= 9999;
    publish(slot);
  }
  shared.head = {0x80000000, 12345};
  source.drain(checker);
  source.finish(checker);
  EXPECT_GT(checker.samples, 100);
}

}  // namespace
}  // namespace prof
