// CRuby, whose frames are captured with each sample.
#include "core/base/text.h"
#include "jit/reading/interpreter_file.h"
#include "jit/runtimes/ruby/layout.h"
#include "jit/runtimes/ruby/yarv_reader.h"
#include "jit/runtimes/runtime.h"

namespace prof::ruby {
namespace {

bool is_own_module(std::string_view name) {
  return name == "ruby" || starts_with_any(name, {"libruby.so", "libruby-"});
}

bool is_linked_into(const ElfFile& program) { return exports(program, "ruby_api_version"); }

std::optional<Recipe> recipe_for(const Mapping& mapping) {
  const Build build = identify(mapping);
  return build.layout ? std::optional(build.layout->recipe) : std::nullopt;
}

bool is_plumbing(std::string_view name, std::string_view /*file*/) {
  return starts_with_any(
      name, {"vm_", "rb_vm_", "rb_yield", "rb_funcall", "invoke_block", "invoke_iseq", "ractor_safe_call"});
}

}  // namespace

const Runtime kRuntime{.name = "ruby",
                       .is_own_module = is_own_module,
                       .is_linked_into = is_linked_into,
                       .open_reader = open_yarv_reader,
                       .recipe_for = recipe_for,
                       .landmark = "ruby_run_node",
                       .is_plumbing = is_plumbing};

}  // namespace prof::ruby
