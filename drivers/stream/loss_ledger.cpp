#include "drivers/stream/loss_ledger.hpp"

#include <algorithm>
#include <cmath>

namespace powermeter {
void LossLedger::damage(std::int64_t frames, std::uint64_t bytes) {
  missing(frames, bytes, 0);
  open_gap_->cause = Event::Cause::damage;
  ++totals_.resyncs;
}

void LossLedger::missing(std::int64_t frames, std::uint64_t bytes, double uncertainty_seconds) {
  if (!open_gap_) open_gap_ = Event{.type = Event::Type::gap, .cause = Event::Cause::missing_bytes};
  open_frames_ += frames;
  open_gap_->bytes_discarded += bytes;
  open_gap_->uncertainty = std::max(open_gap_->uncertainty, to_micros(uncertainty_seconds));
}

void LossLedger::missing_at_end(std::int64_t frames) {
  if (!outage_began_) missing(frames - open_frames_, 0, 0);
}

void LossLedger::empty_cells(const Span& span, std::string reason) {
  ++totals_.gaps;
  report({.type = Event::Type::gap,
          .time = span.from,
          .cause = Event::Cause::missing_bytes,
          .duration = span.length(),
          .message = std::move(reason)});
}

void LossLedger::disconnected(Time now, double period_seconds, std::string reason) {
  // The frames of a gap that is still open are part of the outage, and are counted when that ends.
  const std::uint64_t bytes = open_gap_ ? open_gap_->bytes_discarded : 0;
  totals_.bytes_discarded += bytes;
  const Time began = last_row_.value_or(now - to_micros(period_seconds));
  open_gap_.reset();
  open_frames_ = 0;
  if (outage_began_ && bytes == 0) return;
  if (!outage_began_) outage_began_ = began;
  ++totals_.gaps;
  report({.type = Event::Type::gap,
          .time = began,
          .cause = Event::Cause::disconnected,
          .bytes_discarded = bytes,
          .message = std::move(reason)});
}

void LossLedger::rows(Time first, Time last, std::size_t count, double period_seconds) {
  if (outage_began_) {
    open_frames_ = 0;
    end_outage(Event::Type::reconnect, first, period_seconds);
    ++totals_.reconnects;
  }
  if (open_gap_) report_open_gap(first, first, period_seconds);
  totals_.frames += count;
  last_row_ = last;
}

void LossLedger::close(Time now, double period_seconds) {
  if (outage_began_) end_outage(Event::Type::gap, now, period_seconds);
  if (open_gap_) report_open_gap(std::nullopt, now, period_seconds);
}

void LossLedger::report(const Event& event) const {
  if (sink_) sink_(event);
}

void LossLedger::report_open_gap(std::optional<Time> next_row, Time now, double period_seconds) {
  Event gap = *open_gap_;
  gap.frames_lost = static_cast<std::uint64_t>(std::max<std::int64_t>(open_frames_, 0));
  const auto estimate = to_micros(static_cast<double>(gap.frames_lost + 1) * period_seconds);
  gap.time = last_row_.value_or(now - estimate);
  gap.duration = next_row ? *next_row - gap.time : estimate;
  open_gap_.reset();
  open_frames_ = 0;
  totals_.frames_lost += gap.frames_lost;
  totals_.bytes_discarded += gap.bytes_discarded;
  ++totals_.gaps;
  report(gap);
}

void LossLedger::end_outage(Event::Type type, Time now, double period_seconds) {
  const auto duration = std::max(now - *outage_began_, std::chrono::microseconds(0));
  const auto frames = static_cast<std::uint64_t>(std::max(std::round(to_seconds(duration) / period_seconds) - 1, 0.0));
  totals_.frames_lost += frames;
  const bool is_gap = type == Event::Type::gap;
  report({.type = type,
          .time = is_gap ? *outage_began_ : now,
          .cause = is_gap ? Event::Cause::disconnected : Event::Cause::none,
          .duration = duration,
          .frames_lost = frames});
  outage_began_.reset();
}

}  // namespace powermeter
