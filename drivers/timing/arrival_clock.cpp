#include "drivers/timing/arrival_clock.hpp"

#include <algorithm>
#include <cmath>

namespace powermeter {

void ArrivalClock::observe(const Observation& observation) {
  if (observation.position == std::floor(observation.position)) arrivals_.push_back(observation);
}

std::optional<FrameTiming> ArrivalClock::next_timing(FrameNumber /*decoded*/, double now_seconds, bool final) {
  if (arrivals_.empty()) return std::nullopt;
  const Observation first = arrivals_.front();
  const auto end = static_cast<FrameNumber>(first.position);
  const auto damaged = static_cast<double>(end - timed_ - 1);
  const double expected = last_seconds_ ? *last_seconds_ + (damaged + 1) * period_ : first.seconds;

  // A late frame follows either a delay or a loss. Those after it tell which: only a loss leaves them all late.
  double lateness = first.seconds - expected;
  bool has_caught_up = lateness < period_ / 4;
  for (std::size_t next = 1; next < arrivals_.size() && !has_caught_up; ++next) {
    const Observation& later = arrivals_[next];
    lateness = std::min(lateness, later.seconds - expected - (later.position - first.position) * period_);
    has_caught_up = lateness < period_ / 4 || later.seconds - arrivals_[next - 1].seconds > 0.75 * period_;
  }
  if (!has_caught_up && !final && now_seconds - arrivals_.back().seconds < 1.25 * period_) return std::nullopt;

  const double missed = std::max(std::floor(lateness / period_ + 0.25), -damaged);
  if (missed != 0 && !std::exchange(has_told_of_loss_, true)) {
    return FrameTiming{
        .first = timed_, .end = timed_, .keep = false, .frames_missed = static_cast<std::int64_t>(missed)};
  }
  arrivals_.erase(arrivals_.begin());
  has_told_of_loss_ = false;
  last_seconds_ = expected + lateness;
  return FrameTiming{.first = std::exchange(timed_, end),
                     .end = end,
                     .first_seconds = *last_seconds_ - damaged * period_,
                     .period_seconds = period_};
}

}  // namespace powermeter
