// PHP, whose frames are captured with each sample.
#include "core/base/text.h"
#include "jit/reading/interpreter_file.h"
#include "jit/runtimes/php/zend_reader.h"
#include "jit/runtimes/runtime.h"

namespace prof::php {
namespace {

bool is_own_module(std::string_view name) {
  return name == "php" || starts_with_any(name, {"php7", "php8", "php9", "php-fpm", "php-cgi", "libphp"});
}

bool is_linked_into(const ElfFile& program) { return exports(program, "zend_execute_ex"); }

bool is_plumbing(std::string_view name, std::string_view /*file*/) {
  return starts_with_any(name, {"execute_ex", "ZEND_", "zend_call_", "zif_", "zim_"});
}

}  // namespace

const Runtime kRuntime{.name = "php",
                       .is_own_module = is_own_module,
                       .is_linked_into = is_linked_into,
                       .open_reader = open_zend_reader,
                       .recipe_for = recipe_for,
                       .landmark = "execute_ex",
                       .is_plumbing = is_plumbing};

}  // namespace prof::php
