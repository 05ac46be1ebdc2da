// Julia. LLVM writes its jitdump promptly, in a new folder under $JITDUMPDIR/.debug/jit.
#include "core/base/text.h"
#include "jit/runtimes/runtime.h"

namespace prof::julia {
namespace {

bool is_own_module(std::string_view name) { return name.starts_with("libjulia"); }

FrameConventions conventions(const ProcessView& /*process*/) {
  return {.keeps_frame_records = true, .starts_in_files = true};
}

bool switch_on(Launch& launch) {
  if (!Launch::setting("ENABLE_JITPROFILING").empty() || launch.scratch.empty()) return false;
  launch.environment["ENABLE_JITPROFILING"] = "1";
  if (Launch::setting("JITDUMPDIR").empty()) launch.environment["JITDUMPDIR"] = launch.scratch;
  return true;
}

std::string explain_lack_of_names(const NamelessProcess& process) {
  if (!process.has_generated_frames) return {};  // All that ran was precompiled.
  return process.explain_variable("ENABLE_JITPROFILING", "1", "ENABLE_JITPROFILING=1");
}

// As in "julia_solve!_341", or "japi1_include_15996.2" in a precompiled image.
std::optional<JitName> tidy(std::string_view raw) {
  if (!starts_with_any(raw, {"julia_", "japi1_", "japi3_", "jfptr_", "jlcapi_"})) return std::nullopt;
  const size_t counter = raw.rfind('_');
  const std::string_view number = raw.substr(counter + 1);
  if (counter == raw.find('_') || number.empty() || number.find_first_not_of("0123456789.") != std::string_view::npos)
    return std::nullopt;
  raw = raw.substr(0, counter);
  // The wrappers that unbox arguments keep their prefix, or each call would look like a recursion.
  if (!starts_with_any(raw, {"jfptr_", "jlcapi_"})) take_until(raw, '_');
  return JitName{std::string(raw)};
}

bool is_plumbing(std::string_view name, std::string_view /*file*/) {
  return starts_with_any(
      name, {"jfptr_", "jl_apply", "ijl_apply_generic", "_jl_invoke", "ijl_invoke", "jl_f__apply", "jl_f__call",
             "jl_f_invoke", "do_apply", "do_call", "eval_value", "eval_body", "eval_stmt_value"});
}

}  // namespace

const Runtime kRuntime{.name = "julia",
                       .is_own_module = is_own_module,
                       .conventions = conventions,
                       .switch_on = switch_on,
                       .explain_lack_of_names = explain_lack_of_names,
                       .tidy = tidy,
                       .has_distinct_names = true,
                       .is_plumbing = is_plumbing};

}  // namespace prof::julia
