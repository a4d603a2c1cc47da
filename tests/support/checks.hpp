#pragma once

#include <filesystem>
#include <ostream>  // doctest prints a string_view through it.
#include <string>
#include <string_view>
#include <vector>

#include <doctest/doctest.h>
#include <powermeter/error.hpp>

#include "tests/support/child.hpp"
#include "tests/support/files.hpp"

namespace powermeter::test {

/// Shows the whole text if it fails.
inline void check_contains(std::string_view text, std::string_view part) {
  CHECK_MESSAGE(contains(text, part), "'", part, "' is not in: ", text);
}

/// What a program printed, which must have succeeded.
inline JsonObject json_of(const Outcome& outcome) {
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  return JsonObject::parse(outcome.out);
}

/// Equals what is within `share` of `value`, however small that is.
inline doctest::Approx near(double value, double share = 1e-9) {
  return doctest::Approx(value).epsilon(share).scale(0);
}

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

/// The made-up captures, and those that other programs made or checked, if ../shared has them.
inline std::vector<std::string> reference_folders() {
  std::vector<std::string> folders{POWERMETER_SOURCE_DIR "/tests/samples/reference"};
  const std::string shared = POWERMETER_SOURCE_DIR "/../shared/captures";
  if (std::filesystem::exists(shared)) folders.push_back(shared);
  return folders;
}

/// How many rounds a long sweep takes. An unoptimised build is slow, and reaches the same code in a tenth of them.
constexpr int sweep(int rounds) {
  return POWERMETER_OPTIMISED != 0 ? rounds : (rounds + 9) / 10;
}

}  // namespace powermeter::test
