// The one exception type for set-up failures.
#pragma once

#include <stdexcept>
#include <string>

namespace prof {

/// Its message is one line for the user: the cause, then the fix.
class Error : public std::runtime_error {
 public:
  Error(const std::string& cause, const std::string& fix) : std::runtime_error(cause + "; " + fix) {}
};

/// The text of an errno value, in lower case so that it fits in a sentence.
std::string errno_text(int code);

}  // namespace prof
