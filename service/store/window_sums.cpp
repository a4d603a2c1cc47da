#include "service/store/window_sums.hpp"

#include <algorithm>

#include "analysis/energy/interval_sums.hpp"
#include "service/store/history_slices.hpp"
#include "service/store/index.hpp"

namespace powermeter::service {
namespace {

// Below this many rows, the index is too coarse for a picture.
constexpr std::int64_t most_rows_outlined = 200000;

/// Makes a record into one of other lines, which are at `places` in it. Returns false if it does not tell when any of
/// those counts.
bool select_lines(const MeterSums& record, std::span<const std::size_t> places, MeterSums& out) {
  static_cast<TotalSums&>(out) = record;
  std::size_t found = 0;
  bool is_as_total = true;
  bool counts = false;
  for (std::size_t line = 0; line < places.size(); ++line) {
    LineSum& sum = out.lines[line] =
        places[line] == no_column ? LineSum{{.absent = record.micros}} : record.lines[places[line]];
    found += places[line] == no_column ? 0 : 1;
    counts = counts || sum.counted() > 0;
    is_as_total = is_as_total && (sum.counted() == 0 ||
                                  (sum.measured == record.total.measured && sum.estimated == record.total.estimated));
  }
  if (found == record.lines.size()) return true;
  out.total = counts ? LineSum{{.measured = record.total.measured, .estimated = record.total.estimated}} : LineSum{};
  for (const LineSum& sum : out.lines) out.total.microjoules += sum.microjoules;
  return is_as_total;
}

/// Gives the consecutive sums of a window. Those that are made from rows end once they are as long as `grain`.
void walk_window(const History& history, const Span& window, const std::vector<Line>& lines, Micros grain,
                 const std::function<bool(const Segment&)>& may_use_index, const IntervalSums::Emit& visit) {
  Time done = window.from;
  const auto read_rows = [&](Time until) {
    IntervalSums sums(lines.size(), grain, IntervalSums::Edges::on_rows);
    for_each_slice(history, {done, until}, lines, [&](const Slice& slice) { sums.add(slice, {done, until}, visit); });
    sums.flush(visit);
  };
  // The oldest record may have been made when there were rows before it.
  const Span indexed{std::max(window.from, history.extent().value_or(window).from), window.to};
  const Store* const store = history.store();
  MeterSums projected(lines.size());
  for (const Segment& segment : store != nullptr ? store->segments(window.from, window.to) : std::vector<Segment>()) {
    if (!may_use_index(segment)) continue;
    const std::vector<std::size_t> places = find_columns(segment.schema->lines(), lines);
    read_index(segment, indexed, [&](const MeterSums& record) {
      if (record.span.from < done || !select_lines(record, places, projected)) return;
      read_rows(record.span.from);
      visit(projected);
      done = record.span.to;
    });
  }
  read_rows(window.to);
}

}  // namespace

MeterSums sum_window(const History& history, const Span& window, const std::vector<Line>& lines) {
  MeterSums all(lines.size());
  walk_window(
      history, window, lines, window.length(), [](const Segment& /*any*/) { return true; },
      [&](const MeterSums& sums) { all.merge(sums); });
  return all;
}

void outline_window(const History& history, const Span& window, const std::vector<Line>& lines, std::size_t points,
                    const std::function<void(const MeterSums&)>& visit) {
  join_into_outline(window, points, visit, [&](Micros grain, const IntervalSums::Emit& add) {
    const auto has_many_rows = [&](const Segment& segment) {
      return window.length() / segment.period() > most_rows_outlined || grain > 1000 * segment.period();
    };
    walk_window(history, window, lines, grain, has_many_rows, add);
  });
}

}  // namespace powermeter::service
