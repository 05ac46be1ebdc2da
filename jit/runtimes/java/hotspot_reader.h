// Reads a HotSpot JVM from outside.
#pragma once

#include "jit/reading/runtime_reader.h"
#include "jit/runtimes/java/vm_structs.h"

namespace prof::java {

/// As Runtime::open_reader.
ReaderOpening open_reader(const ReaderInputs& inputs);
/// Likewise, once its tables have been read.
ReaderOpening open_reader_with(const VmStructs& structs, const ReaderInputs& inputs);

}  // namespace prof::java
