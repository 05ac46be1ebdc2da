// Profiles that other tools have written give the figures that their own readers give.
#include <fmt/format.h>

#include "core/base/text.h"
#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

class OtherProducers : public RecordingTest {
 protected:
  using Costs = std::map<std::string, std::pair<double, double>>;

  /// Self and total by name, from the output of a command that has them in the given columns, with the name last.
  Costs costs(const std::string& command, int self, int total, int name) const {
    const std::string text =
        must(fmt::format("{} | awk '$1 ~ /^[0-9.]+B?%?$/ && ${} + 0 > 0 {{ print ${}, ${} + 0, ${} + 0 }}'", command,
                         total, name, self, total))
            .out;
    Costs found;
    for (std::string_view rest = text; !rest.empty();) {
      std::string_view line = take_until(rest, '\n');
      auto& [first, second] = found[std::string(take_word(line))];
      first = std::stod(std::string(take_word(line)));
      second = std::stod(std::string(line));
    }
    return found;
  }

  Costs ours(const std::string& arguments) const {
    return costs("prof report --json " + arguments + R"( | python3 -c 'import json, sys
for row in json.load(sys.stdin)["rows"]: print(row["self"], row["total"], row["name"])')",
                 1, 2, 3);
  }

  void expect_as_by(const std::string& reader, const std::string& file) const {
    Costs theirs = costs(fmt::format("{} --text --show_bytes app {} 2>/dev/null", reader, file), 1, 4, 6);
    Costs mine = ours(file);
    for (const char* name : {"large", "small", "main"}) {
      EXPECT_NEAR(mine[name].second, theirs[name].second, 2) << name;
      EXPECT_GT(mine[name].second, 1e6) << name;
    }
    EXPECT_EQ(mine["large"].first + mine["small"].first, mine["main"].second);  // The allocator's frames are gone.
  }

  void build_leaker(const std::string& flags) const {
    write("app.c",
          "void* malloc(long); void large() { malloc(1 << 20); } void small() { malloc(500); }"
          "int main() { for (int i = 0; i < 20000; ++i) i % 1000 ? small() : large(); }");
    must("gcc -w -g app.c -o app " + flags);
  }
};

TEST_F(OtherProducers, GoRuntimeCpuAndHeap) {
  write("main.go", R"(package main
import ("os"; "runtime"; "runtime/pprof"; "sort"; "strconv")
var kept [][]string
func main() {
	cpu, _ := os.Create("cpu.pprof")
	pprof.StartCPUProfile(cpu)
	for round := 0; round < 20; round++ {
		var words []string
		for i := 0; i < 100000; i++ { words = append(words, strconv.Itoa(i*7919%100003)) }
		sort.Strings(words)
		kept = append(kept, words)
	}
	pprof.StopCPUProfile()
	runtime.GC()
	heap, _ := os.Create("heap.pprof")
	pprof.WriteHeapProfile(heap)
})");
  must("GOCACHE=$PWD/go-cache go build -o app main.go; ./app; gzip -dc < cpu.pprof > plain");
  const std::string top = "go tool pprof -top -nodefraction=0 -nodecount=9999 ";
  const Costs cpu = costs(top + "-sample_index=samples cpu.pprof", 1, 4, 6);
  EXPECT_GT(cpu.size(), 5U);
  EXPECT_EQ(ours("cpu.pprof"), cpu);
  EXPECT_EQ(ours("- < plain"), cpu);
  EXPECT_EQ(ours("heap.pprof"), costs(top + "-unit=B heap.pprof", 1, 4, 6));
}

TEST_F(OtherProducers, Jemalloc) {
  build_leaker("-ljemalloc");
  if (run("MALLOC_CONF=prof:false,abort_conf:true ./app").status != 0)
    GTEST_SKIP() << "needs a jemalloc that was built with its profiler";
  must("MALLOC_CONF=prof:true,prof_final:true,lg_prof_sample:16 ./app; mv jeprof.*.heap out");
  expect_as_by("jeprof", "out");
  expect_refusal("head -n 5 out > cut; prof report cut", 1, "cut short");

  must("mkdir old; mv app old; gcc -O2 $W/stepped.c -o app");
  EXPECT_THAT(must("prof report out").err, HasSubstr("app is missing or has been rebuilt"));
  EXPECT_GT(ours("--debug-dir old out")["large"].first, 1e6);
}

TEST_F(OtherProducers, Gperftools) {
  if (!has_program("google-pprof")) GTEST_SKIP() << "needs the pprof that gperftools had before 2.17";
  build_leaker("-ltcmalloc");
  must("HEAPPROFILE=out ./app");
  expect_as_by("google-pprof", "out.0001.heap");
  EXPECT_EQ(ours("out.0001.heap")["large"].first, 20 << 20);
}

TEST_F(OtherProducers, GperftoolsCpuProfile) {
  if (!has_program("google-pprof")) GTEST_SKIP() << "needs the pprof that gperftools had before 2.17";
  build("shares.c", "-g -Wl,--no-as-needed -lprofiler");
  must("CPUPROFILE=out CPUPROFILE_FREQUENCY=1000 ./app 0.6");
  Costs theirs = costs("google-pprof --text app out 2>/dev/null | sed 's/ (inline)//'", 1, 4, 6);
  Costs mine = ours("out");
  const auto expect_same = [&](const char* name) {
    EXPECT_EQ(mine[name].second, theirs[name].second) << name;
    EXPECT_EQ(ours("--value cpu out")[name].second, 1e6 * mine[name].second) << name;
  };
  for (const char* leaf : {"light", "heavy"}) {
    expect_same(leaf);
    EXPECT_GT(mine[leaf].second, 0) << leaf;
  }
  for (const char* caller : {"work", "main"}) {
    expect_same(caller);
    EXPECT_TRUE(mine[caller].second > 0 || is_aarch64()) << caller;  // There Debian's gperftools finds no callers.
  }
  expect_refusal("head -c 100 out > cut; prof report cut", 1, "gperftools that is cut short");
}

}  // namespace
}  // namespace prof::test
