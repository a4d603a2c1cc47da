#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace powermeter {

/// A failure at run time. The message says what failed, where, and what to try.
class Error : public std::runtime_error {
 public:
  /// `code` must outlive the error, as a string literal does.
  explicit Error(const std::string& message, const char* code = "failed") : runtime_error(message), code_(code) {}

  /// The kind of failure, in snake_case. Unlike the message, it stays the same between releases.
  [[nodiscard]] std::string_view code() const { return code_; }

 private:
  const char* code_;
};

/// A bad option or input file: trying again cannot help.
class InputError : public Error {
 public:
  explicit InputError(const std::string& message, const char* code = "bad_input") : Error(message, code) {}
};

}  // namespace powermeter
