#pragma once

#include <cmath>
#include <cstdint>

namespace powermeter::sim {

/// SplitMix64. Unlike the standard distributions, it gives the same numbers for a seed on every platform.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31U);
  }

  std::size_t below(std::size_t end) { return next() % end; }
  std::uint8_t byte() { return static_cast<std::uint8_t>(next()); }
  double between(double low, double high) { return low + (high - low) * static_cast<double>(next() >> 11U) * 0x1p-53; }

  /// Mean 0 and deviation 1, triangular.
  double noise() { return (between(0, 1) - between(0, 1)) * std::sqrt(6.0); }

 private:
  std::uint64_t state_;
};

}  // namespace powermeter::sim
