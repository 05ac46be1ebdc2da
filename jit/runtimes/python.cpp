// CPython 3.12 and later. It can enter each Python function through a small trampoline of its own, which it lists in a
// perf map. That slows calls and lowers the depth to which they can recurse, so it is done only on request.
#include "core/base/text.h"
#include "jit/runtime.h"

namespace prof {
namespace {

bool is_own_module(std::string_view name) { return starts_with_any(name, {"python3", "libpython3"}); }

bool switch_on(Launch& launch) {
  if (!launch.opted_in.contains("python") || !Launch::setting("PYTHONPERFSUPPORT").empty() ||
      !Launch::setting("PYTHON_PERF_JIT_SUPPORT").empty()) {
    return false;
  }
  launch.environment["PYTHONPERFSUPPORT"] = "1";
  return true;
}

// As in "py::Cart.total:/srv/shop.py".
std::optional<JitName> tidy(std::string_view raw) {
  if (!raw.starts_with("py::")) return std::nullopt;
  raw.remove_prefix(4);
  const size_t colon = std::min(raw.find(':'), raw.size());
  return JitName{std::string(raw.substr(0, colon)), std::string(raw.substr(std::min(colon + 1, raw.size())))};
}

bool is_plumbing(std::string_view name, std::string_view file) {
  return file.starts_with("<frozen ") ||
         starts_with_any(name, {"_PyEval_", "PyEval_Eval", "_PyObject_Vectorcall", "PyObject_Vectorcall",
                                "_PyObject_MakeTpCall", "_PyObject_Call", "PyObject_Call", "_PyFunction_Vectorcall",
                                "cfunction_", "method_vectorcall", "py_trampoline"});
}

}  // namespace

extern const Runtime kPython{.name = "python",
                             .is_own_module = is_own_module,
                             .switch_on = switch_on,
                             .is_opt_in = true,
                             .users_switch = std::string_view("\0perf\0", 6),
                             .wrapping_advice = "give --jit=python; it needs Python 3.12 or later, and slows calls",
                             .attaching_advice = "start it with PYTHONPERFSUPPORT=1; it needs Python 3.12 or later",
                             .tidy = tidy,
                             .has_distinct_names = true,
                             .is_plumbing = is_plumbing};

}  // namespace prof
