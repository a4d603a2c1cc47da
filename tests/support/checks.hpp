#pragma once

#include <ostream>  // doctest prints a string_view through it.
#include <string>
#include <string_view>

#include <doctest/doctest.h>
#include <powermeter/error.hpp>

#include "tests/support/files.hpp"

/// Shows the whole text if it fails.
#define CHECK_CONTAINS(text, part)                                                                                    \
  do {                                                                                                                \
    const std::string whole_text(text);                                                                               \
    CHECK_MESSAGE(powermeter::test::contains(whole_text, part), "'", std::string(part), "' is not in: ", whole_text); \
  } while (false)

namespace powermeter::test {

/// The message of the `InputError` that `action` throws.
template <typename Action>
std::string refusal_of(Action action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "nothing was refused";
}

}  // namespace powermeter::test
