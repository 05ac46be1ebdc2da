// Says what to capture from PHP's engine, and names the frames that have been.
#pragma once

#include "jit/reading/runtime_reader.h"

namespace prof::php {

std::optional<Recipe> recipe_for(const Mapping& mapping);
std::unique_ptr<RuntimeReader> make_zend_reader(const Recipe& recipe, ElfRange loop, const Mapping& mapping,
                                                const ReaderInputs& inputs);
ReaderOpening open_zend_reader(const ReaderInputs& inputs);

}  // namespace prof::php
