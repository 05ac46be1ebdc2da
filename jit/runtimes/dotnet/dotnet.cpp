// .NET. Precompiled methods are named only in its jitdump.
#include <fmt/format.h>

#include "core/base/text.h"
#include "jit/runtimes/dotnet/diagnostics.h"
#include "jit/runtimes/runtime.h"

namespace prof::dotnet {
namespace {

bool is_own_module(std::string_view name) { return name == "libcoreclr.so"; }

// The imports of a precompiled assembly are in neither file, and helpers are listed at the address of a passing copy.
bool keeps_code_in(std::string_view path) { return path == "/memfd:doublemapper" || path.ends_with(".dll"); }

bool switch_on(Launch& launch) {
  if (!Launch::setting("DOTNET_PerfMapEnabled").empty() || !Launch::setting("COMPlus_PerfMapEnabled").empty() ||
      !Launch::can_write("/tmp")) {
    return false;
  }
  launch.environment["DOTNET_PerfMapEnabled"] = "1";
  // .NET 10 otherwise lists stubs by the block, fails to copy one that is not all mapped, and gives up on the jitdump.
  if (Launch::setting("DOTNET_PerfMapStubGranularity").empty())
    launch.environment["DOTNET_PerfMapStubGranularity"] = "2";
  return true;
}

bool is_by_product(std::string_view name, const ProcessView& process) {
  return name == fmt::format("perfinfo-{}.map", process.own_pid);
}

std::string explain_lack_of_names(const NamelessProcess& process) {
  const bool has_old_name = !process.view.variable("COMPlus_PerfMapEnabled").empty();
  std::string fix = process.explain_variable(has_old_name ? "COMPlus_PerfMapEnabled" : "DOTNET_PerfMapEnabled", "1",
                                             "DOTNET_PerfMapEnabled=1 DOTNET_PerfMapStubGranularity=2");
  if (process.launch != nullptr || !fix.starts_with("start")) return fix;
  if (process.is_off) return "leave out --jit=off";
  if (!process.has_generated_frames) return {};
  if (is_stopped(process.view)) return "it is stopped, and cannot be asked for them until it is continued";
  return (is_listening(process.view) ? "asking for them takes .NET 8 or later, and a /tmp that it can write to, so "
                                     : "it has no diagnostics socket that prof can reach, so ") +
         fix;
}

/// The compiler moves the body of an async method or an iterator, such as Cart::Pay, to Cart+<Pay>d__5::MoveNext.
std::string without_state_machine(std::string_view name) {
  constexpr std::string_view kStep = "::MoveNext";
  const std::string_view type = name.substr(0, std::min(name.find('['), name.size() - kStep.size()));
  const size_t start = type.rfind("+<");
  const size_t end = type.rfind(">d");
  if (!name.ends_with(kStep) || start == std::string_view::npos || end == std::string_view::npos || end < start + 3 ||
      type.find_first_not_of("_`0123456789", end + 2) != std::string_view::npos) {
    return std::string(name);
  }
  return fmt::format("{}::{}", type.substr(0, start), type.substr(start + 2, end - start - 2));
}

// As in "instance valuetype [System.Runtime]System.TimeSpan [Shop] Shop.Cart::Age(int32)[OptimizedTier1]".
std::optional<JitName> tidy(std::string_view raw) {
  const size_t method = raw.find("::");
  const size_t assembly = raw.rfind("] ", method);
  if (method == std::string_view::npos || assembly == std::string_view::npos || raw.starts_with("stub"))
    return std::nullopt;
  return JitName{without_state_machine(raw.substr(assembly + 2, raw.find('(', method) - assembly - 2))};
}

bool is_plumbing(std::string_view name, std::string_view /*file*/) {
  return starts_with_any(name, {"stub ", "stub<", "ILStubClass::"});
}

}  // namespace

const Runtime kRuntime{
    .name = "dotnet",
    .is_own_module = is_own_module,
    .map_signature = "stub InitThreadManagerPerfMapData<",  // A single-file application has no libcoreclr.so.
    .keeps_code_in = keeps_code_in,
    .switch_on = switch_on,
    .is_by_product = is_by_product,
    .map_requests = diagnostics_requests,
    .asked_through = "its diagnostics socket",
    .dumps_in_tmp = true,
    .explain_lack_of_names = explain_lack_of_names,
    .tidy = tidy,
    .is_plumbing = is_plumbing};

}  // namespace prof::dotnet
