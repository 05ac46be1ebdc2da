// HotSpot. One that cannot be read from outside writes a perf map of the code that it has, on request or at exit.
#include <fmt/format.h>

#include <filesystem>

#include "core/base/text.h"
#include "core/process/helper_program.h"
#include "jit/runtimes/java/hotspot_reader.h"
#include "jit/runtimes/java/jcmd_requests.h"
#include "jit/runtimes/java/layout.h"
#include "jit/runtimes/java/method_names.h"

namespace prof::java {
namespace {

constexpr int kFirstWithMap = 17;
constexpr const char* kFramePointer = "-XX:+PreserveFramePointer";
constexpr const char* kUnlock = "-XX:+UnlockDiagnosticVMOptions";
constexpr const char* kMapAtExit = "-XX:+DumpPerfMapAtExit";
constexpr const char* kLenient = "-XX:+IgnoreUnrecognizedVMOptions";

bool is_own_module(std::string_view name) { return name == "libjvm.so"; }

/// Of the JDK that holds `file`: 1 for Java 8 and older, and 0 if it cannot be told.
int major_version(std::string file) {
  constexpr std::string_view kKey = "JAVA_VERSION=\"";
  constexpr size_t kLargestRelease = 64 << 10;
  constexpr int kDeepest = 5;  // As in jre/lib/amd64/server/libjvm.so.
  for (int level = 0; level < kDeepest; ++level) {
    file = directory_name(file);
    const Descriptor release = open_regular_file(file + "/release");
    if (!release) continue;
    const std::string text = read_all(release.get(), kLargestRelease).value_or("");
    const size_t key = text.find(kKey);
    return key == std::string::npos ? 0 : std::atoi(text.c_str() + key + kKey.size());
  }
  return 0;
}

FrameConventions conventions(const ProcessView& process) {
  std::string options = process.arguments;
  for (const char* name : {"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"}) options += process.variable(name);
  return {.keeps_frame_records = options.find("-XX:+PreserveFramePointer") != std::string::npos &&
                                 options.find("-XX:-PreserveFramePointer") == std::string::npos,
          .saves_callers_stack_pointer = true,
          .starts_in_files = true};
}

/// An option that a JVM does not know stops it. Being lenient would also hide the user's own mistakes.
std::vector<std::string> arguments_for(const Launch& launch) {
  constexpr int kFirstNumbered = 9;
  std::error_code ignored;
  const int version = major_version(std::filesystem::canonical(find_program(launch.command.front()), ignored));
  if (version <= kNewestVersion && launch.will_be_read) return {};
  if (version >= kFirstWithMap) return {kFramePointer, kUnlock, kMapAtExit};
  if (version >= kFirstNumbered) return {kFramePointer};
  return {kFramePointer, kUnlock, kMapAtExit, kLenient};
}

bool switch_on(Launch& launch) {
  if (!Launch::can_write("/tmp")) return false;
  const bool is_command = base_name(launch.command.front()) == "java";
  const bool is_users =
      std::ranges::count(launch.command, kMapAtExit) > 0 ||
      (Launch::setting("JAVA_TOOL_OPTIONS") + Launch::setting("_JAVA_OPTIONS")).find(kMapAtExit) != std::string::npos;
  // The JVM announces these variables on standard error, which scripts that read `java -version` trip over.
  if (launch.opted_in.contains("java")) {
    // Java 8 is not lenient with the variable that tells it to be, but only with the one that it reads later.
    launch.prepend("JAVA_TOOL_OPTIONS", fmt::format("{} {}", kLenient, kFramePointer));
    launch.prepend("_JAVA_OPTIONS", fmt::format("{} {} {}", kLenient, kUnlock, kMapAtExit));
  }
  const auto added = is_command ? arguments_for(launch) : std::vector<std::string>{};
  launch.command.insert(launch.command.begin() + 1, added.begin(), added.end());
  return (!added.empty() || launch.opted_in.contains("java")) && !is_users;
}

std::string explain_lack_of_names(const NamelessProcess& process) {
  const ProcessView& view = process.view;
  const std::string module(process.module);
  int version = major_version(fmt::format("/proc/{}/root{}", view.pid, module));
  if (version == 0) version = major_version(module);
  if (version != 0 && version < kFirstWithMap) {
    return fmt::format("that takes Java 17 or later, and this is {}",
                       version == 1 ? "8 or older" : std::to_string(version));
  }
  const std::string if_recent = version == 0 ? "; it needs Java 17 or later" : "";
  if ((view.arguments + view.environment).find(kMapAtExit) != std::string::npos)
    return "it writes them when it exits normally, and had not by the end" + if_recent;
  if (process.launch != nullptr && !process.launch->opted_in.contains("java") && Launch::can_write("/tmp"))
    return "give --jit=java" + if_recent;
  if (process.launch != nullptr)
    return process.explain_variable("_JAVA_OPTIONS", kMapAtExit, fmt::format("{} {}", kUnlock, kMapAtExit));
  if (refuses_attachment(view)) return "it cannot be asked for them, so start it without -XX:+DisableAttachMechanism";
  return (process.is_off ? "leave out --jit=off" : "jcmd must be able to attach to it") + if_recent;
}

bool is_plumbing(std::string_view name, std::string_view /*file*/) {
  return starts_with_any(
      name, {"Interpreter", "StubRoutines (1)", "StubRoutines (initial", "I2C/C2I", "vtable chunks", "JavaCalls::"});
}

}  // namespace

const Runtime kRuntime{.name = "java",
                       .is_own_module = is_own_module,
                       .conventions = conventions,
                       .open_reader = open_reader,
                       .switch_on = switch_on,
                       .is_opt_in = true,
                       .users_switch = "+DumpPerfMapAtExit",
                       .map_requests = jcmd_requests,
                       .asked_through = "jcmd",
                       .explain_lack_of_names = explain_lack_of_names,
                       .tidy = tidy,
                       .is_plumbing = is_plumbing};

}  // namespace prof::java
