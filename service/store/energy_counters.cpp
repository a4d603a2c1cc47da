#include "service/store/energy_counters.hpp"

#include <algorithm>

#include "service/store/history_slices.hpp"

namespace powermeter::service {

void EnergyCounter::add(const EnergySum& sum) {
  constexpr double most_owed_joules = 1;
  measured_seconds += sum.measured / 1e6;
  estimated_seconds += sum.estimated / 1e6;
  owed_joules -= sum.joules();
  joules += std::max(-owed_joules, 0.0);
  negative_joules += std::max(owed_joules - most_owed_joules, 0.0);
  owed_joules = std::clamp(owed_joules, 0.0, most_owed_joules);
}

void EnergyCounters::advance() {
  const Time newest = history_.extent().value().to;
  const std::lock_guard lock(mutex_);
  if (newest < next_advance_) return;
  next_advance_ = newest + History::counting_interval;
  const Span span{counted_until_.value_or(history_.resumed_after().value_or(Time{})), context_before(history_, newest)};
  if (span.is_empty()) return;
  Counts counts = counts_;
  count(span, counts);
  counts_ = std::move(counts);
  counted_until_ = span.to;
}

EnergyCounters::Counts EnergyCounters::at(Time time) const {
  std::unique_lock lock(mutex_);
  Counts counts = counts_;
  const Time from = counted_until_.value_or(history_.resumed_after().value_or(Time{}));
  lock.unlock();
  count({from, time}, counts);
  return counts;
}

void EnergyCounters::count(const Span& span, Counts& counts) const {
  const std::vector<Line> lines = lines_in(history_, span);
  std::vector<EnergyCounter*> counters;
  counters.reserve(lines.size());
  for (const Line& line : lines) counters.push_back(&counts[line.name]);
  for_each_slice(history_, span, lines, [&](const Slice& slice) {
    const auto micros = static_cast<double>(overlap_of(slice.span, span).length().count());
    for (std::size_t line = 0; line < lines.size(); ++line) {
      EnergySum sum;
      sum.add(slice.watts[line], micros, slice.cover(line));
      counters[line]->add(sum);
    }
  });
}

}  // namespace powermeter::service
