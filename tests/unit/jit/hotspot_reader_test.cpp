// The reader of HotSpot, on a real JVM whose memory is made to look damaged, or of another version.
#include "jit/runtimes/java/hotspot_reader.h"

#include <gmock/gmock.h>

#include <random>

#include "core/binary/symbol_table.h"
#include "core/process/procfs.h"
#include "core/source/thread_capture.h"
#include "core/unwind/unwinder.h"
#include "jit/runtimes/java/method_names.h"
#include "tests/support/sandbox.h"

namespace prof::test {
namespace {

class RealJvm : public testing::Test, public Sandbox {
 protected:
  void SetUp() override {
    if (run("command -v javac").status != 0) GTEST_SKIP() << "it takes a JDK";
    must("javac -J-XX:TieredStopAtLevel=1 -d . $W/Parked.java");
    jvm_.emplace(folder(), "exec java Parked > output");
    await("grep -qs ready output");
    for (const MappedFile& mapped : executable_mappings(jvm_->pid())) {
      space_.add(resolve_mapping(mapped, modules_));
      if (mapped.path.ends_with("/libjvm.so")) library_ = *space_.find(mapped.range.start);
    }
    RemoteMemory memory(std::bind_front(read_process_memory, jvm_->pid()), library_.range.start);
    std::map<std::string_view, uint64_t> addresses;
    for_each_variable(*library_.elf(), [&](const Symbol& symbol) {
      addresses[symbol.name] = library_.to_process(symbol.range.start).value;
    });
    structs = java::VmStructs::read(memory, [&](std::string_view name) { return addresses[name]; });
  }

  /// Opens a reader, with `damage` done to all that it reads. Gives its refusal, or the names of all threads and
  /// frames.
  std::string read_all_threads(const std::function<void(uint64_t address, std::span<uint8_t>)>& damage) {
    const MemoryReader reader = [&](ProcessAddress address, std::span<uint8_t> out) {
      const size_t size = read_process_memory(jvm_->pid(), address, out);
      damage(address.value, out.first(size));
      return size;
    };
    RemoteMemory memory(reader, library_.range.start);
    ManagedFrames names;
    const Architecture& cpu = host_architecture();
    const ReaderOpening opening = java::open_reader_with(structs, {{&library_, 1}, cpu, memory, names});
    if (!opening.reader) return opening.refusal;
    std::string all;
    Walk walk;
    ThreadCapture capture;
    for (const int32_t tid : list_threads(jvm_->pid())) {
      if (!capture_blocked(jvm_->pid(), tid, 64 << 10, capture)) continue;
      const Snapshot snapshot = capture.snapshot();
      const Registers registers = sampled_registers(cpu, snapshot.registers, snapshot.register_mask);
      const StackMemory stack({registers.get(cpu.stack_pointer).value_or(0)}, snapshot.stack, false);
      unwinder_.walk({.space = space_, .time = now(), .runtime = opening.reader.get()}, registers, stack, walk);
      (all += opening.reader->name_of_thread(tid, "", now())) += '\n';
      for (const Frame& frame : walk.frames) {
        for (const GeneratedCode& code : names.describe(frame.managed)) (all += code.name) += '\n';
      }
    }
    return all;
  }

  java::VmStructs structs;

 private:
  std::optional<Job> jvm_;
  ModuleTable modules_;
  AddressSpace space_;
  Mapping library_;
  Unwinder unwinder_{host_architecture()};
};

TEST_F(RealJvm, DamageIsSurvivedAndWhatIsNotKnownIsRefused) {
  using testing::HasSubstr;
  const auto none = [](uint64_t, std::span<uint8_t>) {};
  const std::string clean = read_all_threads(none);
  EXPECT_THAT(clean, HasSubstr("\nparked-in-a-deadlock-left\n"));
  EXPECT_THAT(clean, HasSubstr("\nlong Parked.middle(long, long)\n"));

  int changed = 0;
  for (uint32_t seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    changed +=
        clean != read_all_threads([&](uint64_t, std::span<uint8_t> bytes) {
          for (size_t at = random() % (64U << seed % 8); at < bytes.size(); at += 1 + random() % (64U << seed % 8))
            bytes[at] = static_cast<uint8_t>(random() % 2 == 0 ? random() : 0xff);
        });
  }
  EXPECT_GT(changed, 50);

  const uint64_t version = structs.field({"Abstract_VM_Version::_vm_major_version"}).offset;
  EXPECT_THAT(read_all_threads([&](uint64_t address, std::span<uint8_t> bytes) {
                if (version - address < bytes.size()) bytes[version - address] = 99;
              }),
              HasSubstr("it is HotSpot 99, and this prof knows 8 to"));
  structs.fields.erase("ConstMethod::_name_index");
  EXPECT_EQ(read_all_threads(none), "its tables do not describe ConstMethod::_name_index");
}

TEST(JavaNames, AreThoseOfThePerfMapAndStayTheSameAcrossRuns) {
  EXPECT_EQ(java::long_name("shop/Cart", "sum", "([[JLjava/lang/String;)V"),
            "void shop.Cart.sum(long[][], java.lang.String)");
  for (const char* broken : {"", "(", "(Q)V", "()", "()VV", "([", "(La"})
    EXPECT_EQ(java::long_name("A", "b", broken), "") << broken;
  const auto shown = [](const char* holder, const char* name) {
    return java::tidy(java::long_name(holder, name, "()V")).value_or(JitName{}).name;
  };
  EXPECT_EQ(shown("shop/Cart$$Lambda$14+0x0000000800c03000", "run"), "shop.Cart$$Lambda.run");
  EXPECT_EQ(shown("java/lang/invoke/LambdaForm$MH+0x00007f10", "invoke"), "java.lang.invoke.LambdaForm$MH.invoke");
  EXPECT_EQ(shown("shop/CartTest", "adds (twice) an item"), "shop.CartTest.adds (twice) an item");
  EXPECT_EQ(java::source_path("shop/Cart$Line", "Cart.kt"), "shop/Cart.kt");
}

}  // namespace
}  // namespace prof::test
