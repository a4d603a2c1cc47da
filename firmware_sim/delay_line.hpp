#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <span>
#include <vector>

#include "firmware_sim/random.hpp"

namespace powermeter::sim {

/// A link that delays bytes, keeps their order, and loses none: a serial server, a Wi-Fi bridge or a busy host.
class DelayLine {
 public:
  explicit DelayLine(std::uint64_t seed) : random_(seed) {}

  double batch_seconds = 0;       ///< If above 0, bytes are handed over only at multiples of this.
  double mean_delay_seconds = 0;  ///< Of an exponential delay for each lump.

  void send(std::span<const std::uint8_t> lump, double seconds) {
    if (lump.empty()) return;
    if (batch_seconds > 0) seconds = std::ceil(seconds / batch_seconds - 1e-9) * batch_seconds;
    if (mean_delay_seconds > 0) seconds -= mean_delay_seconds * std::log(1 - random_.between(0, 1));
    lumps_.push_back({seconds, {lump.begin(), lump.end()}});
  }

  /// Appends the bytes that have come out by `seconds`.
  void take(double seconds, std::vector<std::uint8_t>& out) {
    for (; !lumps_.empty() && lumps_.front().due <= seconds + 1e-9; lumps_.pop_front())
      out.insert(out.end(), lumps_.front().bytes.begin(), lumps_.front().bytes.end());
  }

  void clear() { lumps_.clear(); }

 private:
  struct Lump {
    double due;
    std::vector<std::uint8_t> bytes;
  };

  Random random_;
  std::deque<Lump> lumps_;
};

}  // namespace powermeter::sim
