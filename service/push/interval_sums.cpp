#include "service/push/interval_sums.hpp"

namespace powermeter::service {

void IntervalSums::add(const LayoutPtr& layout, const Batch& batch, const Emit& emit) {
  if (!integrator_ || integrator_->layout() != layout)
    integrator_ = Integrator(layout, last_row_, integrator_ ? integrator_->layout().get() : nullptr);
  for (std::size_t row = 0; row < batch.rows(); ++row) {
    last_row_ = batch.times[row];
    integrator_->add(batch, row, [&](std::size_t line, Time from, double watts) {
      if (last_row_ > from_) bill(line, {length_.count() > 0 ? std::max(from, from_) : from, last_row_}, watts);
    });
    emit_until(length_.count() > 0 ? integrator_->settled(last_row_) : last_row_, emit);
  }
}

void IntervalSums::bill(std::size_t line, Span span, double watts) {
  while (span.from < span.to) {
    const Time begin = length_.count() > 0 ? span.from - span.from.time_since_epoch() % length_ : span.from;
    const Time end = length_.count() > 0 ? begin + length_ : span.to;
    Block& block = open_[end];
    if (block.lines.empty())
      block = {{begin, end}, 0, std::vector<LineSum>(integrator_.value().layout()->watts.size())};
    block.lines[line].add(watts, seconds_between(span.from, std::min(end, span.to)));
    span.from = end;
  }
}

void IntervalSums::emit_until(Time time, const Emit& emit) {
  for (; !open_.empty() && open_.begin()->first <= time; open_.erase(open_.begin())) emit(open_.begin()->second);
}

}  // namespace powermeter::service
