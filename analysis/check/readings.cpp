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
    readers_.emplace_back([&logs, &meter] { return logs.read(meter); });
    first_lines_.push_back(lines);
    lines += meter.chosen.lines.size();
    period = std::min(period, meter.source->usual_interval());
  }
  data_.from = logs.begin();
  for (const std::chrono::microseconds round : round_steps) {
    if (round <= step || step_ < period * 9 / 10) step_ = round;
  }
  // Slow rows do not lie on the grid, so each takes a few steps.
  step_ = std::max<std::chrono::microseconds>(step_, std::chrono::floor<std::chrono::seconds>(period / 4));
  if (step > round_steps.back()) step_ = std::max(step, period);
  Reading first{data_.from, std::vector<EnergySum>(lines)};
  if (logs.limits.from > first.time) first.time = logs.limits.from;
  for (SliceCursor& reader : readers_) {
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
  for (SliceCursor& reader : readers_) {
    if (const std::optional<Slice> slice = reader.peek())
      resumes = std::min(resumes, slice->is_hole ? slice->span.to : slice->span.from);
  }
  if (resumes == Time::max() || current_->time >= logs_.limits.to) return false;
  const Time due = std::min(resumes > current_->time ? resumes : next_multiple(current_->time, step_), logs_.limits.to);
  const Time until = std::min(due, stop);
  const auto reading = std::make_shared<Reading>(*current_);
  bool has_more = false;
  for (std::size_t meter = 0; meter < readers_.size(); ++meter) {
    accumulate(meter, until, *reading, sink);
    has_more = has_more || readers_[meter].peek();
  }
  reading->time = has_more ? until : data_.to;
  current_ = reading;
  was_stopped_ = has_more && until < due;
  return true;
}

void ReadingSource::accumulate(std::size_t meter, Time until, Reading& reading, const SliceSink& sink) {
  SliceCursor& reader = readers_[meter];
  for (std::optional<Slice> slice; (slice = reader.peek()) && slice->span.from < until; reader.pop()) {
    const auto micros = static_cast<double>(overlap_of(slice->span, {reading.time, until}).length().count());
    EnergySum* const sums = &reading.lines[first_lines_[meter]];
    for (std::size_t line = 0; line < slice->watts.size(); ++line)
      sums[line].add(slice->watts[line], micros, slice->cover(line));
    data_.to = std::max(data_.to, slice->span.to);
    if (sink) sink(meter, *slice, overlap_of(slice->span, {reading.time, until}));
    if (slice->span.to > until) return;
  }
}

}  // namespace powermeter::check
