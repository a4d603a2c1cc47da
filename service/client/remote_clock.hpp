#pragma once

#include <mutex>

#include "drivers/stream/input.hpp"
#include "drivers/stream/source.hpp"

namespace powermeter::service {

/// The best that is known of a daemon's clock, for any thread.
class RemoteClock {
 public:
  /// A slower measurement replaces a quicker one once drift could have made that the worse, or if they disagree.
  void update(const ClockLink& link) {
    constexpr double greatest_drift = 1e-4;
    const std::lock_guard lock(mutex_);
    const double known_to = to_seconds(link_.round_trip) / 2 + greatest_drift * to_seconds(boot_time() - measured_);
    const double new_to = to_seconds(link.round_trip) / 2;
    if (measured_ != Nanos(0) && new_to > known_to &&
        to_seconds(std::chrono::abs(link.offset - link_.offset)) < new_to + known_to)
      return;
    link_ = link;
    measured_ = boot_time();
  }

  [[nodiscard]] ClockLink link() const {
    const std::lock_guard lock(mutex_);
    return link_;
  }

 private:
  mutable std::mutex mutex_;
  ClockLink link_;
  Nanos measured_{};
};

}  // namespace powermeter::service
