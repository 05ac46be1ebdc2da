// Drives the readers of Python, Ruby and PHP over a made-up capture, heap and walk.
#pragma once

#include "core/base/byte_reader.h"

namespace prof::test {

void interpreters(Bytes input);

}  // namespace prof::test
