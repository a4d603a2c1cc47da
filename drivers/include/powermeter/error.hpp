#pragma once

#include <stdexcept>

namespace powermeter {

/// A failure at run time. The message says what failed, where, and what to try.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A bad option or input file: trying again cannot help.
class InputError : public Error {
 public:
  using Error::Error;
};

}  // namespace powermeter
