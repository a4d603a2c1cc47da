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

  bool operator==(const Warning&) const = default;
};

inline void add_if_new(std::vector<Warning>& warnings, Warning warning) {
  if (std::count(warnings.begin(), warnings.end(), warning) == 0) warnings.push_back(std::move(warning));
}

}  // namespace powermeter
