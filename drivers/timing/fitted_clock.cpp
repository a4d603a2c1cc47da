#include "drivers/timing/fitted_clock.hpp"

#include <algorithm>
#include <cmath>

namespace powermeter {
namespace {

constexpr double shortest_start_seconds = 0.25;
constexpr double longest_start_seconds = 1.75;
constexpr std::size_t most_arrivals_to_start = 4096;
constexpr double fastest_slew = 0.25;
constexpr double longest_slew_seconds = 0.25;

std::vector<double> intervals_between(std::span<const Observation> batches) {
  std::vector<double> intervals{0};
  for (std::size_t at = 1; at < batches.size(); ++at)
    intervals.push_back(batches[at].seconds - batches[at - 1].seconds);
  return intervals;
}

/// For how long the stream was seen to flow, leaving out any stall.
double watched_seconds(std::span<const Observation> batches) {
  std::vector<double> intervals = intervals_between(batches);
  const double longest = 3 * median(intervals) + beyond_any_packet_seconds;
  double seconds = 0;
  for (const double interval : intervals) seconds += std::min(interval, longest);
  return seconds;
}

double mean_period(std::span<const Observation> batches) {
  const double frames = batches.back().position - batches.front().position;
  return frames > 0 ? (batches.back().seconds - batches.front().seconds) / frames : 0;
}

bool is_near(double period, double nominal) {
  return std::fabs(period - nominal) <= widest_crystal_error * nominal;
}

bool is_quick(double period, double nominal) {
  return period < (1 - 2 * widest_crystal_error) * nominal;
}

/// The measured one, unless that more likely shows the link than the meter.
double first_period(const Pace& pace, std::span<const Observation> batches) {
  const double nominal = pace.nominal_period_seconds;
  const double measured = measure_period(batches, nominal).value_or(nominal);
  const double mean = mean_period(batches);
  // A link that is catching up looks like a quick meter, but all in all it has gained nothing.
  if (!pace.is_sparse()) return is_quick(measured, nominal) && !is_quick(mean, nominal) ? nominal : measured;
  const bool is_far_off = std::max(measured, mean) < 0.7 * nominal || std::min(measured, mean) > 1.5 * nominal;
  return is_near(measured, nominal) || is_far_off ? measured : nominal;
}

/// Arrivals show the pace only once the link's delays are small beside the time that they were watched for.
double seconds_to_watch(const Pace& pace, std::span<const Observation> batches, double period, const LinkDelays& link) {
  const double nominal = pace.nominal_period_seconds;
  if (pace.is_sparse())
    return batches.size() >= (is_near(period, nominal) ? 5 : 20) ? 10 * link.batch_seconds() : longest_start_seconds;
  if (batches.size() < 20 || is_quick(period, nominal)) return longest_start_seconds;
  return 10 * std::ranges::max(intervals_between(batches)) + 100 * link.jitter_seconds();
}

}  // namespace

FittedClock::FittedClock(const Pace& pace)
    : pace_(pace), line_(pace.nominal_period_seconds, pace.is_sparse()), link_(pace.is_sparse()) {
  held_.reserve(512);
  confirmed_.reserve(512);
  damage_.reserve(64);
}

void FittedClock::reset() {
  *this = FittedClock(pace_);
  is_resumed_ = true;
}

void FittedClock::observe(const Observation& observation) {
  held_.push_back({observation, std::exchange(has_new_damage_, false)});
  link_.add(observation);
  // An arrival that is on time by any measure needs no news of the link.
  const bool is_late = held_.size() > 1 || line_.lateness(observation) >= least_tolerance_seconds;
  if (has_started_ && (is_late || ++punctual_arrivals_ % 16 == 0)) link_.measure(period_seconds());
}

void FittedClock::note_damage(FrameNumber first, std::int64_t frames) {
  damage_.push_back({first, frames});
  has_new_damage_ = true;
}

double FittedClock::longest_usual_delay_seconds() const {
  return std::min(link_.batch_seconds() + 8 * link_.jitter_seconds(), 0.7);
}

std::optional<double> FittedClock::residual_seconds() const {
  if (!has_started_ || (held_.empty() && confirmed_.empty())) return std::nullopt;
  const Observation& newest = held_.empty() ? confirmed_.back() : held_.back();
  return newest.delivery == Delivery::fresh ? std::optional(line_.lateness(newest)) : std::nullopt;
}

std::optional<FrameTiming> FittedClock::next_timing(FrameNumber decoded, double now_seconds, bool final) {
  if (!has_started_ && !try_to_start(now_seconds, final)) return std::nullopt;
  for (;;) {
    const FrameNumber proven = std::min(gap_ ? gap_->first : frames_ended_by(confirmed_.back().position), decoded);
    // The first rows wait until the line has been fitted to enough points, if more are held.
    if (proven > timed_ && (timed_ > 0 || line_.has_own_slope() || gap_ || held_.empty())) {
      const bool is_confirmed = proven <= frames_ended_by(confirmed_.back().position);
      return time_frames_until(proven, is_confirmed ? confirmed_.back().seconds : now_seconds);
    }
    if (gap_) return gap_->end <= decoded || final ? std::optional(cross_gap(decoded)) : std::nullopt;
    const TimingDecision decision = decide_timing(evidence(), now_seconds, final);
    if (decision.kind == TimingDecision::Kind::too_soon) break;
    follow(decision);
  }
  return final && decoded > timed_ ? std::optional(time_frames_until(decoded, now_seconds)) : std::nullopt;
}

/// The last arrival of each batch.
std::vector<Observation> FittedClock::batches_among(std::size_t arrivals) const {
  std::vector<Observation> batches;
  for (const HeldArrival& arrival : std::span(held_).first(arrivals)) {
    if (!batches.empty() && batches.back().batch_began == arrival.batch_began) batches.pop_back();
    batches.push_back(arrival);
  }
  return batches;
}

bool FittedClock::try_to_start(double now_seconds, bool final) {
  if (held_.empty()) return false;
  const bool must_start =
      final || held_.size() >= most_arrivals_to_start || now_seconds - held_.back().seconds >= longest_start_seconds;
  if (!must_start && now_seconds - held_.front().seconds < shortest_start_seconds) return false;

  const std::vector<Observation> batches = batches_among(held_.size());
  const double period = first_period(pace_, batches);
  // Too short a period would make the link look calmer than it is.
  link_.measure(std::max(period, mean_period(batches)));
  const bool has_seen_enough =
      watched_seconds(batches) >=
      std::clamp(seconds_to_watch(pace_, batches, period, link_), 0.75 * shortest_start_seconds, longest_start_seconds);
  const bool is_slow = pace_.is_sparse() && pace_.nominal_period_seconds >= shortest_start_seconds;
  if (!must_start && !has_seen_enough && !is_slow) return false;
  link_.measure(period);

  // Damage may have been miscounted, so only what came before it can anchor the line.
  held_.front().follows_damage = false;
  const auto sound =
      static_cast<std::size_t>(std::ranges::find_if(held_, &HeldArrival::follows_damage) - held_.begin());
  line_.restart(period, watched_seconds(batches));
  const auto lateness = [&](const HeldArrival& arrival) { return line_.lateness(arrival); };
  const auto anchor =
      std::ranges::min_element(held_.begin(), held_.begin() + static_cast<std::ptrdiff_t>(sound), {}, lateness);

  // A burst at the start of a later connection was held up somewhere, and may date from before the outage.
  const double usual = beyond_any_packet_seconds + longest_usual_delay_seconds();
  const auto caught_up = std::ranges::find_if(
      held_, [&](const HeldArrival& arrival) { return lateness(arrival) <= lateness(*anchor) + usual; });
  if (is_resumed_ && !pace_.is_sparse() && caught_up->position * period > 4 * usual)
    gap_ = PlacedGap{.end = frames_ended_by(caught_up->position)};

  confirm(static_cast<std::size_t>(anchor - held_.begin()) + 1);
  has_started_ = true;
  return true;
}

void FittedClock::follow(const TimingDecision& decision) {
  if (decision.kind == TimingDecision::Kind::loss) {
    gap_ = decision.seconds > 0 ? place_gap(evidence(), decision.seconds, confirmed_.back(), damage_)
                                : take_back_surplus(evidence(), decision.seconds, decision.arrivals - 1, damage_);
    return;
  }
  if (decision.kind == TimingDecision::Kind::new_pace) {
    const std::vector<Observation> batches = batches_among(decision.arrivals);
    const double measured = measure_period(batches).value_or(period_seconds());
    const bool is_credible = line_.is_credible(measured, batches.back().position - batches.front().position);
    line_.restart(is_credible ? measured : period_seconds(), 0);
  }
  confirm(decision.arrivals);
}

void FittedClock::confirm(std::size_t arrivals) {
  const auto end = held_.begin() + static_cast<std::ptrdiff_t>(arrivals);
  confirmed_.assign(held_.begin(), end);
  held_.erase(held_.begin(), end);
  line_.add(confirmed_);
}

FrameTiming FittedClock::time_frames_until(FrameNumber end, double arrived_seconds) {
  const double fitted = period_seconds();
  end = std::min(end, timed_ + static_cast<FrameNumber>(std::ceil(longest_slew_seconds / fitted)));
  const auto frames = static_cast<double>(end - timed_);
  const double from = last_ruled_seconds_.value_or(line_.time_at(static_cast<double>(timed_)));
  // Slew from where the last timing ended, so that a better fit never steps time back.
  double period = std::clamp((line_.time_at(static_cast<double>(end)) - from) / frames, fitted * (1 - fastest_slew),
                             fitted * (1 + fastest_slew));
  // Whatever the fit says, no frame left the meter after it arrived.
  period = std::min(period, std::max(arrived_seconds - from, 0.0) / frames);
  last_ruled_seconds_ = from + frames * period;
  const FrameNumber first = std::exchange(timed_, end);
  std::erase_if(damage_, [&](const DamagedFrames& damage) { return damage.first + damage.frames < timed_; });
  return {.first = first, .end = end, .first_seconds = from + period, .period_seconds = period};
}

FrameTiming FittedClock::cross_gap(FrameNumber decoded) {
  const PlacedGap gap = std::exchange(gap_, std::nullopt).value();
  const double period = period_seconds();
  const FrameNumber end = std::clamp(gap.end, timed_, decoded);
  if (last_ruled_seconds_) *last_ruled_seconds_ += static_cast<double>(end - timed_) * period + gap.seconds;
  line_.delay(gap.seconds);
  link_.delay(static_cast<double>(end), gap.seconds);
  link_.measure(period);

  // Arrivals from before the gap do not belong to the moved line.
  held_.erase(held_.begin(), held_.begin() + static_cast<std::ptrdiff_t>(gap.arrivals_before));
  if (!held_.empty()) {
    held_.front().follows_damage = false;
    if (last_ruled_seconds_) last_ruled_seconds_ = std::min(*last_ruled_seconds_, held_.front().seconds);
  }
  return {.first = std::exchange(timed_, end),
          .end = end,
          .keep = false,
          .period_seconds = period,
          .frames_missed = gap.frames,
          .uncertainty_seconds = gap.uncertainty_frames * period};
}

}  // namespace powermeter
