// Tells the code that the user has written from that which came with the language or the system.
#pragma once

#include "core/profile/profile.h"

namespace prof {

/// Whether a function in the binary at `path` is of the standard library of C++, Rust or Go. Its source file decides,
/// and its name only where that is not known.
bool is_standard_library(const Function& function, std::string_view path);

/// The same, or of the kernel, or of one of the system's shared libraries.
bool is_library_code(const Function& function, std::string_view path);

/// One of the functions at a location.
struct FunctionAt {
  uint32_t function = 0;
  uint32_t binary = kNoIndex;
};
/// The innermost of the sample's that is not library code.
std::optional<FunctionAt> first_users_function(const Profile& profile, const Sample& sample);

struct UsersCaller {
  std::string name;
  bool is_only = false;  ///< Or nearly.
};
/// The user's function under which the library's `function` has the most of its own cost, in the default value. Empty
/// if it is the user's, or has none above it.
std::optional<UsersCaller> users_caller_of(const Profile& profile, std::string_view function);

}  // namespace prof
