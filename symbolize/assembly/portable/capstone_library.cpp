#include "symbolize/assembly/capstone_library.h"

namespace prof {

CapstoneLibrary load_capstone() { return {cs_open, cs_disasm, cs_free}; }

}  // namespace prof
