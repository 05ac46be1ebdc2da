// HotSpot. It writes a perf map of the code that it has at that moment, on request or at exit.
#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "core/base/text.h"
#include "core/process/helper_program.h"
#include "core/process/procfs.h"
#include "jit/runtimes/runtime.h"

namespace prof::java {
namespace {

constexpr int kFirstWithMap = 17;
constexpr const char* kFramePointer = "-XX:+PreserveFramePointer";
constexpr const char* kUnlock = "-XX:+UnlockDiagnosticVMOptions";
constexpr const char* kMapAtExit = "-XX:+DumpPerfMapAtExit";
constexpr const char* kLenient = "-XX:+IgnoreUnrecognizedVMOptions";

bool is_own_module(std::string_view name) { return name == "libjvm.so"; }

/// The folder two levels above a JDK's program.
std::string home_of(const std::string& program) {
  std::error_code ignored;
  return std::filesystem::canonical(program, ignored).parent_path().parent_path();
}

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
std::vector<std::string> arguments_for(const std::string& java) {
  constexpr int kFirstNumbered = 9;
  std::error_code ignored;
  const int version = major_version(std::filesystem::canonical(java, ignored));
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
  if (is_command) {
    const std::vector<std::string> added = arguments_for(find_program(launch.command.front()));
    launch.command.insert(launch.command.begin() + 1, added.begin(), added.end());
  }
  return (is_command || launch.opted_in.contains("java")) && !is_users;
}

/// The arguments and the environment, and the files of options that they name.
bool refuses_attachment(const ProcessView& process) {
  constexpr size_t kLargestOptions = 1 << 20;
  const auto refuses = [](const std::string& text) {
    return text.find("+DisableAttachMechanism") != std::string::npos;
  };
  std::string words = process.arguments + process.environment;
  if (refuses(words)) return true;
  std::ranges::replace(words, '\0', ' ');
  for (std::string_view rest = words; !rest.empty();) {
    std::string_view word = take_word(rest);
    for (const std::string_view mark : {"-XX:VMOptionsFile=", "-XX:Flags=", "@"}) {
      if (word.find(mark) == std::string_view::npos) continue;
      word.remove_prefix(word.find(mark) + mark.size());
      const Descriptor file =
          open_regular_file(fmt::format("/proc/{}/{}{}", process.pid, word.starts_with('/') ? "root" : "cwd/", word));
      if (file && refuses(read_all(file.get(), kLargestOptions).value_or(""))) return true;
    }
  }
  return false;
}

/// jcmd knocks with SIGQUIT. That would kill a JVM that has no handler for it yet, and one that refuses to be attached
/// to would print its threads on standard output.
bool is_safe_to_ask(const ProcessView& process) {
  const uint64_t handled = parse_integer<uint64_t>(status_field(process.pid, "SigCgt").value_or(""), 16).value_or(0);
  const bool is_listening =
      faccessat(process.tmp->get(), fmt::format(".java_pid{}", process.own_pid).c_str(), F_OK, 0) == 0;
  const bool has_listener_thread = std::ranges::any_of(list_threads(process.pid), [&](int32_t tid) {
    return thread_name(process.pid, tid).starts_with("Signal Dispatch");
  });
  return is_listening || ((handled >> (SIGQUIT - 1) & 1) != 0 && has_listener_thread && !refuses_attachment(process));
}

HelperProgram::Call map_request(const ProcessView& process, Warnings& warnings) {
  std::string jcmd = find_program("jcmd");
  // A program from another user's JDK is not run with this user's rights.
  if (jcmd.empty() && process.users.size() == 1)
    jcmd = find_program(home_of(fmt::format("/proc/{}/exe", process.pid)) + "/bin/jcmd");
  if (!is_safe_to_ask(process)) return {};
  if (jcmd.empty()) {
    warnings.add(
        "jcmd is missing, so a JVM that is still running or is killed gives no names; install a JDK, and put jcmd in "
        "PATH");
    return {};
  }
  // jcmd is a JVM too, and would load the agents, bind the ports and overwrite the logs that are meant for the target.
  return {{jcmd, "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", std::to_string(process.pid), "Compiler.perfmap"},
          {"JAVA_TOOL_OPTIONS=", "_JAVA_OPTIONS=", "JDK_JAVA_OPTIONS="}};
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

// As in "java.lang.String shop.Cart.describe(int, long)".
std::optional<JitName> tidy(std::string_view raw) {
  const std::string_view head = raw.substr(0, raw.find('('));
  const size_t space = head.rfind(' ');
  if (!raw.ends_with(')') || space == std::string_view::npos || head.find('.', space) == std::string_view::npos)
    return std::nullopt;
  std::string name(head.substr(space + 1));
  // A lambda's class is numbered anew in each run, as in "Cart$$Lambda$14/0x0000000800c03000.run".
  if (const size_t lambda = name.find("$$Lambda"); lambda != std::string::npos && name.rfind('.') > lambda) {
    name.erase(lambda + 8, name.rfind('.') - lambda - 8);
  }
  return JitName{name};
}

bool is_plumbing(std::string_view name, std::string_view /*file*/) {
  return starts_with_any(
      name, {"Interpreter", "StubRoutines (1)", "StubRoutines (initial", "I2C/C2I", "vtable chunks", "JavaCalls::"});
}

}  // namespace

const Runtime kRuntime{.name = "java",
                       .is_own_module = is_own_module,
                       .conventions = conventions,
                       .switch_on = switch_on,
                       .is_opt_in = true,
                       .users_switch = "+DumpPerfMapAtExit",
                       .map_request = map_request,
                       .explain_lack_of_names = explain_lack_of_names,
                       .tidy = tidy,
                       .is_plumbing = is_plumbing};

}  // namespace prof::java
