#include "drivers/timing/arrival_clock.hpp"

#include <algorithm>
#include <cmath>

#include "drivers/timing/envelope.hpp"

namespace powermeter {

namespace {

// A busy host or a USB adapter can be this late, so a shorter silence is no loss however quick the meter is.
constexpr double shortest_loss_seconds = 0.04;

}  // namespace

void ArrivalClock::observe(const Observation& observation) {
  if (observation.position != std::floor(observation.position)) {
    has_paused_in_frame_ = true;
    return;
  }
  arrivals_.push_back({observation, std::exchange(has_paused_in_frame_, false)});
  follow_pace(observation);
}

/// A sketch may change its pace for good.
void ArrivalClock::follow_pace(const Observation& arrival) {
  if (paced_from_ && arrival.seconds - paced_from_->seconds < shortest_loss_seconds) return;
  if (paced_from_)
    intervals_.push_back((arrival.seconds - paced_from_->seconds) / (arrival.position - paced_from_->position));
  paced_from_ = arrival;
  if (intervals_.size() < 9) return;
  const double usual = median(intervals_);
  if (usual > 1.3 * period_ || usual < period_ / 1.3) period_ = std::min(usual, longest_period_seconds);
  intervals_.clear();
}

std::optional<FrameTiming> ArrivalClock::next_timing(FrameNumber /*decoded*/, double now_seconds, bool final) {
  if (arrivals_.empty()) return std::nullopt;
  const Arrival first = arrivals_.front();
  const auto end = static_cast<FrameNumber>(first.position);
  const auto damaged = static_cast<double>(end - timed_ - 1);
  const double expected = last_seconds_ ? *last_seconds_ + (damaged + 1) * period_ : first.seconds;

  // A late frame follows either a delay or a loss. Those after it tell which: only a loss leaves them all late.
  double lateness = first.seconds - expected;
  bool has_caught_up = lateness < period_ / 4;
  std::size_t next = 1;
  for (; next < arrivals_.size() && !has_caught_up; ++next) {
    const Observation& later = arrivals_[next];
    lateness = std::min(lateness, later.seconds - expected - (later.position - first.position) * period_);
    const bool has_usual_pace = later.seconds - first.seconds >= shortest_loss_seconds &&
                                later.seconds - arrivals_[next - 1].seconds > 0.75 * period_;
    has_caught_up = lateness < period_ / 4 || has_usual_pace;
  }
  if (!has_caught_up && !final &&
      now_seconds - arrivals_.back().seconds < std::max(1.25 * period_, shortest_loss_seconds))
    return std::nullopt;

  const double missed =
      std::fabs(lateness) < shortest_loss_seconds ? 0 : std::max(std::floor(lateness / period_ + 0.25), -damaged);
  // A frame that began before the loss may end with another's digits.
  const bool is_spliced = missed > 0 && first.spans_pause;
  // The loss may lie anywhere among frames that came together.
  const FrameTiming loss{.first = timed_,
                         .end = is_spliced ? end : timed_,
                         .keep = false,
                         .frames_missed = static_cast<std::int64_t>(missed),
                         .uncertainty_seconds = static_cast<double>(std::max<std::size_t>(next, 2) - 2) * period_};
  if (missed != 0 && !is_spliced && !std::exchange(has_told_of_loss_, true)) return loss;
  arrivals_.pop_front();
  has_told_of_loss_ = false;
  last_seconds_ = expected + lateness;
  const FrameTiming timing{.first = std::exchange(timed_, end),
                           .end = end,
                           .first_seconds = *last_seconds_ - damaged * period_,
                           .period_seconds = period_};
  return is_spliced ? loss : timing;
}

}  // namespace powermeter
