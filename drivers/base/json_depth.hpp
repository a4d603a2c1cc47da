#pragma once

#include <string_view>

#include <powermeter/error.hpp>

namespace powermeter {

/// Gives the text back, or throws `InputError`. Copying or printing a deeply nested value would overflow the stack. A
/// callback of nlohmann's parser could tell too, but makes its time grow with the square of a list's length.
inline std::string_view shallow_json(std::string_view text, int deepest = 8) {
  int depth = 0;
  bool is_in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '\\') ++at;
    if (letter == '"') is_in_string = !is_in_string;
    if (is_in_string) continue;
    if (letter == ']' || letter == '}') --depth;
    if ((letter == '[' || letter == '{') && ++depth > deepest) throw InputError("it is nested too deeply");
  }
  return text;
}

}  // namespace powermeter
