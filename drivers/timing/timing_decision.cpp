#include "drivers/timing/timing_decision.hpp"

#include <cmath>
#include <limits>
#include <vector>

namespace powermeter {
namespace {

using Kind = TimingDecision::Kind;
using Held = std::span<const HeldArrival>;

/// Lateness gets this long to come back down,
constexpr double hold_seconds = 2;
/// or this long if more than its lasting speaks of a loss,
constexpr double short_hold_seconds = 0.2;
/// or this long while it is seen to fall.
constexpr double longest_hold_seconds = 10;
constexpr std::size_t most_held = 4096;
/// No link turns this much slower and stays so.
constexpr double beyond_any_steady_delay_seconds = 0.5;
/// Assumed of a link that has not shown its own yet.
constexpr double unknown_jitter_seconds = 0.01;
constexpr std::size_t enough_batches = 6;

std::size_t count_batches(Held arrivals) {
  std::size_t batches = 0;
  for (std::size_t at = 0; at < arrivals.size(); ++at) {
    const bool is_last = at + 1 == arrivals.size() || arrivals[at + 1].batch_began != arrivals[at].batch_began;
    batches += is_last && arrivals[at].is_fresh() ? 1U : 0U;
  }
  return batches;
}

std::size_t next_damage(Held held, std::size_t from) {
  while (from < held.size() && !held[from].follows_damage) ++from;
  return from;
}

/// How many of the first `count` there are up to the last one that is on time.
std::size_t count_until_on_time(const TimingEvidence& evidence, std::size_t count, double tolerance) {
  while (count > 0 && evidence.line.lateness(evidence.held[count - 1]) >= tolerance) --count;
  return count;
}

/// Damage is counted in frames by its bytes. But noise adds bytes that took no time, and then arrivals look early.
/// Nothing if they are late instead.
std::optional<TimingDecision> check_damage_count(const TimingEvidence& evidence, double now_seconds, bool final) {
  const std::size_t first = next_damage(evidence.held, 0);
  if (first == evidence.held.size()) return std::nullopt;
  const std::size_t end = next_damage(evidence.held, first + 1);
  const std::size_t on_time = count_until_on_time(evidence, end, evidence.tolerance_seconds(true));
  if (on_time <= first) return std::nullopt;

  // One arrival that is late by chance would hide a surplus, so the earliest of several speaks.
  const Held after = evidence.held.subspan(first, end - first);
  const std::size_t batches = count_batches(after);
  const double waited = now_seconds - after.front().seconds;
  const bool has_enough = batches >= (evidence.pace.is_sparse() ? 1 : 10) ||
                          (batches > 0 && waited >= short_hold_seconds / 4 + 4 * evidence.tolerance_seconds());
  if (!has_enough && !final && end == evidence.held.size() && waited < hold_seconds) return TimingDecision{};
  double earliest = 0;
  for (const HeldArrival& arrival : after) earliest = std::min(earliest, evidence.line.lateness(arrival));
  if (evidence.pace.unit != Pace::Unit::ticks && earliest <= -evidence.line.period_seconds() / 2)
    return TimingDecision{Kind::loss, first + 1, earliest};
  return TimingDecision{Kind::delay, on_time};
}

/// A meter's packets can drift past a link's batches so slowly that one batch more of delay looks like a step.
double batching_seconds(const LinkDelays& link) {
  return 1.25 * link.batch_seconds();
}

/// The oldest late arrivals, up to the next sudden rise of their floor. That floor is the least lateness from each
/// arrival on, and so the part of it that has never come back down.
struct Stretch {
  std::size_t end = 0;
  double step_seconds = 0;   ///< The floor, where it begins.
  double creep_seconds = 0;  ///< As much of that as its slope would have built up since the line was last touched.
  std::size_t settled = 0;   ///< The first arrival that is down on the floor.

