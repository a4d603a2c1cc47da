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
  double mean_delay_seconds = 0;  ///< Of an exponential delay for each packet.

  void send(std::span<const std::uint8_t> packet, double seconds) {
    if (packet.empty()) return;
    if (batch_seconds > 0) seconds = std::ceil(seconds / batch_seconds - 1e-9) * batch_seconds;
    if (mean_delay_seconds > 0) seconds -= mean_delay_seconds * std::log(1 - random_.between(0, 1));
    packets_.push_back({seconds, {packet.begin(), packet.end()}});
  }

  /// Appends the bytes that have come out by `seconds`.
  void take(double seconds, std::vector<std::uint8_t>& out) {
    for (; !packets_.empty() && packets_.front().due <= seconds + 1e-9; packets_.pop_front())
      out.insert(out.end(), packets_.front().bytes.begin(), packets_.front().bytes.end());
  }

  void clear() { packets_.clear(); }

 private:
  struct Packet {
    double due;
    std::vector<std::uint8_t> bytes;
  };

  Random random_;
  std::deque<Packet> packets_;
};

}  // namespace powermeter::sim
