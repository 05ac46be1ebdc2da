#include "core/profile/transform/judge.h"

#include <gtest/gtest.h>

#include <random>

namespace prof {
namespace {

/// Runs of a program whose functions take `costs`, on a machine whose speed varies by `spread`.
class Runs : public testing::Test {
 protected:
  std::vector<Profile> runs(size_t count, const std::vector<double>& costs, double spread) {
    std::vector<Profile> all(count, Profile{.value_types = {{"samples", "count"}}, .threads = {{}}});
    for (Profile& run : all) {
      const double speed = std::normal_distribution(1.0, spread)(random_);
      for (const double cost : costs) {
        const uint32_t stack = run.stacks.child(StackTable::kEmpty, run.add_label(std::to_string(run.samples.size())));
        run.samples.push_back({stack, {std::poisson_distribution<int64_t>(cost * speed)(random_)}});
      }
    }
    return all;
  }

  /// Of 300 comparisons, the share in which `function`, or else the total, is found to have gone in `direction`.
  double rate(size_t count, const std::vector<double>& before, const std::vector<double>& after, double spread,
              int direction, std::optional<size_t> function = std::nullopt) {
    int found = 0;
    for (int trial = 0; trial < 300; ++trial) {
      const Comparison comparison = compare(runs(count, before, spread), runs(count, after, spread), {}, std::nullopt);
      const Judge judge(comparison);
      Evidence part;
      for (size_t sample = function.value_or(0); function && sample < comparison.changes.size();
           sample += before.size())
        part += judge(sample);
      found += judge.judge(function ? part : judge.total(), 0.02).direction == direction ? 1 : 0;
    }
    return found / 300.0;
  }

 private:
  std::mt19937 random_{20};
};

TEST_F(Runs, FalseAlarmsAreRareForAnyNumberOfRuns) {
  for (const size_t count : {1, 2, 3, 5, 10}) {
    EXPECT_LT(rate(count, {1500, 500}, {1500, 500}, 0.06, 1), 0.04) << count;
    EXPECT_LT(rate(count, {1500, 500}, {1500, 500}, 0.06, 1, 1), 0.04) << count;
  }
  EXPECT_LT(rate(5, {1500, 500}, {1500, 500}, 0.2, 1), 0.04);
}

TEST_F(Runs, SeveralSteadyRunsShowASmallRegression) { EXPECT_GT(rate(5, {15000, 5000}, {15750, 5250}, 0.01, 1), 0.9); }

TEST_F(Runs, UniformSlowdownIsNoNoise) { EXPECT_GT(rate(1, {1500, 500}, {2250, 750}, 0.03, 1, 0), 0.95); }

TEST_F(Runs, ShareShowsOneFunctionsRegressionThroughTheMachinesNoise) {
  EXPECT_GT(rate(5, {15000, 5000}, {15000, 6250}, 0.1, 1, 1), 0.7);
}

TEST_F(Runs, NoFunctionIsWorseBecauseAnotherGotBetter) {
  for (const size_t count : {1, 5}) {
    EXPECT_GT(rate(count, {1500, 500}, {600, 500}, 0.05, -1, 0), 0.95);
    EXPECT_LT(rate(count, {1500, 500}, {600, 500}, 0.05, 1, 1), 0.03);
  }
}

}  // namespace
}  // namespace prof
