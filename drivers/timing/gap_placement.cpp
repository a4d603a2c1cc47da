#include "drivers/timing/gap_placement.hpp"

namespace powermeter {
namespace {

using HeldIterator = std::span<const HeldArrival>::iterator;

/// A gap of the nearest length that this meter can have.
PlacedGap sized_gap(const TimingEvidence& evidence, double step_seconds) {
  const double period = evidence.line.period_seconds();
  const double frames = std::min(step_seconds / period, 1e12);
  const int wrap = evidence.pace.wrap;
  if (evidence.pace.unit == Pace::Unit::bytes) return {.seconds = step_seconds, .frames = std::llround(frames)};
  const double whole = std::round(frames / wrap) * wrap;
  return {.seconds = whole * period, .frames = static_cast<std::int64_t>(whole)};
}

/// The first arrival that is surely after the loss: we were waiting for it, and none of its batch was held up.
HeldIterator find_first_after(const TimingEvidence& evidence, double step_seconds) {
  double usual = beyond_any_packet_seconds + 2 * (evidence.link.batch_seconds() + evidence.tolerance_seconds());
  // A slow meter's few arrivals show little of its link, and its frames cannot have overflowed any buffer so soon.
  if (evidence.pace.is_sparse()) usual += std::max(evidence.line.period_seconds(), 0.2);
  const auto is_after = [&](const HeldArrival& arrival) {
    const double oldest = std::min(arrival.batch_began + (evidence.pace.is_sparse() ? 1 : 0), arrival.position);
    return arrival.is_fresh() && arrival.seconds - evidence.line.time_at(oldest) < step_seconds + usual;
  };
  const std::span<const HeldArrival> held = evidence.held;
  auto after = std::ranges::find_if(held, is_after);
  if (after == held.end()) after = std::ranges::find_if(held, &HeldArrival::is_fresh);
  return after == held.end() ? held.begin() : after;
}

bool place_at_damage(PlacedGap& gap, std::span<const DamagedFrames> damage, double from, double to) {
  bool is_placed = false;
  for (const DamagedFrames& frames : damage) {
    if (frames.first + frames.frames < frames_ended_by(from) - 1 || frames.first > frames_begun_by(to)) continue;
    if (!std::exchange(is_placed, true)) gap.first = gap.end = frames.first;
    gap.uncertainty_frames = static_cast<double>(frames.first - gap.first);
  }
  return is_placed;
}

}  // namespace

PlacedGap place_gap(const TimingEvidence& evidence, double step_seconds, const Observation& confirmed,
                    std::span<const DamagedFrames> damage) {
  const Envelope& line = evidence.line;
  const std::span<const HeldArrival> held = evidence.held;
  PlacedGap gap = sized_gap(evidence, step_seconds);

  // What arrived too early for the moved line came before the loss. Those from `unsure` to `after` may be on either
  // side.
  const double slack = std::max(line.period_seconds() / 2, 2 * evidence.link.jitter_seconds());
  const auto is_before = [&](const HeldArrival& arrival) {
    return line.lateness(arrival) < gap.seconds - std::min(slack, gap.seconds / 2);
  };
  auto after = find_first_after(evidence, gap.seconds);
  if (after + 1 != held.end() && evidence.may_be_short_packet(*after) && is_before(*after)) ++after;
  const auto unsure = std::find_if(std::make_reverse_iterator(after), held.rend(), is_before).base();
  const Observation& before = unsure == held.begin() ? confirmed : *(unsure - 1);
  gap.arrivals_before = static_cast<std::size_t>(after - held.begin());
  double from = before.position;
  const double to = after->position;

  // A jump in the stamps is exact, wherever a full buffer would put the loss.
  if (evidence.pace.unit == Pace::Unit::ticks && place_at_damage(gap, damage, from, to)) {
    // On a busy host, the arrivals between two jumps may be late by chance, so the turns could belong to a later one.
    gap.uncertainty_frames = static_cast<double>(damage.back().first - gap.first);
    return gap;
  }
  const auto backlog =
      std::find_if(unsure, after, [](const HeldArrival& arrival) { return arrival.delivery == Delivery::backlog; });
  if (backlog != after) {
    // A full buffer took nothing new until we began to empty it.
    const double packet_seconds = (to - (after - 1)->position) * line.period_seconds();
    const double reopened = backlog->seconds - 2 * std::min(packet_seconds, beyond_any_packet_seconds);
    from = std::clamp(line.position_at(reopened - gap.seconds), from, (after - 1)->position);
  }
  if (place_at_damage(gap, damage, from, to)) return gap;

  gap.first = gap.end = frames_ended_by(from);
  const double silence = after->seconds - before.seconds - 1.5 * evidence.link.batch_seconds();
  if (backlog != after && !evidence.pace.is_sparse()) {
    gap.end = frames_ended_by(to);
  } else if (unsure != after) {
    gap.first = gap.end = frames_ended_by((after - 1)->position);
    gap.uncertainty_frames = to - from;
  } else if (silence > beyond_any_packet_seconds) {
    // Only the frame across the silence is spliced. A position by stamps leaves out the frames still to be decoded.
    const double undecoded = evidence.pace.unit == Pace::Unit::ticks ? 2.5 * evidence.pace.frame_ticks : 0;
    gap.end = frames_begun_by(from + undecoded);
  } else {
    gap.uncertainty_frames = to - from;
  }
  return gap;
}

PlacedGap take_back_surplus(const TimingEvidence& evidence, double step_seconds, std::size_t first_early,
                            std::span<const DamagedFrames> damage) {
  const double period = evidence.line.period_seconds();
  const double position = evidence.held[first_early].position;
  DamagedFrames largest{frames_ended_by(position) - 1, 0};
  for (const DamagedFrames& frames : damage) {
    if (static_cast<double>(frames.first) < position && frames.frames >= largest.frames) largest = frames;
  }
  // On a full line, noise all but always falls inside a frame, and costs that one.
  const bool is_sparse = evidence.pace.is_sparse();
  const std::int64_t most = std::max<std::int64_t>(largest.frames - (is_sparse ? 0 : 1), 0);
  const std::int64_t surplus = std::min<std::int64_t>(std::llround(-step_seconds / period), most);
  return {.first = largest.first,
          .end = largest.first,
          .seconds = is_sparse ? -static_cast<double>(surplus) * period : step_seconds,
          .frames = -surplus,
          .arrivals_before = first_early};
}

}  // namespace powermeter
