#include "core/profile/transform/short_names.h"

#include <gmock/gmock.h>

#include <random>

#include "core/profile/view/libraries.h"
#include "core/profile/view/spelling.h"

namespace prof {
namespace {

std::vector<std::string> shortened(const std::vector<std::string>& names) {
  Profile profile;
  for (const std::string& name : names)
    profile.locations.push_back({.lines = {{append(profile.functions, Function{name})}}});
  std::vector<std::string> briefs;
  briefs.reserve(names.size());
  for (const std::string& name : names) briefs.push_back(short_name_in(profile, name));
  shorten_names(profile);
  for (size_t index = 0; index < names.size(); ++index) EXPECT_EQ(profile.functions[index].name, briefs[index]);
  return briefs;
}

TEST(Spelling, DropsWhatPeopleDoNotWrite) {
  for (const auto& [name, brief] : std::initializer_list<std::pair<std::string_view, std::string_view>>{
           {"std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >::compare",
            "std::string::compare"},
           {"std::operator<< <std::char_traits<char> >", "std::operator<<"},
           {"(anonymous namespace)::Parser<3>::operator->", "Parser::operator->"},
           {"app::work(int, std::pair<int, long> const&) const::{lambda(long)#2}::operator()<long>",
            "app::work::{lambda#2}::operator()"},
           {"app::work(int)::$_0::operator()", "app::work::{lambda#1}::operator()"},
           {"sum<int>", "sum"},
           {"std::ostream::put@plt", "std::ostream::put@plt"},
           {"<core::iter::Map<I,F> as core::iter::Iterator>::fold::{{closure}}", "core::iter::Map::fold::{closure}"},
           {"<&mut T as core::fmt::Display>::fmt", "core::fmt::Display::fmt"},
           {"<<a::B<u8> as a::T>::f as core::ops::FnOnce<()>>::call_once", "a::B::f::call_once"},
           {"<alloc::vec::Vec<u64>>::push::<fn(u8) -> u8>", "alloc::vec::Vec::push"},
           {"core::ptr::mut_ptr::<impl *mut T>::add", "core::ptr::mut_ptr::add"},
           {"core::iter::range::<impl core::iter::Iterator for core::ops::Range<A>>::next",
            "core::iter::range::Range::next"}})
    EXPECT_EQ(spelled(name), brief);
  for (const std::string_view name : {"main", "<module>", "Shop.<init>", "f.<locals>.<lambda>",
                                      "main.Sum[go.shape.int]", "a::b<c", "Shop::Cart#total"})
    EXPECT_EQ(spelled(name), name);
}

TEST(ShortNames, OneFunctionIsSpeltOneWayAndTwoAreToldApart) {
  EXPECT_THAT(
      shortened({"f::{lambda}::operator()", "f(int)::{lambda(long)#1}::operator()", "f::{lambda#2}::operator()"}),
      testing::ElementsAre("f::{lambda#1}::operator()", "f::{lambda#1}::operator()", "f::{lambda#2}::operator()"));
  EXPECT_THAT(shortened({"std::vector<long int>::size", "std::vector<long, std::allocator<long> >::size",
                         "std::vector<shop::Item<int>*>::size"}),
              testing::ElementsAre("std::vector<long>::size", "std::vector<long>::size", "std::vector<Item*>::size"));
  EXPECT_THAT(shortened({"<a::B as core::fmt::Debug>::fmt", "<a::B as core::fmt::Display>::fmt"}),
              testing::ElementsAre("<B as Debug>::fmt", "<B as Display>::fmt"));
  EXPECT_THAT(shortened({"f<a::T>", "f<b::T>"}), testing::ElementsAre("f #1", "f #2"));
}

TEST(Spelling, AnyTextIsSpeltInBoundedRoom) {
  constexpr std::array kPieces = {"<",    ">",      "(",     ")", "::",     "operator", "{lambda", "#",  "}",
                                  " as ", "<impl ", " for ", "&", "const ", ",",        "a",       "$_", "-"};
  std::mt19937 random(20);
  for (int round = 0; round < 20'000; ++round) {
    std::string name = "a";
    for (auto left = random() % 12; left > 0; --left) name += kPieces[random() % kPieces.size()];
    for (const int depth : {0, 2, kWholeSpelling})
      EXPECT_LE(spelled(name.substr(round % 2), depth).size(), 4 * name.size() + 16) << name;
  }
  std::string deep = "a::b";
  for (int level = 0; level < 3000; ++level) deep = "a::b<" + deep + ">";
  EXPECT_EQ(spelled(deep), "a::b");
  EXPECT_FALSE(spelled(deep, kWholeSpelling).empty());
}

TEST(StandardLibrary, FileDecidesAndNameOnlyWithoutOne) {
  const auto is_standard = [](const char* name, const char* file) {
    return is_standard_library({name, "", file}, "/app");
  };
  EXPECT_TRUE(is_standard("operator()", "/usr/include/c++/12/bits/std_function.h"));
  EXPECT_FALSE(is_standard("std::hash<Item>::operator()", "/src/item.h"));
  EXPECT_TRUE(is_standard("<core::iter::Map<I> as core::iter::Iterator>::fold", ""));
  EXPECT_FALSE(is_standard("<shop::Item as core::fmt::Debug>::fmt", ""));
  EXPECT_FALSE(is_standard("<u8 as shop::Priced>::price", ""));
  EXPECT_TRUE(is_standard("net/http.(*conn).serve", "/usr/lib/go/src/net/http/server.go"));
  EXPECT_TRUE(is_standard("runtime.mallocgc", "runtime/malloc.go"));
  EXPECT_FALSE(is_standard("go.uber.org/zap.New", "zap/logger.go"));
  EXPECT_FALSE(is_standard("main.sort", "main.go"));
}

}  // namespace
}  // namespace prof
