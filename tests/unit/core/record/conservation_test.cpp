// For any script of events and losses, each process has the time that it spent.
#include <gtest/gtest.h>

#include <cmath>

#include "core/record/event_queue.h"
#include "core/record/pipeline.h"
#include "core/source/perf/churn.h"
#include "core/source/waits/wait_source.h"
#include "tests/support/scripted_kernel.h"

namespace prof::test {
namespace {

class Queuer final : public EventSource::Sink {
 public:
  explicit Queuer(EventQueue& queue) : queue_(queue) {}
  void take(Event&& event) override { queue_.add(std::move(event)); }

 private:
  EventQueue& queue_;
};

/// Its first drain plays the whole script, to a reader that is sometimes stopped, and sometimes slow.
class KernelScript final : public EventSource {
 public:
  KernelScript(ScriptedKernel& kernel, uint32_t seed) : kernel_(kernel), random_(seed) {}

  void wait(Nanoseconds /*timeout*/) override {}
  void wake() override {}
  void finish(Sink& /*sink*/) override {}
  void drain(Sink& sink) override {
    if (std::exchange(has_played_, true)) return;
    for (const Nanoseconds end = kernel_.time() + 4 * kSecond; kernel_.time() < end;) {
      kernel_.run_for(random_() % 100 == 0 ? (100 + random_() % 500) * kMillisecond : 4 * kMillisecond);
      read(sink);
      if (random_() % 100 == 0) kernel_.set_boosted(random_() % 2 == 0);
    }
    kernel_.shut_down();
    is_shut_down_ = true;
    for (int rest = 0; rest < 3; ++rest) read(sink);
  }

 private:
  void read(Sink& sink) {
    kernel_.stream().drain([&] { return kernel_.time(); },
                           [&](Event&& event) {
                             sink.take(std::move(event));
                             if (!is_shut_down_ && random_() % 200 == 0) kernel_.run_for(kMillisecond);
                           });
  }

  ScriptedKernel& kernel_;
  std::mt19937 random_;
  bool has_played_ = false;
  bool is_shut_down_ = false;
};

class Conservation : public testing::TestWithParam<uint32_t> {
 protected:
  struct Shown {
    Nanoseconds cpu = 0;
    Nanoseconds waiting = 0;
  };

  /// With an odd seed the queue overflows too.
  void record(bool has_waits) {
    kernel.emplace(GetParam(), has_waits, modules);
    KernelScript script(*kernel, GetParam());
    WaitSource waits(script, ScriptedKernel::kPeriod, {}, nullptr);
    EventQueue queue(GetParam() % 2 == 0 ? EventQueue::Limits{} : EventQueue::Limits{100'000, 400'000});
    Queuer queuer(queue);
    (has_waits ? static_cast<EventSource&>(waits) : script).drain(queuer);
    queue.close();
    const Plan plan{.past = PastRecording{}, .measurement = has_waits ? Measurement::kWall : Measurement::kEvent};
    JitSwitches switches({}, {});
    Warnings warnings;
    Pipeline pipeline(plan, modules, switches, warnings);
    pipeline.add_root(ScriptedKernel::kRoot, false);
    for (EventBatch batch; queue.pop(batch);) pipeline.take(batch.events);
    for (const auto& [pid, life] : kernel->lives()) spent += life.cpu;
    const Profile profile =
        pipeline.cut({.totals = {{ScriptedKernel::kRoot, spent}}, .period = ScriptedKernel::kPeriod}).profile;
    for (const Sample& sample : profile.samples) {
      Shown& sum = shown[profile.threads[sample.thread].process_name];
      sum.cpu += sample.values[1];
      if (has_waits && sample.values[1] == 0) sum.waiting += sample.values[2] * kMicrosecond;
    }
  }

  /// Each loss is known to a tick of the census, and each turn on a CPU to a sample.
  static double variance_of(const ScriptedKernel::Life& life) {
    return life.lossy_rings * std::pow(ScriptedKernel::kCensusPeriod, 2) / 6 +
           (life.turns + 2) * std::pow(ScriptedKernel::kPeriod, 2) / 4;
  }

  ModuleTable modules;
  std::optional<ScriptedKernel> kernel;
  std::map<std::string, Shown> shown;
  Nanoseconds spent = 0;
};

TEST_P(Conservation, EachProcessHasItsOwnCpuTime) {
  record(false);
  double variance = 0;
  Nanoseconds total = shown["root"].cpu;
  for (const auto& [pid, life] : kernel->lives()) {
    EXPECT_NEAR(shown[life.name].cpu, life.cpu, 5 * std::sqrt(variance_of(life))) << life.name;
    variance += variance_of(life);
    total += shown[life.name].cpu;
  }
  EXPECT_EQ(shown.size(), kernel->lives().size() + 1);
  EXPECT_LT(shown["root"].cpu, 5 * std::sqrt(variance));
  EXPECT_GE(total, spent - spent / 100);
  EXPECT_LE(total, spent + 5 * std::sqrt(variance));
}

// An error in the CPU time is made up for in the waiting, except in a turn with no wait after it.
TEST_P(Conservation, EachProcessHasItsOwnLifetime) {
  record(true);
  for (const auto& [pid, life] : kernel->lives()) {
    const double margin = 5 * std::sqrt(variance_of(life));
    EXPECT_NEAR(shown[life.name].cpu, life.cpu, margin) << life.name;
    EXPECT_NEAR(shown[life.name].cpu + shown[life.name].waiting, life.last_ran - life.first_ran, margin) << life.name;
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, Conservation, testing::Range(1U, 13U));

TEST(Thinner, KeepsTheWeightAndFavoursNoMomentOfALoop) {
  constexpr Nanoseconds kPeriod = 1000;
  for (const Nanoseconds step : {950, 237}) {
    Thinner thinner(kPeriod, 1);
    std::array<int, 4> quarters{};
    Nanoseconds kept = 0;
    for (Nanoseconds time = step; time < 40'000 * kPeriod; time += step) {
      if (!thinner.keeps(step)) continue;
      ++quarters[time % kPeriod / 250];
      ASSERT_NEAR(kept += kPeriod, time, 2 * kPeriod);
    }
    for (const int count : quarters) EXPECT_NEAR(count, 10'000, 450) << step;
  }
}

TEST(Churn, IsHighOnlyWhileTasksAreShortAndNothingIsLost) {
  Churn churn;
  const auto run = [&](int tasks, int samples_each) {
    for (int task = 0; task < tasks; ++task) {
      for (int sample = 0; sample < samples_each; ++sample) churn.apply({0, SampleEvent{}});
      churn.apply({0, ExitEvent{}});
    }
    return churn.is_high();
  };
  EXPECT_FALSE(run(100, 30));
  EXPECT_TRUE(run(20, 3));
  EXPECT_FALSE(run(100, 30));
  churn.apply({0, LossEvent{}});
  EXPECT_FALSE(run(20, 3));
}

}  // namespace
}  // namespace prof::test
