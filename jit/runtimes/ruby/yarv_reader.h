// Names the frames that have been captured from CRuby's virtual machine.
#pragma once

#include "jit/reading/runtime_reader.h"
#include "jit/runtimes/ruby/layout.h"

namespace prof::ruby {

std::unique_ptr<RuntimeReader> make_yarv_reader(const Layout& layout, const Mapping& mapping,
                                                const ReaderInputs& inputs);
ReaderOpening open_yarv_reader(const ReaderInputs& inputs);

}  // namespace prof::ruby
