#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

namespace powermeter::sim {

/// A transmitter: bytes leave one after another, each taking its time on the wire.
class Uart {
 public:
  explicit Uart(double seconds_per_byte) : seconds_per_byte_(seconds_per_byte) {}

  [[nodiscard]] double seconds_per_byte() const { return seconds_per_byte_; }
  void set_seconds_per_byte(double seconds) { seconds_per_byte_ = seconds; }
  [[nodiscard]] double idle_at() const { return idle_at_; }

  /// Returns when the last byte will have left.
  double send(std::span<const std::uint8_t> bytes, double not_before) {
    idle_at_ = std::max(idle_at_, not_before);
    for (const std::uint8_t byte : bytes) queue_.push_back({idle_at_ += seconds_per_byte_, byte});
    return idle_at_;
  }

  /// Appends the bytes that have left by `seconds`.
  void take(double seconds, std::vector<std::uint8_t>& out) {
    for (; !queue_.empty() && queue_.front().left_at <= seconds; queue_.pop_front()) out.push_back(queue_.front().byte);
  }

  /// When each byte that has not been taken leaves.
  [[nodiscard]] std::vector<double> departures() const {
    std::vector<double> seconds(queue_.size());
    std::transform(queue_.begin(), queue_.end(), seconds.begin(), [](const Queued& queued) { return queued.left_at; });
    return seconds;
  }

 private:
  struct Queued {
    double left_at;
    std::uint8_t byte;
  };

  double seconds_per_byte_;
  double idle_at_ = 0;
  std::deque<Queued> queue_;
};

}  // namespace powermeter::sim
