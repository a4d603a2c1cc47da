#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "drivers/base/host_clock.hpp"

namespace powermeter::modbus {

/// When a meter's updates come, about once a second. Asking shows only that one came between two requests. They are
/// steady, so a Kalman filter on their time and period knows better than any one pair of requests.
class UpdatePace {
 public:
  /// The time of the newest update, which came from `earliest` to `latest`. Nothing if it may be either of two.
  std::optional<Nanos> place(Nanos earliest, Nanos latest) {
    const double width = to_seconds(latest - earliest);
    const double noise = width * width / 12;
    const Nanos middle = earliest + (latest - earliest) / 2;
    const double since = last_ ? to_seconds(middle - *last_) : 0;
    const double steps = std::max(std::round(since / period_), 1.0);
    const double surprise = since - steps * period_;
    if (width > 0.8 && std::fabs(surprise) > 0.4) return std::nullopt;
    if (!last_ || std::fabs(surprise) > width / 2 + 0.15) {
      *this = {};
      time_variance_ = noise;
      return last_ = middle;
    }
    time_variance_ += steps * (2 * covariance_ + steps * period_variance_ + 1e-6);
    covariance_ += steps * period_variance_;
    const double time_gain = time_variance_ / (time_variance_ + noise);
    const double period_gain = covariance_ / (time_variance_ + noise);
    period_ += period_gain * surprise;
    period_variance_ += 1e-8 - period_gain * covariance_;
    time_variance_ *= 1 - time_gain;
    covariance_ *= 1 - time_gain;
    return last_ = std::clamp(middle - from_seconds((1 - time_gain) * surprise), earliest, latest);
  }

 private:
  std::optional<Nanos> last_;
  double period_ = 1;
  double time_variance_ = 0;
  double covariance_ = 0;
  double period_variance_ = 0.03 * 0.03;
};

}  // namespace powermeter::modbus
