#pragma once

#include <vector>

#include "drivers/timing/frame_clock.hpp"

namespace powermeter {

/// What a link does to bytes when it loses none, learnt from its last few dozen batches.
///
/// An arrival is proven to have been delayed by as much as a later one is less late. So neither a loss nor a pace that
/// has slowed can pass for jitter.
class LinkDelays {
 public:
  /// `is_sparse` says that the line is silent between frames.
  explicit LinkDelays(bool is_sparse);

  /// Only those that the reader was waiting for say anything of the link.
  void add(const Observation& arrival);

  /// The arrivals up to `position` belong to a line that has moved later by `seconds`.
  void delay(double position, double seconds);

  /// Works out the figures below.
  void measure(double period_seconds);

  /// The median delay of a batch's newest byte.
  [[nodiscard]] double jitter_seconds() const { return jitter_seconds_; }
  /// How much of the stream the link is in the habit of collecting. 0 if that is no more than a USB packet or a frame.
  [[nodiscard]] double batch_seconds() const { return batch_seconds_; }
  [[nodiscard]] bool is_known() const { return batches_.size() >= 8; }

 private:
  bool is_sparse_;
  std::vector<Observation> batches_;  // The last arrival of each.
  double jitter_seconds_ = 0;
  double batch_seconds_ = 0;
};

}  // namespace powermeter