  static Stretch from(const TimingEvidence& evidence, std::size_t first) {
    const Held held = evidence.held;
    std::vector<double> floor(held.size() + 1, std::numeric_limits<double>::infinity());
    for (std::size_t at = held.size(); at-- > first;)
      floor[at] = std::min(floor[at + 1], evidence.line.lateness(held[at]));

    const double tolerance = evidence.tolerance_seconds();
    const double sudden = std::max({tolerance, evidence.smallest_loss_seconds(), batching_seconds(evidence.link)});
    Stretch stretch{.end = first + 1, .settled = first};
    const auto rises_at = [&](std::size_t at) {
      return floor[at] - floor[at - 1] >= std::max(sudden, floor[at - 1] / 4) || held[at].follows_damage;
    };
    while (stretch.end < held.size() && !rises_at(stretch.end)) ++stretch.end;
    const std::size_t head = first + (stretch.end - first > 2 && evidence.may_be_short_packet(held[first]) ? 1 : 0);
    const std::size_t tail = stretch.end - 1 - (stretch.end - head) / 4;
    stretch.step_seconds = floor[head];
    if (held[tail].position > held[head].position) {
      const double slope = (floor[tail] - floor[head]) / (held[tail].position - held[head].position);
      stretch.creep_seconds = slope * (held[head].position - evidence.line.last_position_within(tolerance / 4));
    }
    // A link that is catching up also raises the tolerance.
    const double level = stretch.step_seconds + std::min(tolerance, 0.01);
    while (evidence.line.lateness(held[stretch.settled]) > level) ++stretch.settled;
    return stretch;
  }
};

/// The most that this link could be late by in so many batches in a row, with nothing lost.
double most_delay_seconds(const TimingEvidence& evidence, std::size_t batches, bool follows_damage) {
  const LinkDelays& link = evidence.link;
  const double jitter = std::max(link.jitter_seconds(), link.is_known() ? 0 : unknown_jitter_seconds);
  // Each batch is later than k median delays with a chance of about one in 2^k.
  double by_chance = jitter * std::max(4.0, 32 / static_cast<double>(std::max<std::size_t>(batches, 1)));
  if (batches > 1) by_chance = std::min(by_chance, beyond_any_steady_delay_seconds);
  const double by_batching = follows_damage ? 0 : batching_seconds(link);
  const double by_busy_host =
      batches < (follows_damage ? enough_batches / 2 : enough_batches) ? beyond_any_packet_seconds : 0;
  return std::max({evidence.tolerance_seconds(follows_damage), by_chance, by_batching, by_busy_host});
}

TimingDecision explain_lateness(const TimingEvidence& evidence, double now_seconds, bool final) {
  const Held held = evidence.held;
  const double waited = now_seconds - held.front().seconds;
  const bool is_forced = final || held.size() >= most_held || waited >= longest_hold_seconds;
  const bool is_due = is_forced || waited >= hold_seconds;
  // What we were not waiting for may have lain in the kernel, and more of it may follow.
  auto first = static_cast<std::size_t>(std::ranges::find_if(held, &HeldArrival::is_fresh) - held.begin());
  if (first == held.size()) {
    if (final) return {Kind::delay, held.size()};
    if (!is_forced) return {};
    first = 0;
  }

  const Stretch stretch = Stretch::from(evidence, first);
  const HeldArrival& settled = held[stretch.settled];
  const bool is_falling = stretch.settled > first && now_seconds - settled.seconds < short_hold_seconds;
  if (!is_forced && (is_falling || held.back().delivery == Delivery::backlog)) return {};

  const bool follows_damage = next_damage(held, 0) <= first;
  const std::size_t batches = count_batches(held.first(follows_damage ? held.size() : stretch.end).subspan(first));
  // The floor at the newest arrivals may yet come down.
  const bool is_closed =
      stretch.end < held.size() && (is_due || now_seconds - held[stretch.end].seconds >= short_hold_seconds / 4);
  // If every batch of a full line is later than the last, it is the pace that is wrong.
  if (batches < 2 && is_closed && !evidence.pace.is_sparse()) return {Kind::delay, stretch.end};
  // Any floor rises a little, by chance.
  const bool has_crept =
      !follows_damage && batches >= enough_batches && stretch.creep_seconds > stretch.step_seconds / 4;
  const double sudden_seconds = stretch.step_seconds - (has_crept ? stretch.creep_seconds : 0);
  if (sudden_seconds >=
      std::max(evidence.smallest_loss_seconds(), most_delay_seconds(evidence, batches, follows_damage))) {
    const bool has_witness = follows_damage || sudden_seconds >= beyond_any_steady_delay_seconds;
    // A young line says nothing of times further off than it is long.
    const double enough_seconds = std::max(short_hold_seconds, has_witness ? 0 : evidence.line.span_seconds());
    const bool has_lasted = batches >= enough_batches && held.back().seconds - settled.seconds >= enough_seconds;
    return is_due || has_lasted ? TimingDecision{Kind::loss, first + 1, stretch.step_seconds} : TimingDecision{};
  }
  // It takes a long stretch to show a pace.
  const bool shows_pace = count_batches(held.first(stretch.end)) >= enough_batches / 2 &&
                          held[stretch.end - 1].seconds - held[first].seconds >= hold_seconds / 4;
  if (!is_due && !is_closed) return {};
  return {shows_pace ? Kind::new_pace : Kind::delay, stretch.end};
}

}  // namespace

TimingDecision decide_timing(const TimingEvidence& evidence, double now_seconds, bool final) {
  if (evidence.held.empty()) return {};
  const std::size_t on_time =
      count_until_on_time(evidence, next_damage(evidence.held, 0), evidence.tolerance_seconds());
  if (on_time > 0) return {Kind::delay, on_time};
  if (const std::optional<TimingDecision> count = check_damage_count(evidence, now_seconds, final)) return *count;
  return explain_lateness(evidence, now_seconds, final);
}

}  // namespace powermeter
