// The fuzz target for the reading of V8.
#pragma once

#include "core/base/byte_reader.h"

namespace prof::test {

/// Walks and names frames in a process whose heap and stack are made from `input`.
void v8_heap(Bytes input);

}  // namespace prof::test
