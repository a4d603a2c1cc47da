#include "service/history/integrator.hpp"

namespace powermeter::service {

Integrator::Integrator(LayoutPtr layout, Time previous, const Layout* before) : layout_(std::move(layout)) {
  for (const Line& line : layout_->setup.distinct_lines()) {
    const bool is_new = before != nullptr && find_column(before->setup.lines, line) == no_column;
    previous_.push_back(is_new ? Time{} : previous);
  }
}

void Block::merge(const Block& next) {
  span.to = next.span.to;
  rows += next.rows;
  for (std::size_t line = 0; line < lines.size(); ++line) lines[line].merge(next.lines[line]);
  whole_rows.merge(next.whole_rows);
}

BlockBuilder::BlockBuilder(LayoutPtr layout, Time previous, const Layout* before, Span window)
    : integrator_(std::move(layout), previous, before), window_(window), last_row_(previous) {
  begin_next_block();
}

void BlockBuilder::add(const Batch& batch, std::size_t row) {
  const Time time = batch.times[row];
  const Time to = std::min(time, window_.to);
  const Time row_from = std::max(integrator_.begin_of(std::exchange(last_row_, time), time), window_.from);
  double sum = 0;
  std::size_t values = 0;
  integrator_.add(batch, row, [&](std::size_t line, Time from, double watts) {
    from = std::max(from, window_.from);
    if (from >= to) return;
    block_.lines[line].add(watts, seconds_between(from, to));
    sum += watts;
    ++values;
  });
  if (values == 0 && row_from >= to) return;
  if (std::exchange(is_empty_, false)) block_.span.from = std::min(row_from, to);
  block_.span.to = to;
  block_.rows += time == to ? 1 : 0;
  if (values == block_.lines.size() && row_from < to) block_.whole_rows.add(sum, seconds_between(row_from, to));
}

void BlockBuilder::skip(const Batch& batch, std::size_t row) {
  last_row_ = batch.times[row];
  integrator_.add(batch, row, [](std::size_t /*line*/, Time /*from*/, double /*watts*/) {});
}

void BlockBuilder::begin_next_block() {
  block_.rows = 0;
  block_.lines.assign(layout()->watts.size(), {});
  block_.whole_rows = {};
  is_empty_ = true;
}

}  // namespace powermeter::service
