// The one exception type for set-up failures.
#pragma once

#include <stdexcept>
#include <string>

namespace prof {

/// Its message is one line for the user: the cause, then the fix.
class Error : public std::runtime_error {
 public:
  Error(const std::string& cause, const std::string& fix)
      : std::runtime_error(cause + "; " + fix), cause_size_(cause.size()) {}

  std::string cause() const { return {what(), cause_size_}; }
  std::string fix() const { return what() + cause_size_ + 2; }

 private:
  size_t cause_size_;
};

/// The command line itself is wrong.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// The text of an errno value, in lower case so that it fits in a sentence.
std::string errno_text(int code);

}  // namespace prof
