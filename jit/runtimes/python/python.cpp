// CPython, whose frames are captured with each sample. From 3.12 it can also enter each Python function through a small
// trampoline of its own, which it lists in a perf map. That slows calls and lowers the depth to which they can recurse,
// so it is done only on request.
#include <fmt/format.h>

#include "core/base/text.h"
#include "jit/reading/interpreter_file.h"
#include "jit/runtimes/python/cpython_reader.h"
#include "jit/runtimes/python/layout.h"
#include "jit/runtimes/runtime.h"

namespace prof::python {
namespace {

bool is_own_module(std::string_view name) { return starts_with_any(name, {"python3", "libpython3"}); }

bool is_linked_into(const ElfFile& program) { return exports(program, "_PyEval_EvalFrameDefault"); }

std::optional<Recipe> recipe_for(const Mapping& mapping) {
  const Build build = identify(mapping);
  return build.layout ? std::optional(build.layout->recipe()) : std::nullopt;
}

bool switch_on(Launch& launch) {
  if (!launch.opted_in.contains("python") || !Launch::setting("PYTHONPERFSUPPORT").empty() ||
      !Launch::setting("PYTHON_PERF_JIT_SUPPORT").empty()) {
    return false;
  }
  launch.environment["PYTHONPERFSUPPORT"] = "1";
  return true;
}

/// From a name such as libpython3.11.so.1.0; 0 if it does not tell.
int minor_version(std::string_view module) {
  std::string_view name = base_name(module);
  take_until(name, '.');
  return parse_integer<int>(name.substr(0, name.find_first_not_of("0123456789"))).value_or(0);
}

/// By -E or -I, alone or among other letters, before the script's own arguments.
bool ignores_environment(std::string_view arguments) {
  take_until(arguments, '\0');
  while (arguments.starts_with('-')) {
    const std::string_view option = take_until(arguments, '\0');
    const size_t with_value = option.starts_with("--") ? 0 : option.find_first_of("cmWX");
    if (option.find_first_of("EI") < with_value) return true;
    if (with_value == std::string_view::npos) continue;
    if (option[with_value] == 'c' || option[with_value] == 'm') break;
    if (with_value + 1 == option.size()) take_until(arguments, '\0');
  }
  return false;
}

std::string explain_lack_of_names(const NamelessProcess& process) {
  constexpr int kFirstWithMap = 12;
  const int version = minor_version(process.module);
  if (process.is_off) return "leave out --jit=off";
  if (version != 0 && version < kFirstWithMap)
    return fmt::format("that takes Python 3.12 or later, and this is 3.{}", version);
  if (ignores_environment(process.view.arguments))
    return "with -E or -I it ignores PYTHONPERFSUPPORT, so start it with -X perf";
  if (process.view.variable("PYTHONPERFSUPPORT") == "1")
    return "it had PYTHONPERFSUPPORT=1, which only Python 3.12 and later heed, and not in every build";
  if (process.launch != nullptr && !process.launch->opted_in.contains("python"))
    return "give --jit=python; it needs Python 3.12 or later, and slows calls";
  return process.explain_variable("PYTHONPERFSUPPORT", "1", "PYTHONPERFSUPPORT=1");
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

const Runtime kRuntime{.name = "python",
                       .is_own_module = is_own_module,
                       .is_linked_into = is_linked_into,
                       .open_reader = open_cpython_reader,
                       .recipe_for = recipe_for,
                       .landmark = "_PyEval_EvalFrameDefault",
                       .switch_on = switch_on,
                       .is_opt_in = true,
                       .users_switch = std::string_view("\0perf\0", 6),
                       .explain_lack_of_names = explain_lack_of_names,
                       .tidy = tidy,
                       .has_distinct_names = true,
                       .is_plumbing = is_plumbing};

}  // namespace prof::python
