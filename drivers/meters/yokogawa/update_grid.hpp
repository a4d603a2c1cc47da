#pragma once

#include <algorithm>
#include <optional>

#include "drivers/base/host_clock.hpp"

namespace powermeter::yokogawa {

/// When the meter's updates end. It has one latch and no counter, so only the times tell which update a reply holds.
class UpdateGrid {
 public:
  explicit UpdateGrid(Nanos cycle) : cycle_(cycle) {}

  [[nodiscard]] std::optional<Nanos> next() const { return last_ ? std::optional(*last_ + cycle_) : std::nullopt; }

  /// The end of the update in a reply, or nothing if a delay has left that open. The latch was known to be clear at
  /// `cleared`, the meter had the request by `heard` at the earliest, and its reply `began` to come.
  std::optional<Nanos> place(Nanos cleared, Nanos heard, Nanos began) {
    if (!last_) return last_ = began;
    const auto updates_until = [&](Nanos time) { return std::max(time - *last_, Nanos(0)) / cycle_; };
    const auto newest = std::max<Nanos::rep>(updates_until(began + cycle_ / 4), 1);
    const bool is_certain = std::max(updates_until(cleared) + 1, updates_until(heard)) >= newest;
    const Nanos expected = *last_ + newest * cycle_;
    if (!is_certain) {
      last_ = began < expected ? expected - cycle_ : expected;
      return std::nullopt;
    }
    // A reply is never early. One that the meter had to hold back may also show that its crystal is slow.
    return last_ = std::min(began, heard < expected ? expected + cycle_ / 30 : expected);
  }

 private:
  Nanos cycle_;
  std::optional<Nanos> last_;
};

}  // namespace powermeter::yokogawa
