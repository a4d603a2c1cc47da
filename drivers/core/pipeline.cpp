#include "drivers/core/pipeline.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "drivers/core/fitted_clock.hpp"

namespace powermeter {
namespace {

using std::chrono::microseconds;

std::unique_ptr<FrameClock> make_clock(const Setup& setup, const Driver& driver, std::optional<double> assumed_period) {
  if (assumed_period) return std::make_unique<AssumedClock>(*assumed_period);
  return std::make_unique<FittedClock>(setup.device->pacing, driver.format().nominal_period_seconds);
}

}  // namespace

Pipeline::Pipeline(const Setup& setup, Driver& driver, EventSink sink, std::optional<double> assumed_period_seconds)
    : limits_(setup.limits),
      clock_(make_clock(setup, driver, assumed_period_seconds)),
      rows_(setup, driver.format().lines),
      framer_(setup, driver, rows_, *clock_),
      ledger_(std::move(sink)) {
  if (assumed_period_seconds) origin_ = Time{};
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
      follow_rulings(seconds, false);
      break;
    case Input::Kind::broken: {
      end_connection(InputEnd::closed, seconds);
      if (is_done_) break;
      ledger_.disconnected(now, period_seconds(), std::string(as_text(input.payload)));
      framer_.reset();
      clock_->reset();
      next_frame_ = 0;
      break;
    }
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

bool Pipeline::take(Rows& out) {
  if (rows_.finished() == 0) return false;
  ledger_.totals().clipped += rows_.take(out);
  return true;
}

/// No later arrival will show that the meter has been silent, or that we were.
void Pipeline::close(Time now) {
  const Time last = ledger_.last_row().value_or(origin_.value_or(now));
  const Time end = limits_.duration ? std::min(now, first_row_.value_or(last) + *limits_.duration) : now;
  const double silence = to_seconds(end - last);
  if (silence > 2 * period_seconds() + 0.1) ledger_.missing_at_end(std::llround(silence / period_seconds()) - 1);
  ledger_.close(end, period_seconds());
}

void Pipeline::end_connection(InputEnd end, double seconds) {
  framer_.finish(end);
  follow_rulings(seconds, true);
  if (!is_done_) book_damage(true);
}

void Pipeline::follow_rulings(double seconds, bool final) {
  while (!is_done_) {
    const std::optional<Ruling> ruling = clock_->next_ruling(framer_.decoded(), seconds, final);
    if (!ruling) break;
    follow(*ruling);
  }
  auto& damage = framer_.damage();
  damage.erase(damage.begin(), damage.begin() + static_cast<std::ptrdiff_t>(std::exchange(booked_damage_, 0)));
}

void Pipeline::follow(const Ruling& ruling) {
  const auto& damage = framer_.damage();
  while (!is_done_ && next_frame_ < ruling.end) {
    book_damage(false);
    const FrameNumber end =
        std::min(ruling.end, booked_damage_ < damage.size() ? damage[booked_damage_].first : ruling.end);
    if (end <= next_frame_) continue;
    const auto count = static_cast<std::size_t>(end - next_frame_);
    if (ruling.keep) {
      const auto from_first = static_cast<double>(next_frame_ - ruling.first);
      time_rows(count, ruling.first_seconds + from_first * ruling.period_seconds, ruling.period_seconds);
    } else {
      rows_.discard(0, count);
      ledger_.missing(end - next_frame_, count * framer_.frame_bytes(), 0);
    }
    next_frame_ = end;
  }
  if (!ruling.keep && !is_done_) ledger_.missing(ruling.frames_missed, 0, ruling.uncertainty_seconds);
}

void Pipeline::book_damage(bool even_if_no_row_follows) {
  const auto& damage = framer_.damage();
  for (; booked_damage_ < damage.size(); ++booked_damage_) {
    const Framer::Damage& next = damage[booked_damage_];
    if (next.first > next_frame_ && !even_if_no_row_follows) break;
    ledger_.damage(next.frames, next.bytes);
    next_frame_ = next.first + next.frames;
  }
  if (even_if_no_row_follows) booked_damage_ = 0;
}

void Pipeline::time_rows(std::size_t count, double first_seconds, double period_seconds) {
  const std::span<Time> times = rows_.release(count);
  // Rounds by adding a half, from a base that keeps the sum positive.
  const double first_micros = first_seconds * 1e6;
  const Time base = *origin_ + microseconds(static_cast<std::int64_t>(first_micros) - 1);
  const double start = first_micros - static_cast<double>((base - *origin_).count()) + 0.5;
  const double period_micros = period_seconds * 1e6;
  Time previous = ledger_.last_row().value_or(Time::min());
  double index = 0;
  for (Time& time : times) {
    time = previous = std::max(base + microseconds(static_cast<std::int64_t>(start + index * period_micros)),
                               previous + microseconds(1));
    index += 1;
  }
  if (!first_row_) first_row_ = times.front();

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
}

}  // namespace powermeter
