// Node.js. It is read from outside. The fallback is its perf map, which is written promptly and survives a kill, as its
// buffered jitdump does not.
#include <fmt/format.h>

#include "core/base/cache_folder.h"
#include "core/base/text.h"
#include "core/binary/elf_file.h"
#include "core/process/helper_program.h"
#include "jit/reading/interpreter_file.h"
#include "jit/runtimes/node/v8_reader.h"
#include "jit/runtimes/runtime.h"

namespace prof::node {
namespace {

constexpr std::string_view kMapSwitch = "--perf-basic-prof";
/// Without it, all interpreted functions share one nameless frame.
constexpr std::string_view kInterpreterSwitch = "--interpreted-frames-native-stack";

bool is_own_module(std::string_view name) {
  return name == "node" || name == "nodejs" || name.starts_with("libnode.so");
}

// Node exports this for its add-ons.
bool is_linked_into(const ElfFile& program) { return exports(program, "node_module_register"); }

/// False also for a script or a version manager's stand-in, which do not tell what they will run.
bool is_known_to_be_unreadable(const std::string& node) {
  // Another prof may know other versions.
  const std::string identity = stamp_at(node) + own_stamp();
  if (const auto cached = read_cached("node-is-unreadable", identity)) return as_text(cached->content) == "yes";
  const std::unique_ptr<ElfFile> file = ElfFile::open(node);
  if (!file) return false;
  const Build build = build_in(*file, false);
  const std::string_view library = build.version.empty() ? library_needed_by(*file) : "";
  const bool is_unreadable = library.empty() ? !build.version.empty() && !build.layout : !is_known_library(library);
  write_cached("node-is-unreadable", identity, std::array{as_bytes(is_unreadable ? "yes" : "no")});
  return is_unreadable;
}

/// Node refuses to start if NODE_OPTIONS has a switch that it does not know, so it is asked first, once for each build.
std::string accepted_switches(const std::string& node) {
  const std::string identity = stamp_at(node);
  if (const auto cached = read_cached("node-switches", identity)) return std::string(as_text(cached->content));
  for (std::string switches : {fmt::format("{} {}", kMapSwitch, kInterpreterSwitch), std::string(kMapSwitch)}) {
    if (HelperProgram({{node, "--version"}, {"NODE_OPTIONS=" + switches}}).wait(5 * kSecond) != true) continue;
    write_cached("node-switches", identity, std::array{as_bytes(switches)});
    return switches;
  }
  return {};
}

FrameConventions conventions(const ProcessView& /*process*/) {
  return {.keeps_frame_records = true, .starts_in_files = true};
}

bool switch_on(Launch& launch) {
  const bool is_command = is_own_module(base_name(launch.command.front()));
  const std::string node = find_program(is_command ? launch.command.front() : "node");
  if (!launch.opted_in.contains("node") && launch.will_be_read && (node.empty() || !is_known_to_be_unreadable(node)))
    return false;

  // V8 also writes a log in the working folder. If it cannot, it prints the log on standard output; if it cannot write
  // the map, it aborts.
  if (!Launch::can_write(".") || !Launch::can_write("/tmp")) return false;
  const std::string own = Launch::setting("NODE_OPTIONS");
  const auto is_jitless = [](const std::string& text) { return text.find("--jitless") != std::string::npos; };
  // Older versions abort if they get the interpreter switch with this.
  if (is_jitless(own) || std::ranges::any_of(launch.command, is_jitless)) return false;

  // A script in PATH may be a version manager, which is not to be run for a command that may have no use for it.
  const bool may_ask = !node.empty() && (is_command || ElfFile::open(node));
  const std::string switches = may_ask ? accepted_switches(node) : fmt::format("{} {}", kMapSwitch, kInterpreterSwitch);
  if (!switches.empty()) launch.prepend("NODE_OPTIONS", switches);
  return !switches.empty() && own.find(kMapSwitch) == std::string::npos;
}

bool is_by_product(std::string_view name, const ProcessView& process) {
  if (!name.starts_with("isolate-0x") || name.find(fmt::format("-{}-", process.own_pid)) == std::string_view::npos)
    return false;
  for (std::string_view rest = process.arguments; !rest.empty();) {
    const std::string_view argument = take_until(rest, '\0');
    // With these the user has asked for the log. A later one may be the script's own, but keeping does no harm.
    if (argument == "--prof" || argument == "--log" || starts_with_any(argument, {"--prof-", "--log-", "--log_"}))
      return false;
  }
  return true;
}

std::string explain_lack_of_names(const NamelessProcess& process) {
  const std::string options = process.view.arguments + std::string(process.view.variable("NODE_OPTIONS"));
  if (options.find("--jitless") != std::string::npos) return "with --jitless it has no code for them";
  if (options.find(kMapSwitch) != std::string::npos) return std::string(kCauseNotKnown);
  if (process.launch != nullptr && !process.is_off && !process.launch->environment.contains("NODE_OPTIONS")) {
    if (!Launch::can_write(".") || !Launch::can_write("/tmp"))
      return "run it where it can write to its folder and to /tmp";
    return std::string(process.launch->opted_in.contains("node") ? kCauseNotKnown : "add --jit=node");
  }
  return process.explain_variable("NODE_OPTIONS", kMapSwitch,
                                  fmt::format("NODE_OPTIONS='{} {}'", kMapSwitch, kInterpreterSwitch));
}

std::string explain_unread_code(bool is_attach) {
  return fmt::format("WebAssembly is named only by its perf map, so if it runs any, {}",
                     is_attach ? "start it with --perf-basic-prof" : "add --jit=node");
}

/// The tier is one of ~^+*. It has an o before it if the code is entered in the middle of a loop, and a ' after it if
/// the code is specialised for one closure.
std::string_view without_tier(std::string_view name) {
  const size_t tier = name.starts_with('o') ? 1 : 0;
  if (name.find_first_of("~^+*", tier) != tier) return name;
  name.remove_prefix(tier + 1);
  return name.substr(name.starts_with('\'') ? 1 : 0);
}

/// Takes ":NUMBER" off the end.
std::optional<uint32_t> take_last_number(std::string_view& text) {
  const size_t colon = text.rfind(':');
  const auto number = colon == std::string_view::npos ? std::nullopt : parse_integer<uint32_t>(text.substr(colon + 1));
  if (number) text = text.substr(0, colon);
  return number;
}

/// A module is known by its URL.
std::string path_of(std::string_view script) {
  constexpr std::string_view kScheme = "file://";
  if (!script.starts_with(kScheme)) return std::string(script);
  script.remove_prefix(kScheme.size());
  std::string path(take_until(script, '%'));
  while (!script.empty()) {
    const std::string_view part = take_until(script, '%');
    const std::optional<uint8_t> escaped = parse_integer<uint8_t>(part.substr(0, 2), 16);
    (path += static_cast<char>(escaped.value_or('%'))) +=
        escaped ? part.substr(std::min<size_t>(part.size(), 2)) : part;
  }
  return path;
}

// As in "JS:*get size /srv/my app.js:12:3".
std::optional<JitName> tidy(std::string_view raw) {
  if (raw.starts_with("Builtin:")) return JitName{fmt::format("Builtins_{}", raw.substr(raw.find(':') + 1))};
  if (raw.starts_with("BytecodeHandler:"))
    return JitName{fmt::format("Builtins_{}Handler", raw.substr(raw.find(':') + 1))};
  if (!starts_with_any(raw, {"JS:", "Eval:", "Script:", "Function:", "LazyCompile:", "InterpretedFunction:"}))
    return std::nullopt;
  take_until(raw, ':');
  raw = without_tier(raw);

  const std::optional<uint32_t> last = take_last_number(raw);
  if (!last) {  // WebAssembly, as in "name-3-turbofan".
    for (const std::string_view tier : {"-liftoff", "-turbofan"}) {
      if (raw.ends_with(tier)) raw = raw.substr(0, raw.rfind('-', raw.size() - tier.size() - 1));
    }
    return JitName{std::string(trimmed(raw))};
  }
  const uint32_t line = take_last_number(raw).value_or(*last);
  size_t space = std::min(raw.find(" file:"), raw.find(" node:"));
  if (space == std::string_view::npos) space = raw.rfind(" /");  // A name may be a route, as in "GET /users".
  if (space == std::string_view::npos) space = raw.rfind(' ');
  const std::string file = path_of(space == std::string_view::npos ? "" : raw.substr(space + 1));
  const std::string_view name = raw.substr(0, space);
  return JitName{name.empty() ? fmt::format("(anonymous {}:{})", base_name(file), line) : std::string(name), file,
                 line};
}

bool is_plumbing(std::string_view name, std::string_view file) {
  return file.starts_with("node:internal/") || (name.starts_with("Builtins_") && name.ends_with("Handler")) ||
         starts_with_any(name, {"Builtins_Interpreter", "Builtins_Baseline", "Builtins_JSEntry", "Builtins_JSConstruct",
                                "Builtins_CEntry", "Builtins_Call", "Builtins_Construct", "Builtins_Adaptor"});
}

}  // namespace

const Runtime kRuntime{.name = "node",
                       .is_own_module = is_own_module,
                       .is_linked_into = is_linked_into,
                       .map_signature = "Builtin:",
                       .conventions = conventions,
                       .open_reader = open_v8_reader,
                       .explain_unread_code = explain_unread_code,
                       .switch_on = switch_on,
                       .is_opt_in = true,
                       .users_switch = kMapSwitch,
                       .is_by_product = is_by_product,
                       .explain_lack_of_names = explain_lack_of_names,
                       .tidy = tidy,
                       .has_distinct_names = true,
                       .is_plumbing = is_plumbing};

}  // namespace prof::node
