#pragma once

#include <algorithm>
#include <cmath>
#include <span>

namespace powermeter {

/// By nearest rank. It reorders `values`, which must not be empty.
inline double percentile(std::span<double> values, double percent) {
  const auto rank = static_cast<std::ptrdiff_t>(std::ceil(percent * static_cast<double>(values.size()) / 100));
  const auto place = values.begin() + std::max<std::ptrdiff_t>(rank, 1) - 1;
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

}  // namespace powermeter
