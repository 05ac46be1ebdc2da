// The ledger's arithmetic, the ring's tolerance of dead and lying writers, and the moving of instructions.
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <cmath>
#include <numeric>
#include <random>

#include "core/heap/heap_source.h"
#include "core/heap/ledger.h"
#include "core/unwind/architecture.h"

namespace prof {
namespace {

TEST(Wire, ChanceMatchesTheExponential) {
  for (const uint64_t size : {1U, 100U, 5000U, 524288U, 4000000U, 100000000U}) {
    EXPECT_NEAR(wire::chance_of(size, 524288) / -std::expm1(-static_cast<double>(size) / 524288), 1, 1e-8) << size;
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
  ledger.describe(facts);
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
      const auto* sample = std::get_if<SampleEvent>(&event.what);
      if (sample == nullptr) return;
      EXPECT_EQ(sample->pid, INT32_MAX);
      for (const Bytes part : {sample->registers, sample->stack}) EXPECT_TRUE(part.empty() || part.back() == 0);
      ++samples;
    }
    int samples = 0;
  } checker;
  ModuleTable modules;
  Warnings warnings;
  HeapSource source(ring, INT32_MAX, nullptr, modules, warnings);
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

class Divert : public testing::Test {
 protected:
  ~Divert() override { munmap(page, 4096); }

  /// Diverts `code`, and returns what its relocated original gives for `argument`.
  std::optional<int> run_original(const std::vector<uint8_t>& code, int argument) {
    std::fill_n(page, 4096, 0xcc);
    std::ranges::copy(code, page);
    const auto address = reinterpret_cast<uint64_t>(page);
    const auto diversion = host_architecture().divert({{page, 4096}, code.size(), address, address + 2048});
    if (!diversion) return std::nullopt;
    std::ranges::copy(diversion->patch, page);
    std::ranges::copy(diversion->stub, page + 2048);
    return call(page + (diversion->original - address), argument);
  }
  static int call(uint8_t* code, int argument) { return reinterpret_cast<int (*)(int)>(code)(argument); }

  uint8_t* page = static_cast<uint8_t*>(
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

TEST_F(Divert, MovedInstructionsStillReachTheirTargets) {
  // test %edi,%edi; jne +6; mov $1,%eax; ret; mov $2,%eax; ret
  const std::vector<uint8_t> branch = {0x85, 0xff, 0x75, 6, 0xb8, 1, 0, 0, 0, 0xc3, 0xb8, 2, 0, 0, 0, 0xc3};
  EXPECT_EQ(run_original(branch, 0), 1);
  EXPECT_EQ(run_original(branch, 9), 2);
  // movzbl 0(%rip),%eax; ret
  EXPECT_EQ(run_original({0x0f, 0xb6, 0x05, 0, 0, 0, 0, 0xc3}, 0), 0xc3);
  // call +3; inc %eax; ret; mov %edi,%eax; ret
  EXPECT_EQ(run_original({0xe8, 3, 0, 0, 0, 0xff, 0xc0, 0xc3, 0x89, 0xf8, 0xc3}, 6), 7);
  // mov %edi,%eax; ret
  EXPECT_EQ(run_original({0x89, 0xf8, 0xc3}, 4), 4);
}

TEST_F(Divert, RefusesWhatItCannotMove) {
  // xor %eax,%eax; inc %eax; dec %edi; jne -6; ret
  EXPECT_EQ(run_original({0x31, 0xc0, 0xff, 0xc0, 0xff, 0xcf, 0x75, 0xfa, 0xc3}, 3), std::nullopt);
  // jrcxz +4; nop; nop; nop; nop; ret
  EXPECT_EQ(run_original({0xe3, 4, 0x90, 0x90, 0x90, 0x90, 0xc3}, 0), std::nullopt);
}

}  // namespace
}  // namespace prof
