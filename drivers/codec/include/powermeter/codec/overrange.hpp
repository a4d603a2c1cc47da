#pragma once

#include <bit>
#include <cstdint>

namespace powermeter {

inline constexpr std::uint64_t overrange_bits = 0x7FF8'0000'0000'0001;

/// A reading that the meter marked as beyond its range. It is a NaN, and so an empty cell to all that do not ask.
inline constexpr double overrange = std::bit_cast<double>(overrange_bits);

/// The same for the cell of a line that was no column at its time, as before it was added or after it was renamed.
inline constexpr double no_column_value = std::bit_cast<double>(overrange_bits + 1);

inline bool is_of_no_column(double value) {
  return std::bit_cast<std::uint64_t>(value) == overrange_bits + 1;
}

inline bool is_overrange(double value) {
  return std::bit_cast<std::uint64_t>(value) == overrange_bits;
}

}  // namespace powermeter
