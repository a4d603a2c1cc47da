#include "drivers/core/fitted_clock.hpp"

#include <algorithm>
#include <cmath>

namespace powermeter {
namespace {

constexpr double start_seconds = 0.25;
constexpr double hold_seconds = 0.2;
constexpr double longest_hold_seconds = 2;
constexpr std::size_t most_held = 4096;
// No USB adapter keeps bytes this long (an FTDI keeps them for 16 ms).
constexpr double beyond_any_lump_seconds = 0.025;
// A busy host can be this late for a while, so with no damage to back it, a step must be larger.
constexpr double least_tolerance_seconds = 0.0015;
constexpr double least_tolerance_after_damage_seconds = 0.00075;
constexpr int enough_witnesses = 10;
constexpr double young_fit_seconds = 0.5;
// More than an adapter holds a frame back, and less than a mains period at 50 Hz.
constexpr double off_cycle_seconds = 0.018;
constexpr double fastest_slew = 0.25;

bool is_fresh(const Observation& observation) {
  return observation.delivery == Delivery::fresh;
}

bool is_backlog(const Observation& observation) {
  return observation.delivery == Delivery::backlog;
}

// The margins keep a position that is whole, but for rounding, from moving by a frame.
FrameNumber frames_ended_by(double position) {
  return static_cast<FrameNumber>(std::floor(position + 1e-4));
}

FrameNumber frames_begun_by(double position) {
  return static_cast<FrameNumber>(std::ceil(position - 1e-4));
}

double median(std::vector<double>& values) {
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>((values.size() - 1) / 2);
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

}  // namespace

FittedClock::FittedClock(Pacing pacing, double nominal_period_seconds, int wrap)
    : pacing_(pacing), nominal_period_(nominal_period_seconds), wrap_(wrap), envelope_(nominal_period_seconds) {
  held_.reserve(512);
  scratch_.reserve(512);
  damage_.reserve(64);
  off_cycle_.reserve(4);
}

void FittedClock::reset() {
  *this = FittedClock(pacing_, nominal_period_, wrap_);
  is_resumed_ = true;
}

void FittedClock::observe(const Observation& observation) {
  // The last lump before a pause is late only because it was not full. It must not pass for a step.
  if (started_ && !held_.empty() && lateness(held_.back()) < beyond_any_lump_seconds &&
      lateness(observation) > lateness(held_.back()) + beyond_any_lump_seconds) {
    for (Observation& earlier : held_) earlier.delivery = Delivery::drained;
  }
  held_.push_back(observation);
}

void FittedClock::note_damage(FrameNumber first, std::int64_t frames) {
  damage_.push_back({first, frames});
}

bool FittedClock::wants_every_arrival() const {
  return !started_ || !held_.empty();
}

std::optional<double> FittedClock::residual_seconds() const {
  const Observation& newest = held_.empty() ? confirmed_ : held_.back();
  return started_ && is_fresh(newest) ? std::optional(lateness(newest)) : std::nullopt;
}

std::optional<Ruling> FittedClock::next_ruling(FrameNumber decoded, double now_seconds, bool final) {
  if (!started_ && !try_to_start(now_seconds, final)) return std::nullopt;
  if (!step_) accept_punctual(now_seconds, final);
  if (!step_ && !held_.empty()) judge_late(now_seconds, final);

  const FrameNumber proven = step_ ? step_->place.first : final ? decoded : frames_ended_by(confirmed_.position);
  if (std::min(proven, decoded) > ruled_) return time_frames_until(std::min(proven, decoded));
  if (!step_) return std::nullopt;
  if (step_->place.end > decoded) {
    if (!final) return std::nullopt;
    step_->place.end = decoded;
  }
  return take_step();
}

bool FittedClock::try_to_start(double now_seconds, bool final) {
  if (held_.empty()) return false;
  const double waited = now_seconds - held_.front().seconds;
  if (!final && waited < start_seconds && held_.size() < most_held) return false;

  const std::optional<double> period = measure_period(held_);
  // If we were stalled for most of that time, look again: the nominal pace is 2% off on a real board.
  const bool is_flowing = now_seconds - held_.back().seconds < hold_seconds;
  if (!period && is_continuous() && !final && is_flowing && held_.size() < most_held) return false;

  // A few cycles say less about their length than its setting does, unless that is far off.
  const bool is_near_setting =
      pacing_ == Pacing::by_frames && std::fabs(period.value_or(0) / nominal_period_ - 1) < 0.3;
  envelope_.restart(period && !is_near_setting ? *period : nominal_period_);
  // Anchor as early as the link has caught up, so that a loss during the start shows as a step like any other.
  const auto by_lateness = [&](const auto& a, const auto& b) { return lateness(a) < lateness(b); };
  const double caught_up =
      lateness(*std::min_element(held_.begin(), held_.end(), by_lateness)) + beyond_any_lump_seconds;
  const auto first =
      std::find_if(held_.begin(), held_.end(), [&](const auto& seen) { return lateness(seen) <= caught_up; });
  const auto last = std::find_if(
      first, held_.end(), [&](const auto& seen) { return seen.seconds > first->seconds + beyond_any_lump_seconds; });
  const auto anchor = std::min_element(first, last, by_lateness);
  // A burst at the start of a later connection was held up somewhere, and may date from before the outage.
  if (is_resumed_ && is_continuous() && first->position * period_seconds() > 4 * beyond_any_lump_seconds) {
    step_ = Step{{0, frames_ended_by(anchor->position), 0}, 0, 0};
  }
  envelope_.add(anchor->position, anchor->seconds);
  confirmed_ = *anchor;
  held_.erase(held_.begin(), anchor + 1);
  started_ = true;
  return true;
}

/// The median slope between observations a quarter of the run apart, which a step or two cannot tilt.
std::optional<double> FittedClock::measure_period(std::span<const Observation> observations) {
  const std::size_t fewest = is_continuous() ? 6 : 3;
  const std::size_t lag = std::max<std::size_t>(observations.size() / 4, 1);
  scratch_.clear();
  double covered_seconds = 0;
  for (std::size_t i = 1; i < observations.size(); ++i) {
    covered_seconds += std::min(observations[i].seconds - observations[i - 1].seconds, 2 * beyond_any_lump_seconds);
    if (i < lag) continue;
    const double frames = observations[i].position - observations[i - lag].position;
    const double seconds = observations[i].seconds - observations[i - lag].seconds;
    if (frames > 0 && seconds > 0) scratch_.push_back(seconds / frames);
  }
  if (scratch_.size() < fewest || covered_seconds < start_seconds / 6) return std::nullopt;
  const double period = std::clamp(median(scratch_), shortest_fitted_seconds, longest_period_seconds);

  scratch_.clear();
  for (std::size_t i = 1; i < observations.size(); ++i) {
    const double frames = observations[i].position - observations[i - 1].position;
    scratch_.push_back(std::fabs(observations[i].seconds - observations[i - 1].seconds - frames * period));
  }
  jitter_seconds_ = median(scratch_);
  return period;
}

void FittedClock::accept_punctual(double now_seconds, bool final) {
  for (std::size_t i = 0; i < held_.size();) {
    const Observation& observation = held_[i];
    const auto next_damage = std::partition_point(damage_.begin(), damage_.end(), [&](const Damage& damage) {
      return static_cast<double>(damage.first) < observation.position;
    });
    const bool follows_damage =
        next_damage != damage_.begin() && (next_damage - 1)->first >= frames_ended_by(confirmed_.position) - 1;
    // Only a fresh arrival can check the guess of a frame count after damage, or tell by how much we are early.
    const bool needs_fresh =
        follows_damage || (stepped_seconds_ >= tolerance() && lateness(observation) <= -tolerance());
    if (lateness(observation) >= tolerance() || (needs_fresh && !is_fresh(observation))) {
      ++i;
      continue;
    }
    if (follows_damage) {
      // One arrival that is late by chance would hide a surplus, so the earliest of several speaks.
      const Observation* earliest = &observation;
      int witnesses = 0;
      for (const Observation& later : std::span(held_).subspan(i)) {
        if (next_damage != damage_.end() && later.position > static_cast<double>(next_damage->first)) break;
        if (lateness(later) < lateness(*earliest)) earliest = &later;
        witnesses += is_fresh(later) ? 1 : 0;
      }
      const bool can_wait = is_continuous() && !final && next_damage == damage_.end() &&
                            now_seconds - observation.seconds < hold_seconds / 4;
      if ((can_wait && witnesses < enough_witnesses) || take_back_surplus(*earliest)) return;
    }
    take_back_delay(observation);
    confirm(i + 1);
    i = 0;
  }
}

/// Noise adds bytes that took no time, so damage may have been counted as too many frames.
bool FittedClock::take_back_surplus(const Observation& observation) {
  const auto damage = std::find_if(damage_.rbegin(), damage_.rend(), [&](const Damage& candidate) {
    return candidate.frames > 0 && candidate.first >= ruled_ &&
           static_cast<double>(candidate.first) < observation.position;
  });
  if (damage == damage_.rend() || pacing_ == Pacing::by_stamps) return false;
  const std::int64_t early_frames = std::llround(-lateness(observation) / period_seconds());
  if (early_frames <= 0) return false;
  // On a full line, noise all but always falls inside a frame, and costs that one.
  const std::int64_t surplus = std::min(early_frames, damage->frames - (is_continuous() ? 1 : 0));
  // A count that is one off must not stay behind as a step, which would tilt the line or pass for a loss.
  if (is_continuous()) envelope_.delay(lateness(observation) + static_cast<double>(surplus) * period_seconds());
  if (surplus == 0) return false;
  damage->frames -= surplus;
  step_ = Step{{damage->first, damage->first, 0}, -static_cast<double>(surplus) * period_seconds(), -surplus};
  return true;
}

/// An early arrival shows that an earlier step was a delay, which has now passed. Tilting the line would be wrong.
void FittedClock::take_back_delay(const Observation& observation) {
  const double early = std::min(-lateness(observation), stepped_seconds_);
  if (early < tolerance()) return;
  envelope_.delay(-early);
  stepped_seconds_ -= early;
}

void FittedClock::confirm(std::size_t count) {
  for (const Observation& observation : std::span(held_).first(count)) {
    if (!is_fresh(observation)) continue;
    // Late ones are left out, or a loss that is not yet proven would come to pass for jitter.
    if (const double late = lateness(observation); late < tolerance())
      jitter_seconds_ += (std::max(late, 0.0) - jitter_seconds_) / 32;
    if (pacing_ == Pacing::by_frames) follow_cycle(observation);
  }
  confirmed_ = held_[count - 1];
  if (lateness(confirmed_) < tolerance()) envelope_.add(confirmed_.position, confirmed_.seconds);
  held_.erase(held_.begin(), held_.begin() + static_cast<std::ptrdiff_t>(count));
}

/// A cycle that is tied to the mains can shift or change its length. If it has left the line, begin a new one.
void FittedClock::follow_cycle(const Observation& fresh) {
  if (lateness(fresh) < off_cycle_seconds) off_cycle_.clear();
  off_cycle_.push_back(fresh);
  if (off_cycle_.size() < 4) return;

  const auto late = std::span(off_cycle_).subspan(1);
  const double drift = lateness(late.back()) - lateness(late.front());
  const double frames = late.back().position - late.front().position;
  const double change = frames > 0 && drift > off_cycle_seconds / 2 ? drift / frames : 0;
  envelope_.restart(std::min(period_seconds() + std::min(change, period_seconds()), longest_period_seconds));
  for (const Observation& observation : late) envelope_.add(observation.position, observation.seconds);
  off_cycle_ = {fresh};
}

/// Whether the held frames are late because each cycle is longer, rather than because one is missing.
bool FittedClock::has_cycle_grown() const {
  if (held_.size() < 3 || off_cycle_.empty()) return false;
  const auto first = std::find_if(held_.begin(), held_.end(), is_fresh);
  // Two apart, since a cycle may alternate between two numbers of mains periods.
  for (auto earlier = first; held_.end() - earlier > 2; ++earlier) {
    if (lateness(earlier[2]) - lateness(*earlier) < period_seconds() / 10) return false;
  }
  return held_.end() - first > 2 && lateness(*first) - lateness(off_cycle_.back()) < tolerance();
}

void FittedClock::judge_late(double now_seconds, bool final) {
  std::optional<double> step_seconds = lasting_lateness(now_seconds, final);
  if (step_seconds > tolerance()) {
    discount_catching_up(*step_seconds);
    if (is_continuous() && !follow_creep(*step_seconds)) mend_slope();
    step_seconds = lasting_lateness(now_seconds, final);
  }
  if (!step_seconds) return;
  if (*step_seconds < tolerance() || (pacing_ == Pacing::by_frames && has_cycle_grown())) {
    confirm(held_.size());  // Nothing speaks of a loss.
    return;
  }
  const double frames = std::min(*step_seconds / period_seconds(), 1e12);
  if (pacing_ == Pacing::by_stamps) {
    const double turns = std::max(std::round(frames / wrap_), 1.0) * wrap_;
    step_ = Step{locate(*step_seconds), turns * period_seconds(), static_cast<std::int64_t>(turns)};
  } else if (pacing_ == Pacing::by_bytes) {
    step_ = Step{locate(*step_seconds), *step_seconds, std::llround(frames)};
  } else {
    const double cycles = std::floor(frames + 0.25);
    step_ = Step{locate(cycles * period_seconds()), cycles * period_seconds(), static_cast<std::int64_t>(cycles)};
  }
}

/// A loss comes at once. If a steeper line explains the held arrivals and those before, it takes over.
bool FittedClock::follow_creep(double step_seconds) {
  if (!damage_.empty() || step_seconds > 2 * beyond_any_lump_seconds) return false;
  const Observation& best = *std::min_element(held_.begin(), held_.end(),
                                              [&](const auto& a, const auto& b) { return lateness(a) < lateness(b); });
  return envelope_.bend_to(best.position, best.seconds, step_seconds / 3,
                           measure_period(held_).value_or(period_seconds()));
}

/// What was still catching up is not on the moved line, however promptly we read it.
void FittedClock::discount_catching_up(double step_seconds) {
  const auto level = std::find_if(held_.begin(), held_.end(), [&](const Observation& seen) {
    return is_fresh(seen) && lateness(seen) < step_seconds + beyond_any_lump_seconds;
  });
  for (auto seen = held_.begin(); level != held_.end() && seen != level; ++seen) {
    if (is_fresh(*seen)) seen->delivery = Delivery::drained;
  }
}

/// Lateness may be no more than a wrong slope, which moving the line would preserve.
void FittedClock::mend_slope() {
  const std::optional<double> period = measure_period(held_);
  if (!period || (envelope_.span_seconds() >= young_fit_seconds && std::fabs(*period / period_seconds() - 1) < 0.01)) {
    return;
  }
  const double seconds = envelope_.time_at(confirmed_.position);
  envelope_.restart(*period);
  envelope_.add(confirmed_.position, seconds);
}

/// By how much the held arrivals are all late: 0 if they are no proof of that, nothing if it is too soon to say.
std::optional<double> FittedClock::lasting_lateness(double now_seconds, bool final) const {
  const bool must_decide = final || held_.size() >= most_held;
  const auto after_backlog = std::find_if(held_.rbegin(), held_.rend(), is_backlog).base();
  const auto recent = std::find_if(after_backlog, held_.end(), is_fresh);
  const double since = recent != held_.end() ? recent->seconds : held_.back().seconds;
  if (!must_decide && now_seconds - since < hold_seconds) return std::nullopt;

  const auto by_lateness = [&](const auto& a, const auto& b) { return lateness(a) < lateness(b); };
  const auto first = std::find_if(held_.begin(), held_.end(), is_fresh);
  if (first == held_.end()) return 0;
  const double least = lateness(*std::min_element(first, held_.end(), by_lateness));

  // A delayed link that is catching up has lost nothing.
  const auto half = first + (held_.end() - first + 1) / 2;
  const bool is_falling = lateness(*std::min_element(first, half, by_lateness)) > least + tolerance();
  if (is_falling && !must_decide && now_seconds - since < longest_hold_seconds) return std::nullopt;

  if (least > beyond_any_lump_seconds) return least;
  if (!damage_.empty()) return std::count_if(first, held_.end(), is_fresh) >= 3 ? least : 0;
  // After a loss, arrivals crowd on a new line. Those of a busy host scatter, and are judged again when it is calm.
  const auto crowd = std::count_if(
      first, held_.end(), [&](const Observation& seen) { return is_fresh(seen) && lateness(seen) < 1.25 * least; });
  return crowd >= 6 && 2 * crowd > held_.end() - first ? least : 0;
}

FittedClock::Place FittedClock::locate(double step_seconds) const {
  // What arrived too early for the moved envelope came before the loss. The first fresh arrival came after it.
  const auto fresh = std::find_if(held_.begin(), held_.end(), is_fresh);
  const double slack = std::min(tolerance(), period_seconds()) / 2;
  const auto suspect = std::find_if(std::make_reverse_iterator(fresh), held_.rend(), [&](const auto& seen) {
                         return lateness(seen) < step_seconds - slack;
                       }).base();
  const Observation& before = suspect == held_.begin() ? confirmed_ : *(suspect - 1);
  double from = before.position;
  const double to = fresh->position;

  const auto backlog = std::find_if(suspect, fresh, is_backlog);
  if (pacing_ == Pacing::by_stamps) {
    // On a busy host, the arrivals between two jumps may be late by chance, so the turns could belong to a later one.
    if (std::optional<Place> jump = locate_by_damage(from, to)) {
      jump->uncertainty_frames = static_cast<double>(std::max<FrameNumber>(damage_.back().first - jump->first, 0));
      return *jump;
    }
  }
  if (backlog != fresh) {
    // A full buffer took nothing new until we began to empty it.
    const double lump_seconds = (to - (fresh - 1)->position) * period_seconds();
    const double reopened = backlog->seconds - 2 * std::min(lump_seconds, beyond_any_lump_seconds);
    from = std::clamp(envelope_.position_at(reopened - step_seconds), from, (fresh - 1)->position);
  }
  if (const std::optional<Place> place = locate_by_damage(from, to)) return *place;

  const FrameNumber first = std::max(frames_ended_by(from), ruled_);
  if (backlog != fresh && is_continuous()) return {first, std::max(frames_ended_by(to), first), 0};
  if (suspect != fresh) {
    const FrameNumber at = std::max(frames_ended_by((fresh - 1)->position), ruled_);
    return {at, at, to - from};
  }
  // If we saw the line fall silent, only the frame across the silence is spliced.
  const bool saw_silence = pacing_ == Pacing::by_frames || fresh->seconds - before.seconds > beyond_any_lump_seconds;
  const FrameNumber undecoded = wrap_ / 8;  // With stamps, a position leaves out the two frames still to be decoded.
  return saw_silence ? Place{first, std::max(frames_begun_by(from) + undecoded, first), 0}
                     : Place{first, first, to - from};
}

std::optional<FittedClock::Place> FittedClock::locate_by_damage(double from, double to) const {
  std::optional<Place> place;
  for (const Damage& damage : damage_) {
    if (damage.first + damage.frames < frames_ended_by(from) - 1 || damage.first > frames_begun_by(to)) continue;
    const FrameNumber at = std::max(damage.first, ruled_);
    if (!place) place = Place{at, at, 0};
    place->uncertainty_frames = static_cast<double>(at - place->first);
  }
  return place;
}

Ruling FittedClock::time_frames_until(FrameNumber end) {
  const auto frames = static_cast<double>(end - ruled_);
  const double fitted = period_seconds();
  const double from = last_ruled_seconds_.value_or(envelope_.time_at(static_cast<double>(ruled_)));
  // Slew from where the last ruling ended, so that a better fit never steps time back.
  const double period = std::clamp((envelope_.time_at(static_cast<double>(end)) - from) / frames,
                                   fitted * (1 - fastest_slew), fitted * (1 + fastest_slew));
  last_ruled_seconds_ = from + frames * period;
  const FrameNumber first = std::exchange(ruled_, end);
  std::erase_if(damage_, [&](const Damage& damage) { return damage.first + damage.frames < ruled_; });
  return {.first = first, .end = end, .first_seconds = from + period, .period_seconds = period};
}

Ruling FittedClock::take_step() {
  const Step step = *step_;
  step_.reset();
  const double period = period_seconds();
  const FrameNumber end = std::max(step.place.end, ruled_);
  if (last_ruled_seconds_) *last_ruled_seconds_ += static_cast<double>(end - ruled_) * period + step.seconds;
  const FrameNumber first = std::exchange(ruled_, end);
  envelope_.delay(step.seconds);
  stepped_seconds_ += std::max(step.seconds, 0.0);
  off_cycle_.clear();

  // Arrivals from before the step do not belong to the moved envelope.
  if (step.frames >= 0) {
    held_.erase(held_.begin(), std::find_if(held_.begin(), held_.end(), is_fresh));
  } else {
    std::erase_if(held_, [&](const Observation& seen) { return seen.position <= static_cast<double>(end); });
  }
  return {.first = first,
          .end = end,
          .keep = false,
          .period_seconds = period,
          .frames_missed = step.frames,
          .uncertainty_seconds = step.place.uncertainty_frames * period};
}

double FittedClock::lateness(const Observation& observation) const {
  return observation.seconds - envelope_.time_at(observation.position);
}

/// Lateness below this cannot be a lost frame, or cannot be told from jitter.
double FittedClock::tolerance() const {
  const double most_of_a_frame = 0.75 * period_seconds();
  if (pacing_ == Pacing::by_frames) return most_of_a_frame;
  return std::max({most_of_a_frame, 3 * jitter_seconds_,
                   damage_.empty() ? least_tolerance_seconds : least_tolerance_after_damage_seconds});
}

}  // namespace powermeter
