#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "drivers/transport/file.hpp"

namespace powermeter::fuzz {

/// Each target defines this. An `InputError` is a proper answer to bad input; anything else that escapes is a fault.
void run(std::string_view input);

inline void ensure(bool condition) {
  if (!condition) std::abort();
}

/// Takes a byte off the front, to choose between ways of reading the rest.
inline unsigned take_choice(std::string_view& input) {
  if (input.empty()) return 0;
  const auto choice = static_cast<unsigned char>(input.front());
  input.remove_prefix(1);
  return choice;
}

/// A file in memory.
UniqueFd file_with(std::string_view content);

}  // namespace powermeter::fuzz
