// Names the frames that have been captured from CPython.
#pragma once

#include "jit/reading/runtime_reader.h"
#include "jit/runtimes/python/layout.h"

namespace prof::python {

std::unique_ptr<RuntimeReader> make_cpython_reader(const Layout& layout, const Mapping& mapping,
                                                   const ReaderInputs& inputs);
ReaderOpening open_cpython_reader(const ReaderInputs& inputs);

}  // namespace prof::python
