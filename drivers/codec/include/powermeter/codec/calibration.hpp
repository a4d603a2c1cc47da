#pragma once

#include <cstdint>

namespace powermeter {

/// Turns one line's converter counts into watts.
struct Calibration {
  double volts = 0;
  double counts_per_ampere = 0;
  double offset_amperes = 0;

  [[nodiscard]] constexpr double amperes(double count) const { return count / counts_per_ampere - offset_amperes; }
  [[nodiscard]] constexpr double watts(double count) const { return amperes(count) * volts; }
};

/// To the nearest one. `watts` must be a number.
constexpr std::int64_t to_microwatts(double watts) {
  return static_cast<std::int64_t>(watts * 1e6 + (watts < 0 ? -0.5 : 0.5));
}

/// The same in integers, to within a microwatt or two. Make it `constexpr`, and no floating point reaches the chip.
class IntegerCalibration {
 public:
  constexpr explicit IntegerCalibration(const Calibration& calibration)
      : for_a_count_(to_microwatts(calibration.volts / calibration.counts_per_ampere * (1U << fraction_bits))),
        at_zero_(to_microwatts(calibration.watts(0))) {}

  [[nodiscard]] constexpr std::int64_t microwatts(std::uint16_t count) const {
    return at_zero_ + (for_a_count_ * count >> fraction_bits);
  }

 private:
  static constexpr unsigned fraction_bits = 12;

  std::int64_t for_a_count_;
  std::int64_t at_zero_;
};

}  // namespace powermeter
