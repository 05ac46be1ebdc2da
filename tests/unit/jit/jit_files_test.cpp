#include "jit/files/jit_files.h"

#include <gmock/gmock.h>

#include <random>

#include "jit/runtimes/runtime.h"
#include "tests/support/sandbox.h"

namespace prof::test {
namespace {

using testing::HasSubstr;

/// Writes jitdump records.
struct Dump {
  template <class T>
  std::string bytes_of(T value) const {
    std::string bytes(reinterpret_cast<const char*>(&value), sizeof value);
    if (is_swapped) std::ranges::reverse(bytes);
    return bytes;
  }
  std::string words(std::initializer_list<uint32_t> values) const {
    std::string bytes;
    for (const uint32_t value : values) bytes += bytes_of(value);
    return bytes;
  }
  std::string record(uint32_t kind, uint64_t time, std::initializer_list<uint64_t> values,
                     const std::string& rest = "") const {
    std::string body = words({kPid, kPid});
    for (const uint64_t value : values) body += bytes_of(value);
    return words({kind, static_cast<uint32_t>(16 + body.size() + rest.size())}) + bytes_of(time) + body + rest;
  }

  std::string header(uint64_t flags = 0) const {
    return words({0x4A695444, 1, 40, 62, 0, kPid, 0, 0}) + bytes_of(flags);
  }
  std::string load(uint64_t time, uint64_t address, uint64_t size, const std::string& name) const {
    return record(0, time, {address, address, size, time}, name + '\0' + std::string(size, '\x90'));
  }
  std::string move(uint64_t time, uint64_t from, uint64_t to, uint64_t size, uint64_t loaded) const {
    return record(1, time, {to, from, to, size, loaded});
  }

  static constexpr uint32_t kPid = 4321;
  bool is_swapped = false;
};

struct Reading {
  std::string name_at(uint64_t address, Nanoseconds time) const {
    const Code* code = code_at(map.timelines(std::array{ProcessAddress{address}}).front(), time);
    return code == nullptr ? "-" : std::string(code->name);
  }

