// Names the frames of V8's code in a walk: JavaScript in every tier, regular expressions and builtins.
#pragma once

#include "jit/reading/runtime_reader.h"
#include "jit/runtimes/node/builtins.h"

namespace prof::node {

/// `inputs.mappings` is not used.
std::unique_ptr<RuntimeReader> make_v8_reader(const ReaderInputs& inputs, const Layout& layout,
                                              Builtins::Source builtins);

ReaderOpening open_v8_reader(const ReaderInputs& inputs);

}  // namespace prof::node
