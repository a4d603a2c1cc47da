#include "service/store/history_slices.hpp"

#include <algorithm>

namespace powermeter::service {
namespace {

using namespace std::chrono_literals;

/// Of the rows around `time`, and of the next after a hole.
Micros longest_period(const History& history, Time time) {
  Micros period{};
  for (const SchemaPtr& schema : history.schemas({time - 3min, time + 3min}))
    period = std::max(period, schema->period());
  return period;
}

/// The row after `time` with which there are enough to tell a period, or else the newest.
std::pair<Time, bool> skip_neighbours(const History& history, Time time) {
  Cursor cursor(history, time);
  std::size_t wanted = period_neighbours + 1;
  while (const std::optional<Cursor::Stretch> rows = cursor.next()) {
    if (rows->batch.rows() >= wanted) return {rows->batch.times[wanted - 1], true};
    wanted -= rows->batch.rows();
  }
  return {cursor.position(), false};
}

}  // namespace

Time context_before(const History& history, Time time) {
  const std::optional<Span> extent = history.extent();
  if (!extent || time <= extent->from) return time - 1us;
  const Time end = std::min(time, extent->to) - longest_bridge(longest_period(history, time));
  const auto is_early_enough = [&](Micros lead) {
    const auto [row, has_enough] = skip_neighbours(history, end - lead);
    return end - lead < extent->from || (has_enough && row <= end);
  };
  // The rows before may lie beyond a long hole, which is searched rather than read.
  constexpr Micros least_step = 100ms;
  Micros lead = least_step;
  while (!is_early_enough(lead)) lead *= 2;
  for (Micros step = lead / 4; step >= least_step; step /= 2) lead -= is_early_enough(lead - step) ? step : 0us;
  return end - lead;
}

Time context_after(const History& history, Time time) {
  return skip_neighbours(history, time + longest_bridge(longest_period(history, time))).first;
}

std::vector<Line> merge_columns(const std::vector<SchemaPtr>& schemas) {
  std::vector<Line> columns;
  for (std::size_t left = schemas.size(); left > 0; --left) add_new_columns(columns, schemas[left - 1]->columns);
  std::stable_sort(columns.begin(), columns.end(), [](const Line& a, const Line& b) { return a.number < b.number; });
  return columns;
}

std::vector<Line> lines_in(const History& history, const Span& window) {
  std::vector<Line> lines = merge_columns(history.schemas(window));
  std::erase_if(lines, [](const Line& line) { return line.quantity != Quantity::watts; });
  return lines;
}

HistorySlices::HistorySlices(const History& history, Time from, std::vector<Line> lines, bool is_live)
    : lines_(std::move(lines)),
      cursor_(history, context_before(history, from)),
      rule_({.lines = lines_.size(), .lone_row_period = longest_period(history, from), .is_live = is_live}) {}

const Slices* HistorySlices::next() {
  std::optional<Cursor::Stretch> rows = cursor_.next();
  if (!rows) return nullptr;
  rows_ = std::move(*rows);
  return &rule_.add(rows_.batch, find_columns(rows_.schema->columns, lines_), rows_.stated);
}

void for_each_slice(const History& history, const Span& window, const std::vector<Line>& lines,
                    const std::function<void(const Slice&)>& visit) {
  if (window.is_empty() || lines.empty()) return;
  for (HistorySlices reader(history, window.from, lines, false); reader.settled() < window.to;) {
    const Slices* const slices = reader.next();
    (slices != nullptr ? *slices : reader.flush()).for_each(window, visit);
    if (slices == nullptr) return;
  }
}

}  // namespace powermeter::service