  CodeMap map;
  UnwindRecords unwinding;
  CycleClock cycles;
  JitdumpParser dump{map, unwinding, cycles};
  PerfMapParser lines;
};

TEST(Jitdump, CodeCanStillMoveAfterACompaction) {
  const Dump dump;
  Reading reading;
  reading.dump.feed(dump.header() + dump.load(1, 0x500, 16, "first") + dump.load(2, 0x100, 16, "replaced") +
                    dump.load(3, 0x100, 16, "mover"));
  reading.dump.follow(reading.map.compact(std::array{Nanoseconds{4}}));
  EXPECT_EQ(reading.map.all().size(), 2U);
  reading.dump.feed(dump.move(5, 0x100, 0x200, 16, 3));
  EXPECT_EQ(reading.name_at(0x208, 6), "mover");
}

TEST(JitFiles, ResultDependsNeitherOnOrderNorOnWhereTheFilesAreSplit) {
  std::mt19937 random(9);
  for (const bool is_swapped : {false, true}) {
    // Loads that overlap and reuse addresses. The truth is kept slot by slot.
    const Dump out{is_swapped};
    std::vector<std::string> records;
    std::map<std::pair<uint64_t, Nanoseconds>, std::string> truth;
    std::array<std::string, 8> slots;
    for (uint64_t time = 10; time <= 120; time += 10) {
      const uint64_t first = random() % 7;
      const uint64_t count = 1 + random() % 2;
      records.push_back(out.load(time, 0x100 + 4 * first, 4 * count, "f" + std::to_string(time)));
      std::fill_n(slots.begin() + first, count, "f" + std::to_string(time));
      for (uint64_t slot = 0; slot < slots.size(); ++slot) {
        if (!slots[slot].empty()) truth[{0x100 + 4 * slot + 3, time + 5}] = slots[slot];
      }
    }
    const std::string map_text = "100 20 shadowed by the dump\r\n0x200 0x10 only in the map\n";
    truth[{0x208, 50}] = "only in the map";

    size_t size = out.header().size();
    for (const std::string& record : records) size += record.size();
    for (size_t split = 0; split <= size; ++split) {
      std::ranges::shuffle(records, random);
      std::string dump_text = out.header();
      for (const std::string& record : records) dump_text += record;
      // Each file's two pieces keep their order, and are interleaved at random.
      std::array<std::vector<std::string>, 2> pieces = {
          {{dump_text.substr(split), dump_text.substr(0, split)},
           {map_text.substr(split % map_text.size()), map_text.substr(0, split % map_text.size())}}};
      std::array order{0U, 0U, 1U, 1U};
      std::ranges::shuffle(order, random);
      Reading reading;
      for (const size_t file : order) {
        file == 0 ? reading.dump.feed(pieces[0].back()) : reading.lines.feed(pieces[1].back(), 1, reading.map);
        pieces[file].pop_back();
        reading.name_at(0x208, 50);  // A look-up that comes too soon must leave no trace.
      }
      reading.dump.finish();
      ASSERT_EQ(reading.dump.problem() + reading.lines.problem(), "");
      for (const auto& [where, name] : truth) ASSERT_EQ(reading.name_at(where.first, where.second), name) << split;
    }
  }
}

TEST(Jitdump, MovedCodeTakesItsNameAlong) {
  const Dump out;
  Reading reading;
  reading.dump.feed(out.header() + out.load(10, 0x100, 8, "mover") + out.move(20, 0x100, 0x200, 8, 10));
  EXPECT_EQ(reading.name_at(0x104, 5) + reading.name_at(0x104, 15) + reading.name_at(0x104, 25), "movermover-");
  EXPECT_EQ(reading.name_at(0x204, 25), "mover");
}

TEST(Jitdump, CycleCountsBecomeMonotonicTimes) {
  const Dump out;
  Reading reading;
  const uint64_t first = CycleClock::cycles();
  usleep(5000);
  const Nanoseconds before = now();
  usleep(5000);
  const uint64_t second = CycleClock::cycles();
  usleep(5000);
  reading.dump.feed(out.header(1) + out.load(first, 0x100, 8, "first") + out.load(second, 0x100, 8, "second"));
  EXPECT_EQ(reading.name_at(0x100, before), "first");
  EXPECT_EQ(reading.name_at(0x100, now()), "second");
}

TEST(Jitdump, LinesAreRightWithAndWithoutTheBiasOfAnElfHeader) {
  for (const uint64_t bias : {0, 64}) {
    const Dump out;
    std::string file = out.header();
    // The second function has its first line late, where it might be taken for a biased one.
    for (const auto& [start, first] : {std::pair<uint64_t, uint64_t>{0x1000, 0}, {0x2000, 64}}) {
      std::string body = out.bytes_of(start) + out.bytes_of(uint64_t{2});
      for (const uint64_t offset : {first, uint64_t{90}})
        body += out.bytes_of(start + offset + bias) + out.words({7, 0}) + "a.jl" + '\0';
      file += out.words({2, static_cast<uint32_t>(16 + body.size()), 0, 0}) + body + out.load(start, start, 100, "f");
    }
    Reading reading;
    reading.dump.feed(file);
    std::vector<uint64_t> offsets;
    for (const Code& code : reading.map.all()) {
      for (const CodeLine& line : *code.lines) offsets.push_back(line.offset);
    }
    EXPECT_THAT(offsets, testing::ElementsAre(0, 90, 64, 90)) << bias;
  }
}

TEST(Jitdump, DamageCostsOnlyItself) {
  const Dump out;
  const std::string last = out.load(20, 0x200, 8, "after");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {out.words({0, 3, 0, 0}) + last, "impossible size 3"},
      {out.words({0, UINT32_MAX, 0, 0}) + last, "impossible size"},
      {out.words({0, 1 << 20, 0, 0}) + last, "cut short"},
      {out.record(77, 15, {}) + last, "unknown kind 77"},
      {out.record(0, 15, {1, 2}) + last, "malformed load"},
      {last + last.substr(0, 30), "cut short"}};
  for (const auto& [rest, problem] : cases) {
    Reading reading;
    reading.dump.feed(out.header() + out.load(10, 0x100, 8, "before") + rest);
    reading.dump.finish();
    EXPECT_EQ(reading.name_at(0x100, 30) + reading.name_at(0x200, 30), "beforeafter") << problem;
    EXPECT_THAT(reading.dump.problem(), HasSubstr(problem));
  }
  Reading reading;
  reading.dump.feed(std::string(100, 'x') + last);
  EXPECT_EQ(reading.dump.problem(), "is not a jitdump");
  EXPECT_TRUE(reading.map.all().empty());
}

TEST(PerfMap, ReadsTheSameHoweverItWasSaved) {
  for (const char* text : {"a0 10 my; name\n", "a0 10 my; name",
                           "\xef\xbb\xbf"
                           "A0 10 my; name\r\n",
                           "\n  0x00a0\t0X10\tmy; name  \n\n"}) {
    Reading reading;
    reading.lines.feed(text, 0, reading.map);
    reading.lines.finish(reading.map);
    EXPECT_EQ(reading.name_at(0xaf, 1) + reading.name_at(0xb0, 1) + reading.lines.problem(), "my; name-") << text;
  }
}

TEST(PerfMap, OutlastsADumpThatWasCutOffAndFollowsReuse) {
  const Dump out;
  Reading reading;
  reading.dump.feed(out.header() + out.load(10, 0x100, 8, "dumped"));
  reading.lines.feed("100 8 listed\n", 5, reading.map);
  reading.lines.feed("100 8 overlapped\nf0 20 reused\n", 50, reading.map);
  EXPECT_EQ(reading.name_at(0x100, 20), "dumped");
  EXPECT_EQ(reading.name_at(0x100, 60), "reused");
}

TEST(PerfMap, RewrittenFileIsReadAgainWithoutGrowing) {
  const Sandbox box;
  box.write("map", "");
  TailedFile file(open_regular_file(box.path("map")), "map");
  Reading reading;
  for (int round = 0; round < 10; ++round) {
    box.write("map", "100 8 steady\n200 8 version" + std::to_string(round) + "\n");
    file.read_new([&](std::string_view bytes) { reading.lines.feed(bytes, round, reading.map); },
                  [&] { reading.lines.restart(reading.map); });
  }
  EXPECT_EQ(reading.map.all().size(), 11U);
  EXPECT_EQ(reading.name_at(0x200, 4), "version4");
}

TEST(Runtimes, NamesAreStableAcrossTiersAndRuns) {
  const auto tidied = [](std::string_view raw, const char* module = "") {
    const JitName name = tidy_name(raw, runtime_of_module(module)).value_or(JitName{"-"});
    return name.name + (name.file.empty() ? "" : "|" + name.file + "|" + std::to_string(name.line));
  };
  for (const char* raw :
       {"JS:~get x /my app/a.js:3:9", "JS:^get x /my app/a.js:3:9", "LazyCompile:*get x file:///my app/a.js:3"}) {
    EXPECT_EQ(tidied(raw), "get x|/my app/a.js|3");
  }
  EXPECT_EQ(tidied("Eval:~ /a.js:1:1"), "(anonymous a.js:1)|/a.js|1");
  for (const std::string tier : {"+", "+'", "*'", "o+", "o*", "o^", "o*'"}) {
    EXPECT_EQ(tidied("JS:" + tier + "open /a.js:2:1"), "open|/a.js|2");
    EXPECT_EQ(tidied("JS:" + tier + " /a.js:2:1"), "(anonymous a.js:2)|/a.js|2");
  }
  EXPECT_EQ(tidied("JS:o /a.js:2:1") + tidied("JS:~* /a.js:2:1"), "o|/a.js|2*|/a.js|2");
  EXPECT_EQ(tidied("JS:~GET /users /a.js:2:1"), "GET /users|/a.js|2");
  EXPECT_EQ(tidied("JS:~f file:///my%20app/%C3%A9.mjs:2:1"), "f|/my app/\u00e9.mjs|2");
  EXPECT_EQ(tidied("JS:add-2-liftoff"), "add");
  EXPECT_EQ(tidied("julia_step_2!_341") + tidied("japi1__include_15.2") + tidied("julia_main"), "step_2!_include-");
  EXPECT_EQ(tidied("py::Cart.total:/shop.py"), "Cart.total|/shop.py|0");
  EXPECT_EQ(tidied("void a.B$$Lambda$14/0x08c03000.run()", "libjvm.so"), "a.B$$Lambda.run");
  EXPECT_EQ(tidied("void a.B.run()"), "-");
  EXPECT_EQ(tidied("instance valuetype [Lib]T [Shop] Shop.Cart::Age(int32)[QuickJitted]", "libcoreclr.so"),
            "Shop.Cart::Age");
  const auto method = [&](const std::string& name) {
    return tidied("instance void [Shop] " + name + "()[QuickJitted]", "libcoreclr.so");
  };
  EXPECT_EQ(method("Shop.Cart+<Pay>d__5::MoveNext"), "Shop.Cart::Pay");
  EXPECT_EQ(method("Shop.Cart`1+<Pay>d__5`1[System.__Canon,Shop.A+<B>d__1]::MoveNext"), "Shop.Cart`1::Pay");
  EXPECT_EQ(method("Shop.Cart+<>c+<<Pay>b__0_0>d::MoveNext"), "Shop.Cart+<>c::<Pay>b__0_0");
  for (const char* other : {"Builder`1+Box`1[Shop.Cart+<Pay>d__5]::MoveNext", "Shop.Cart+<Pay>d__5::Dispose", "A::B"})
    EXPECT_EQ(method(other), other);
}

}  // namespace
}  // namespace prof::test
