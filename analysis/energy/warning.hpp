#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace powermeter {

/// A reason to doubt a result.
struct Warning {
  std::string code;  ///< For scripts. docs/formats.md lists them.
  std::string text;
  bool fails_strict = false;

  /// No doubt, but something that was decided for the user. It has no code.
  static Warning note(std::string text) { return {{}, std::move(text)}; }
  [[nodiscard]] bool is_note() const { return code.empty(); }

  bool operator==(const Warning&) const = default;
};

inline void add_if_new(std::vector<Warning>& warnings, Warning warning) {
  if (std::count(warnings.begin(), warnings.end(), warning) == 0) warnings.push_back(std::move(warning));
}

}  // namespace powermeter
