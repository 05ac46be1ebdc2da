// Drives the reader of HotSpot over a memory that is made of the input.
#pragma once

#include "core/base/byte_reader.h"

namespace prof::test {

void hotspot(Bytes input);

}  // namespace prof::test
