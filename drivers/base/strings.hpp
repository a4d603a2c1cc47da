#pragma once

#include <charconv>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <fmt/core.h>

namespace powermeter {

/// The items, or what `show` gives for each, with `separator` between them. `show` may be a member.
template <typename Items, typename Show = std::identity>
std::string join(const Items& items, std::string_view separator, Show show = {}) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += fmt::format("{}{}", before, std::invoke(show, item));
    before = separator;
  }
  return text;
}

/// Nothing unless the whole text is a decimal number that fits.
template <typename Integer>
std::optional<Integer> parse_integer(std::string_view text) {
  Integer number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

}  // namespace powermeter
