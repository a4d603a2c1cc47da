#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace powermeter {

/// With no section, key or value, it is a comment or empty.
struct IniRow {
  std::optional<std::string> section;
  std::string key;
  std::string value;
};

/// A row at a time, since the library's errors do not say where. Nothing if it is no section, setting or comment.
std::optional<IniRow> parse_ini_row(std::string row);

/// A message with the key that was likely meant. Nothing if it is one of `keys`.
std::optional<std::string> describe_unknown_key(std::string_view typed, const std::vector<std::string_view>& keys);

/// Without quotation marks around it.
std::string_view unquoted(std::string_view value);

}  // namespace powermeter
