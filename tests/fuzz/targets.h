// The parsers of outside data, each driven from plain bytes. libFuzzer explores them, and a unit test replays its
// finds.
#pragma once

#include "core/base/byte_reader.h"

namespace prof::test {

struct FuzzTarget {
  std::string_view name;
  void (*run)(Bytes input);
};

std::span<const FuzzTarget> fuzz_targets();

}  // namespace prof::test
