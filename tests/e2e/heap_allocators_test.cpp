// Every allocator, shared or linked in, gives the same exact figures; and those that cannot be seen are said to be.
#include <fmt/format.h>

#include "tests/e2e/heap_test.h"

namespace prof::test {
namespace {

struct Allocator {
  const char* name;
  const char* flags;
};

class EachAllocator : public HeapTest, public testing::WithParamInterface<Allocator> {};

TEST_P(EachAllocator, CountsAndBytesAreExactAtIntervalOne) {
  build_allocations(GetParam().flags);
  profile_heap("--interval 1 -- ./app exact");
  EXPECT_THAT(messages, Not(ContainsRegex("warning|estimates")));
  const Stacks objects = value("alloc_objects");
  const Stacks bytes = value("alloc_space");
  const Stacks live = value("inuse_space");
  const bool has_mallocx = std::string_view(GetParam().flags).starts_with("-DWITH_MALLOCX");
  using Figures = std::array<int64_t, 3>;
  for (const auto& [site, expected] :
       std::map<std::string, Figures>{{"malloc", {100, 10'000, 0}},
                                      {"aligned", {5, 5120, 0}},
                                      {"realloc", {3, 7000, 4000}},
                                      {"new", {8, 2048, 0}},
                                      {"spike", {10, 10 << 20, 0}},
                                      {"mallocx", has_mallocx ? Figures{3, 600, 300} : Figures{}}}) {
    const std::string stack = kToMain + "site_" + site + ";$";
    EXPECT_EQ((Figures{objects.count(stack), bytes.count(stack), live.count(stack)}), expected)
        << site << bytes.heaviest();
  }
  EXPECT_EQ(value("peak_space").count(";site_"), (10 << 20) + 4000);
  EXPECT_EQ(value("temporary_objects").count(";site_(malloc|spike);"), 101);
}

INSTANTIATE_TEST_SUITE_P(
    Heap, EachAllocator,
    testing::Values(Allocator{"Glibc", ""}, Allocator{"StaticLibstdcxx", "-static-libstdc++"},
                    Allocator{"Jemalloc", "-DWITH_MALLOCX -ljemalloc"}, Allocator{"Tcmalloc", "-ltcmalloc_minimal"},
                    Allocator{"Mimalloc", "-DABORTS_FOR_WANT_OF_MEMORY -lmimalloc"},
                    Allocator{"LinkedInJemalloc", "-DWITH_MALLOCX -l:libjemalloc_pic.a"},
                    Allocator{"LinkedInJemallocStripped", "-DWITH_MALLOCX -s -rdynamic -l:libjemalloc_pic.a"},
                    Allocator{"LinkedInTcmalloc", "-no-pie -l:libtcmalloc_minimal.a"}),
    [](const auto& parameter) { return parameter.param.name; });

class HeapAllocators : public HeapTest {
 protected:
  /// A jemalloc that leaves malloc alone, in libprefixed.a.
  void build_prefixed_jemalloc(const std::string& prefix) const {
    must(
        "library=$(gcc -print-file-name=libjemalloc_pic.a); nm $library 2>/dev/null | awk '$2 ~ /^[TW]$/ && $3 !~ "
        "/^je_/ { print $3, \"" +
        prefix + "\" $3 }' | sort -u > names; objcopy --redefine-syms names $library libprefixed.a");
  }
};

TEST_F(HeapAllocators, RustWithLinkedInJemallocHasWholeDemangledStacks) {
  build_prefixed_jemalloc("_rjem_");
  must("rustc -O $W/linked_in.rs -L . -l static=prefixed -l stdc++ -o app");
  profile_heap("--interval 1 -- ./app", ordinary_prof());
  const std::string stack = kToMain + ".*;linked_in::main;linked_in::build_table;$";
  EXPECT_EQ(value("alloc_space").count(stack), 80'000) << value("alloc_space").heaviest();
  EXPECT_EQ(value("inuse_space").count(stack), 8000);
}

TEST_F(HeapAllocators, PrefixedNamesAreDivertedUnlessTheyAreStripped) {
  build_prefixed_jemalloc("je_");
  write("app.c",
        "void *je_malloc(long); void je_free(void*); int main() { je_free(je_malloc(100)); return !je_malloc(20); }");
  must("gcc app.c libprefixed.a -lm -o app");
  profile_heap("--interval 1 -- ./app");
  EXPECT_EQ(value("alloc_space").count(kToMain + "$"), 120);
  EXPECT_EQ(value("inuse_space").count(kToMain + "$"), 20);
  must("strip app");
  profile_heap("-- ./app");
  EXPECT_THAT(messages, ContainsRegex("app has jemalloc linked in, with no symbols.*prof heap -p"));
}

TEST_F(HeapAllocators, OneWhoseCallersMayRelyOnItsRegistersIsLeftAlone) {
  write("app.c",
        "static char pool[1 << 20], *next = pool; void free(void* block) {}"
        "__attribute__((noinline)) void* malloc(unsigned long size) { return (next += size + 15 & ~15) - (size + 15 & "
        "~15); }"
        "int main() { return !malloc(5); }");
  must("gcc -O2 -w -fno-builtin app.c -o app");
  profile_heap("-- ./app");
  EXPECT_THAT(messages, ContainsRegex("cannot safely divert [a-z]+ in app.*prof heap -p"));
}

TEST_F(HeapAllocators, StrippedOneThatStillExportsMallocIsSaidToBePartlyHidden) {
  build_allocations("-s -DWITH_MALLOCX -l:libjemalloc_pic.a");
  profile_heap("-- ./app exact");
  EXPECT_THAT(messages, ContainsRegex("app has jemalloc linked in.*shows freed blocks as live"));
}

TEST_F(HeapAllocators, AddressThatIsFreedUnseenIsRecordedEachTime) {
  write(
      "app.c",
      "void *malloc(long), __libc_free(void*); int main() { for (int i = 0; i < 500; ++i) __libc_free(malloc(10)); }");
  must("gcc -w app.c -o app");
  profile_heap("--interval 1 -- ./app");
  EXPECT_EQ(value("alloc_objects").count(";main;"), 500);
}

TEST_F(HeapAllocators, StaticProgramIsSeenUnlessItIsStrippedOrAScriptStartsIt) {
  write("app.c", "void *malloc(long), free(void*); int main() { free(malloc(100)); return !malloc(20); }");
  for (const std::string compiler : {"gcc -static", "gcc -static-pie", "musl-gcc -static"}) {
    must(compiler + " -w -fno-builtin app.c -o app");
    profile_heap("--interval 1 -- ./app", ordinary_prof());
    EXPECT_EQ(value("alloc_space").count(";main;$"), 120) << compiler << messages;
    EXPECT_EQ(value("inuse_space").count(";main;$"), 20) << compiler;
    EXPECT_THAT(messages, Not(HasSubstr("did not load")));
  }
  profile_heap("-- sh -c './app; true'", ordinary_prof());
  EXPECT_THAT(messages, ContainsRegex("warning: app did not load prof's shim.*static.*--inject"));
  must("strip app");
  profile_heap("-- ./app", ordinary_prof());
  EXPECT_THAT(messages, ContainsRegex("app has its C library linked in, with no symbols"));
}

TEST_F(HeapAllocators, OneInALibraryThatIsLoadedLaterIsSeenFromItsConstructorOn) {
  build_prefixed_jemalloc("je_");
  write("plugin.c",
        "void *je_malloc(long); void je_free(void*); __attribute__((constructor)) void load() { je_malloc(3); }"
        "void work() { je_free(je_malloc(100)); je_malloc(20); }");
  write("app.c",
        "#include <dlfcn.h>\n#include <pthread.h>\n#include <unistd.h>\n"
        "int main(int count) { pthread_t idle; pthread_create(&idle, 0, pause, 0);"
        "((void (*)())dlsym(dlopen(\"plugin.so\", RTLD_NOW | (count > 1 ? RTLD_DEEPBIND : 0)), \"work\"))(); }");
  must(
      "gcc -shared -fPIC plugin.c libprefixed.a -lm -o plugin.so; gcc -w -std=gnu11 -Wno-incompatible-pointer-types "
      "-pthread app.c -o app -ldl -Wl,-rpath,'$ORIGIN'");
  // This build of jemalloc has more static thread-local storage than glibc usually leaves for a late library.
  const std::string prof = "GLIBC_TUNABLES=glibc.rtld.optional_static_tls=65536 prof";
  profile_heap("--interval 1 -- ./app", prof);
  EXPECT_EQ(value("alloc_space").count(";main;work;$"), 120) << messages;
  EXPECT_EQ(value("inuse_space").count(";(work|load);$"), 23);
  EXPECT_THAT(messages, Not(HasSubstr("warning")));
  profile_heap("-- ./app deep", prof);
  EXPECT_THAT(messages, ContainsRegex("RTLD_DEEPBIND.*--inject"));
}

TEST_F(HeapAllocators, MimallocsStringsAreSeenAndItsDestroyedHeapsAreToldOf) {
  write("app.c",
        "#include <mimalloc.h>\nint main() { mi_strdup(\"four\"); mi_strndup(\"seventy\", 2); "
        "mi_heap_destroy(mi_heap_new()); }");
  must("gcc -w app.c -o app -lmimalloc");
  profile_heap("--interval 1 -- ./app");
  EXPECT_EQ(value("inuse_space").count(";main;$"), 8) << value("inuse_space").heaviest();
  EXPECT_THAT(messages, HasSubstr("mi_heap_destroy"));
}

TEST_F(HeapAllocators, MuslProgramIsProfiled) {
  write("app.c", "#include <stdlib.h>\nint main() { return !malloc(123); }");
  must("musl-gcc app.c -o app");
  profile_heap("--interval 1 -- ./app");
  EXPECT_EQ(value("inuse_space").count(";main;$"), 123) << messages;
}

TEST_F(HeapAllocators, SanitizerBuildIsRefusedOrUnderAScriptStillRuns) {
  write("app.c", "int main() { for (int i = 0; i < 9; ++i) *(volatile char*)__builtin_malloc(1 << 22) = 0; }");
  must("gcc -fsanitize=address app.c -o app");
  expect_refusal("prof heap -- ./app", 125, "built with AddressSanitizer");
  const Outcome outcome = run("prof heap -- sh -c ./app");
  EXPECT_THAT(outcome.err, HasSubstr("LeakSanitizer: detected memory leaks"));
  EXPECT_THAT(outcome.err, HasSubstr("built with AddressSanitizer"));
}

TEST_F(HeapAllocators, OtherSanitizersStillRunUnderAScript) {
  write("app.c", "int main() { return __builtin_puts(__builtin_calloc(1, 9)) < 0; }");
  for (const std::string sanitizer : {"thread", "undefined"}) {
    must("gcc -fsanitize=" + sanitizer + " app.c -o app");
    // ThreadSanitizer cannot bear as random an address space as some kernels give.
    if (run("setarch -R ./app").status != 0) continue;
    EXPECT_EQ(must("prof heap -- timeout 20 setarch -R ./app").out, "\n") << sanitizer;
  }
}

}  // namespace
}  // namespace prof::test
