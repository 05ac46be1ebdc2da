// All that has been read of one JVM's code.
#pragma once

#include "jit/reading/runtime_reader.h"
#include "jit/runtimes/java/code_cache.h"
#include "jit/runtimes/java/interpreter.h"

namespace prof::java {

struct Jvm {
  Jvm(const Layout& its, const VmStructs& structs, const ReaderInputs& inputs)
      : layout(its),
        architecture(inputs.architecture),
        memory(inputs.memory),
        names(inputs.names),
        heap(structs, layout, memory) {}

  const Layout layout;
  const Architecture& architecture;
  RemoteMemory& memory;
  ManagedFrames& names;
  JavaHeap heap;

  Methods methods{layout, memory, heap, names};
  CodeCache code{layout, memory, methods, names};
  Interpreter interpreter{layout, architecture, memory};
  /// Where a method returns to that the JVM's own code has called.
  const uint64_t call_stub_return = layout.call_stub_return.read(memory);
};

}  // namespace prof::java
