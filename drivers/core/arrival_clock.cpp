#include "drivers/core/arrival_clock.hpp"

#include <algorithm>
#include <cmath>

namespace powermeter {

void ArrivalClock::observe(const Observation& observation) {
  if (observation.position == std::floor(observation.position)) arrivals_.push_back(observation);
}

std::optional<Ruling> ArrivalClock::next_ruling(FrameNumber /*decoded*/, double /*now_seconds*/, bool /*final*/) {
  if (arrivals_.empty()) return std::nullopt;
  const Observation arrival = arrivals_.front();
  const auto end = static_cast<FrameNumber>(arrival.position);
  const auto damaged = static_cast<double>(end - ruled_ - 1);
  const double expected = last_seconds_ ? *last_seconds_ + (damaged + 1) * period_ : arrival.seconds;
  // A frame that lay waiting was most likely on time.
  const double seconds = arrival.delivery == Delivery::fresh ? arrival.seconds : std::min(arrival.seconds, expected);

  const double missed = std::max(std::floor((seconds - expected) / period_ + 0.25), -damaged);
  if (missed != 0 && !std::exchange(has_told_of_loss_, true)) {
    return Ruling{.first = ruled_, .end = ruled_, .keep = false, .frames_missed = static_cast<std::int64_t>(missed)};
  }
  arrivals_.erase(arrivals_.begin());
  has_told_of_loss_ = false;
  last_seconds_ = seconds;
  return Ruling{.first = std::exchange(ruled_, end),
                .end = end,
                .first_seconds = seconds - damaged * period_,
                .period_seconds = period_};
}

}  // namespace powermeter
