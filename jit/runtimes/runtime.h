// What prof knows about one language runtime. Each has a file or a folder of its own in runtimes/.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>

#include "core/base/warnings.h"
#include "core/process/helper_program.h"
#include "core/unwind/jit_unwind_info.h"
#include "jit/reading/runtime_reader.h"
#include "jit/runtimes/map_requests.h"

namespace prof {

/// A command that is about to be started, for the runtimes to add their switches to.
struct Launch {
  std::vector<std::string> command;
  std::set<std::string> opted_in;                  ///< The runtimes named in --jit.
  std::map<std::string, std::string> environment;  ///< To be set, over prof's own.
  /// An empty folder that anyone may write in, and that is removed afterwards. Empty if none could be made.
  std::string scratch;
  bool will_be_read = false;  ///< Whether prof means to read its runtimes from outside, and will be allowed to.

  /// The user's own value; empty if it is unset.
  static std::string setting(const char* name);
  /// Puts `words` before the user's own, which then have the last word.
  void prepend(const char* name, const std::string& words);
  static bool can_write(const char* folder);
};

struct JitName {
  std::string name;
  std::string file;
  uint32_t line = 0;
};

/// What is known of a process whose runtime has named none of its code.
struct NamelessProcess {
  const ProcessView& view;
  std::string_view module;         ///< The path of the runtime's own file.
  const Launch* launch = nullptr;  ///< Null if prof did not start it.
  bool is_off = false;             ///< By --jit=off.
  bool has_generated_frames = true;

  /// The cause and the fix where the runtime's switch is the environment variable `name`, and works if it holds
  /// `value`. `settings` is what a user who attaches has to set. Empty if nothing is amiss.
  std::string explain_variable(const char* name, std::string_view value, std::string_view settings) const;
};

struct Runtime {
  std::string_view name;
  /// By a file's base name.
  bool (*is_own_module)(std::string_view name) = nullptr;
  /// For a runtime that programs of any name are built from: whether this is one. May be null.
  bool (*is_linked_into)(const ElfFile& program) = nullptr;
  /// The start of the first name in its perf map, if that gives it away under any file name.
  std::string_view map_signature;

  /// For a runtime that lists every function but not every stub: whether it maps its code from `path`.
  bool (*keeps_code_in)(std::string_view path) = nullptr;

  /// Null if it guarantees nothing.
  FrameConventions (*conventions)(const ProcessView& process) = nullptr;

  /// For a runtime that can be read from outside. Its files are then only the fallback.
  ReaderOpening (*open_reader)(const ReaderInputs& inputs) = nullptr;
  /// For an interpreter, whose frames are not on the native stack: how to capture them, if it is in the mapping's file
  /// and can be read. Any thread may call it.
  std::optional<Recipe> (*recipe_for)(const Mapping& mapping) = nullptr;
  /// For an interpreter: a function by which a profile shows that a program of any name holds it.
  std::string_view landmark;
  /// How to get names for code that its reader does not cover. May be null.
  std::string (*explain_unread_code)(bool is_attach) = nullptr;

  /// Returns whether its JIT files will be written because of prof, and are prof's to remove. It is null, like
  /// all that follow but the last, for a runtime whose files prof does not use.
  bool (*switch_on)(Launch& launch) = nullptr;
  bool is_opt_in = false;
  /// An argument with which the user asks for the files, which are then theirs.
  std::string_view users_switch;
  /// Whether a file in the process's folder or in /tmp is a by-product of the switches. May be null.
  bool (*is_by_product)(std::string_view name, const ProcessView& process) = nullptr;
  /// For a runtime that can be asked for its files while it runs. `born` is when the process started.
  std::unique_ptr<MapRequests> (*map_requests)(Nanoseconds born) = nullptr;
  std::string_view asked_through;
  /// Whether prof's switches make it write /tmp/jit-PID.dump, as well as its map.
  bool dumps_in_tmp = false;
  /// The cause, the fix or both, as far as there is evidence for them. Empty if it had nothing to name.
  std::string (*explain_lack_of_names)(const NamelessProcess& process) = nullptr;

  /// The name that stays the same across tiers and runs. Empty if `raw` does not have this runtime's form.
  std::optional<JitName> (*tidy)(std::string_view raw) = nullptr;
  /// Whether only this runtime makes names of that form, so that they are tidied wherever they are found.
  bool has_distinct_names = false;
  /// Whether a frame, native or generated, is its machinery for running the user's code.
  bool (*is_plumbing)(std::string_view name, std::string_view file) = nullptr;
};

inline constexpr std::string_view kCauseNotKnown = "the cause is not known";

// clang-format off
namespace node { extern const Runtime kRuntime; }
namespace julia { extern const Runtime kRuntime; }
namespace java { extern const Runtime kRuntime; }
namespace python { extern const Runtime kRuntime; }
namespace dotnet { extern const Runtime kRuntime; }
namespace ruby { extern const Runtime kRuntime; }
namespace php { extern const Runtime kRuntime; }
// clang-format on

std::span<const Runtime* const> runtimes();

/// Null if `path` is no runtime's.
const Runtime* runtime_of_module(std::string_view path);

/// Likewise, by what a program holds.
const Runtime* runtime_linked_into(const Module& program);

/// Of whichever interpreter is in the mapping's file.
std::optional<Recipe> find_recipe(const Mapping& mapping, bool is_program);

/// `runtime` may be null.
std::optional<JitName> tidy_name(std::string_view raw, const Runtime* runtime);

}  // namespace prof
