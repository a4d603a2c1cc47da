#include "analysis/check/readings.hpp"

#include <algorithm>
#include <array>

namespace powermeter::check {
namespace {

using namespace std::chrono_literals;

/// Round times, so that the steps of rules are multiples.
constexpr std::array<std::chrono::microseconds, 10> round_steps{1ms,  2ms,   5ms,   10ms,  20ms,
                                                                50ms, 100ms, 200ms, 500ms, 1s};

}  // namespace

ReadingSource::ReadingSource(LogSet& logs, std::chrono::microseconds step) : logs_(logs), step_(round_steps.front()) {
  std::size_t lines = 0;
  std::chrono::microseconds period = std::chrono::microseconds::max();
  for (LogSet::Meter& meter : logs.meters) {
    SliceReader& reader = readers_.emplace_back(logs, meter);
    first_lines_.push_back(std::exchange(lines, lines + reader.lines()));
    period = std::min(period, SliceReader::period_of(meter));
    data_.from = std::min(data_.from, reader.peek().value().span.from);
  }
  for (const std::chrono::microseconds round : round_steps) {
    if (round <= step || step_ < period * 9 / 10) step_ = round;
  }
  // Slow rows do not lie on the grid, so each takes a few steps.
  step_ = std::max<std::chrono::microseconds>(step_, std::chrono::floor<std::chrono::seconds>(period / 4));
  Reading first{data_.from, std::vector<Reading::Sum>(lines)};
  if (logs.limits.from > first.time) first.time = logs.limits.from;
  for (SliceReader& reader : readers_) {
    for (std::optional<Slice> slice; (slice = reader.peek()); reader.pop()) {
      data_.to = std::max(data_.to, slice->span.to);
      if (slice->span.to > first.time) break;
    }
  }
  logs.check_limits(data_);
  current_ = std::make_shared<Reading>(std::move(first));
}

bool ReadingSource::advance(Time stop, const SliceSink& sink) {
  Time resumes = Time::max();
  for (SliceReader& reader : readers_) {
    if (const std::optional<Slice> slice = reader.peek()) resumes = std::min(resumes, slice->span.from);
  }
  if (resumes == Time::max() || current_->time >= logs_.limits.to) return false;
  const Time due = std::min(resumes > current_->time ? resumes : next_multiple(current_->time, step_), logs_.limits.to);
  const Time until = std::min(due, stop);
  const auto reading = std::make_shared<Reading>(*current_);
  bool has_more = false;
  for (std::size_t meter = 0; meter < readers_.size(); ++meter) {
    bill(meter, until, *reading, sink);
    has_more = has_more || readers_[meter].peek();
  }
  reading->time = has_more ? until : data_.to;
  current_ = reading;
  was_stopped_ = has_more && until < due;
  return true;
}

void ReadingSource::conclude() {
  for (SliceReader& reader : readers_) reader.conclude();
}

void ReadingSource::bill(std::size_t meter, Time until, Reading& reading, const SliceSink& sink) {
  SliceReader& reader = readers_[meter];
  for (std::optional<Slice> slice; (slice = reader.peek()) && slice->span.from < until; reader.pop()) {
    const Span part{std::max(slice->span.from, reading.time), std::min(slice->span.to, until)};
    const double seconds = seconds_between(part.from, part.to);
    Reading::Sum* sum = &reading.lines[first_lines_[meter]];
    for (const double watts : slice->watts) {
      if (!std::isnan(watts)) *sum = {sum->joules + watts * seconds, sum->covered + (part.to - part.from)};
      ++sum;
    }
    data_.to = std::max(data_.to, slice->span.to);
    if (sink) sink(meter, *slice);
    if (slice->span.to > until) return;
  }
}

}  // namespace powermeter::check
