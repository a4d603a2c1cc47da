#include "drivers/stream/pipeline.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "drivers/base/text.hpp"
#include "drivers/timing/arrival_clock.hpp"
#include "drivers/timing/fitted_clock.hpp"

namespace powermeter {
namespace {

using std::chrono::microseconds;

std::unique_ptr<FrameClock> make_clock(Pacing pacing, const WireFormat& format, std::optional<double> assumed_period) {
  const double period = format.nominal_period_seconds;
  const bool has_stamps = pacing == Pacing::by_stamps;
  if (assumed_period) return std::make_unique<AssumedClock>(has_stamps ? format.tick_seconds : *assumed_period);
  if (pacing == Pacing::by_asking) return std::make_unique<AssumedClock>(period);
  if (pacing == Pacing::by_arrival) return std::make_unique<ArrivalClock>(period);
  return std::make_unique<FittedClock>(
      has_stamps ? Pace{Pace::Unit::ticks, format.tick_seconds, format.stamp_wrap, period / format.tick_seconds}
                 : Pace{pacing == Pacing::by_frames ? Pace::Unit::cycles : Pace::Unit::bytes, period});
}

/// With no times to go by, frames are only counted, unless their stamps are to be used.
Pacing pacing_of(const Device& device, std::optional<double> assumed_period) {
  return assumed_period > 0 ? Pacing::by_bytes : device.pacing;
}

}  // namespace

Pipeline::Pipeline(const Setup& setup, Driver& driver, EventSink sink, std::optional<double> assumed_period_seconds)
    : limits_(setup.limits),
      pacing_(pacing_of(*setup.device, assumed_period_seconds)),
      clock_(make_clock(pacing_, driver.format(), assumed_period_seconds)),
      rows_(setup, driver.format()),
      screen_(setup),
      framer_(setup, pacing_, driver, rows_, *clock_),
      ledger_(std::move(sink)) {
  reading_.values.resize(driver.format().cells());
  if (assumed_period_seconds) {
    origin_ = Time{};
  } else {
    queued_seconds_ = driver.format().queued_seconds;
    queue_growth_seconds_ = driver.format().queue_growth_seconds;
  }
}

void Pipeline::apply(const Input& input) {
  if (is_done_) return;
  const Time now = to_time(input.time);
  if (!origin_) origin_ = now;
  const double seconds = to_seconds(input.time - origin_->time_since_epoch());

  switch (input.kind) {
    case Input::Kind::fresh:
    case Input::Kind::drained:
      framer_.add(input.payload.size(), seconds, input.kind == Input::Kind::fresh);
      follow_timings(seconds, false);
      if (framer_.has_restarted()) begin_outage(now, seconds, "the meter has restarted");
      break;
    case Input::Kind::reading:
      add_reading(input.payload);
      break;
    case Input::Kind::broken:
      begin_outage(now, seconds, as_text(input.payload));
      break;
    case Input::Kind::clock_step: {
      const std::string_view digits = as_text(input.payload);
      std::int64_t nanos = 0;
      std::from_chars(digits.data(), digits.data() + digits.size(), nanos);
      ledger_.report({.type = Event::Type::clock_step, .time = now, .duration = microseconds(nanos / 1000)});
      break;
    }
    case Input::Kind::stopped:
    case Input::Kind::ended:
      end_connection(input.kind == Input::Kind::stopped ? InputEnd::stopped : InputEnd::closed, seconds);
      if (!is_done_) close(now);
      is_done_ = true;
      break;
  }
}

void Pipeline::begin_outage(Time now, double seconds, std::string_view reason) {
  end_connection(InputEnd::closed, seconds);
  if (is_done_) return;
  ledger_.disconnected(now, period_seconds(), std::string(reason));
  if (framer_.decoded() > 0) period_before_outage_ = period_seconds();
  framer_.reset();
  clock_->reset();
  next_frame_ = 0;
  follows_reading_ = false;
}

bool Pipeline::take(Rows& out) {
  const bool has_rows = rows_.finished() > 0;
  if (has_rows) {
    ledger_.totals().clipped += rows_.take(out);
    screen_.apply(out, ledger_);
  }
  if (is_done_) screen_.flush(ledger_);
  return has_rows;
}

void Pipeline::add_reading(Bytes encoded) {
  const std::string trouble_before = std::move(reading_.trouble);
  if (pacing_ != Pacing::by_asking || !reading_.decode(encoded)) return ledger_.damage(1, encoded.size());
  const Time before = ledger_.last_row().value_or(to_time(reading_.time) - to_micros(period_seconds()));
  const Time time = std::max(to_time(reading_.time), before + microseconds(1));
  // A meter that marks no update is caught up to half a cycle late.
  const auto missed = static_cast<std::int64_t>(seconds_between(before, time) / period_seconds() + 0.35) - 1;
  if (std::exchange(follows_reading_, true) && missed > 0)
    reading_.discarded_bytes > 0 ? ledger_.damage(missed, reading_.discarded_bytes) : ledger_.missing(missed, 0, 0);

  ++readings_;
  std::ranges::copy(reading_.values, rows_.room(1).values);
  rows_.commit(1);
  const std::span<Time> times = rows_.release(1);
  times.front() = time;
  if (apply_limits(times, period_seconds()) > 0 && !reading_.trouble.empty() && reading_.trouble != trouble_before)
    ledger_.empty_cells({before, time}, printable(reading_.trouble, 1000));
}

/// No later arrival will show that the meter has been silent, or that we were.
void Pipeline::close(Time now) {
  const Time last = ledger_.last_row().value_or(origin_.value_or(now));
  const Time end = limits_.duration ? std::min(now, first_row_.value_or(last) + *limits_.duration) : now;
  const double silence = to_seconds(end - last);
  if (silence > 2 * period_seconds() + 0.1 + longest_usual_delay_seconds())
    ledger_.missing_at_end(std::llround(silence / period_seconds()) - 1);
  ledger_.close(end, framer_.decoded() == 0 ? period_before_outage_.value_or(period_seconds()) : period_seconds());
}

void Pipeline::end_connection(InputEnd end, double seconds) {
  framer_.finish(end);
  follow_timings(seconds, true);
  if (!is_done_) book_damage(true);
}

void Pipeline::follow_timings(double seconds, bool final) {
  while (!is_done_) {
    const std::optional<FrameTiming> timing = clock_->next_timing(framer_.decoded(), seconds, final);
    if (!timing) break;
    follow(*timing);
  }
  auto& damage = framer_.damage();
  damage.erase(damage.begin(), damage.begin() + static_cast<std::ptrdiff_t>(std::exchange(booked_damage_, 0)));
  auto& stamped = framer_.stamped();
  stamped.erase(stamped.begin(), stamped.begin() + static_cast<std::ptrdiff_t>(std::exchange(used_stamps_, 0)));
}

void Pipeline::follow(const FrameTiming& timing) {
  const auto& damage = framer_.damage();
  while (!is_done_ && next_frame_ < timing.end) {
    book_damage(false);
    const FrameNumber end =
        std::min(timing.end, booked_damage_ < damage.size() ? damage[booked_damage_].first : timing.end);
    if (end <= next_frame_) continue;
    const std::size_t count = rows_before(end);
    if (count > 0 && timing.keep) {
      time_rows(count, timing);
    } else if (count > 0) {
      rows_.discard(0, count);
      ledger_.missing(static_cast<std::int64_t>(count), count * framer_.frame_bytes(), 0);
    }
    if (pacing_ == Pacing::by_stamps) used_stamps_ += count;
    next_frame_ = end;
  }
  if (timing.keep || is_done_) return;
  ledger_.missing(std::llround(static_cast<double>(timing.frames_missed) / framer_.usual_step()), 0,
                  timing.uncertainty_seconds);
}

std::size_t Pipeline::rows_before(FrameNumber end) {
  if (pacing_ != Pacing::by_stamps) return static_cast<std::size_t>(end - next_frame_);
  const auto frames = std::span(framer_.stamped()).subspan(used_stamps_);
  const auto is_before = [&](const Framer::StampedFrame& frame) { return frame.number < end; };
  return static_cast<std::size_t>(std::partition_point(frames.begin(), frames.end(), is_before) - frames.begin());
}

void Pipeline::book_damage(bool even_if_no_row_follows) {
  const auto& damage = framer_.damage();
  for (; booked_damage_ < damage.size(); ++booked_damage_) {
    const Framer::Damage& next = damage[booked_damage_];
    if (next.first > next_frame_ && !even_if_no_row_follows) break;
    ledger_.damage(next.frames, next.bytes);
    next_frame_ = next.end;
  }
  if (even_if_no_row_follows) booked_damage_ = 0;
}

void Pipeline::time_rows(std::size_t count, const FrameTiming& timing) {
  const std::span<Time> times = rows_.release(count);
  // Rounds by adding a half, from a base that keeps the sum positive.
  const double first_micros =
      (timing.first_seconds + static_cast<double>(next_frame_ - timing.first) * timing.period_seconds) * 1e6;
  const Time base = *origin_ + microseconds(static_cast<std::int64_t>(first_micros) - 1);
  const double start = first_micros - static_cast<double>((base - *origin_).count()) + 0.5;
  const double period_micros = timing.period_seconds * 1e6;
  Time previous = ledger_.last_row().value_or(Time::min());
  const auto time_at = [&](double index, double age_micros = 0) {
    return previous =
               std::max(base + microseconds(static_cast<std::int64_t>(start + index * period_micros - age_micros)),
                        previous + microseconds(1));
  };
  const auto stamped = std::span(framer_.stamped()).subspan(used_stamps_);
  if (pacing_ == Pacing::by_stamps) {
    for (std::size_t row = 0; row < count; ++row)
      times[row] = time_at(static_cast<double>(stamped[row].number - next_frame_));
  } else if (queued_seconds_ > 0) {
    for (double index = 0; Time & time : times) {
      const double frames = static_cast<double>(next_frame_) + index + 1;
      time = time_at(index++, 1e6 * std::min(queued_seconds_, frames * queue_growth_seconds_));
    }
  } else {
    for (double index = 0; Time & time : times) time = time_at(index++);
  }
  const std::size_t kept = apply_limits(times, timing.period_seconds * framer_.usual_step());
  for (std::size_t row = 0; row < kept && pacing_ == Pacing::by_stamps; ++row) {
    if (stamped[row].is_marked)
      ledger_.report({.type = Event::Type::marker, .time = times[row], .message = "hardware", .is_hardware = true});
  }
}

/// Books the rows, and takes back those beyond the end. Returns how many stay.
std::size_t Pipeline::apply_limits(std::span<const Time> times, double period_seconds) {
  if (!first_row_) first_row_ = times.front();
  const std::size_t count = times.size();
  std::size_t wanted = count;
  if (limits_.duration) {
    const Time end = *first_row_ + *limits_.duration;
    wanted = static_cast<std::size_t>(std::lower_bound(times.begin(), times.end(), end) - times.begin());
    is_done_ = wanted < count;
    if (wanted == 0) ledger_.close(end, period_seconds);
  }
  if (limits_.frames && totals().frames + wanted >= *limits_.frames) {
    wanted = static_cast<std::size_t>(*limits_.frames - totals().frames);
    is_done_ = true;
  }
  if (wanted > 0) ledger_.rows(times.front(), times[wanted - 1], wanted, period_seconds);
  if (wanted < count) rows_.discard(count - wanted, 0);
  return wanted;
}

}  // namespace powermeter
