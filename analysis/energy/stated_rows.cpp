#include "analysis/energy/stated_rows.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/recording/csv_formatter.hpp"

namespace powermeter {
namespace {

class StatedRow {
 public:
  StatedRow(const Batch& batch, std::size_t row, const StatedColumns& stated)
      : time_(batch.times[row]), values_(batch.values.subspan(row * batch.columns, batch.columns)), stated_(stated) {}

  [[nodiscard]] std::uint32_t rows() const {
    const double rows = value_or(stated_.rows, 1);
    if (!(rows >= 1 && rows <= most_rows_in_a_fold) || rows != std::floor(rows))
      fail(fmt::format("needs {} from 1 to 100000", folded_rows_column));
    return static_cast<std::uint32_t>(rows);
  }

  [[nodiscard]] Span span(Time after) const {
    const bool is_folded = stated_.rows != no_column;
    const double seconds = values_[stated_.seconds];
    if (!(std::round(seconds * 1e6) >= rows() && seconds < 1e9))
      fail(fmt::format("needs {} of at least a microsecond for each of its rows",
                       is_folded ? folded_seconds_column : mean_seconds_column));
    const Time from = time_ - to_micros(seconds);
    // The first mean after an --append can reach back a little.
    if (from < after && is_folded)
      fail("begins before the row before it ends; if a spreadsheet rounded it, save it with six decimals");
    return {std::max(from, after), time_};
  }

  [[nodiscard]] Cover cover(std::size_t column) const {
    if (column == no_column) return {.is_column = false};
    if (std::isnan(values_[column])) return {.is_column = !std::isnan(value_or(stated_.coverage[column], 0))};
    const double estimated = value_or(stated_.estimated[column], 0);
    const double measured = value_or(stated_.coverage[column], 1 - estimated);
    if (!(measured >= 0 && estimated >= 0 && measured + estimated > 0 && measured + estimated < 1.001))
      fail("needs shares for each line's coverage and estimated that add up to more than 0, and at most 1");
    return {measured, measured + estimated > 1 - 1e-8 ? std::max(1 - measured, 0.0) : estimated, true};
  }

 private:
  [[nodiscard]] double value_or(std::size_t column, double usual) const {
    return column == no_column ? usual : values_[column];
  }

  [[noreturn]] void fail(std::string_view problem) const {
    throw InputError(fmt::format("the row of time {:.6f} {}", seconds_between({}, time_), problem));
  }

  Time time_;
  std::span<const double> values_;
  const StatedColumns& stated_;
};

}  // namespace

void add_stated_rows(const Batch& batch, const StatedColumns& stated, std::span<const std::size_t> columns, Time after,
                     std::vector<bool>& was_column, Slices& out) {
  const std::vector<double> no_watts(columns.size(), std::nan(""));
  std::vector<double> watts(columns.size());
  std::vector<Cover> covers(columns.size());
  std::vector<Cover> in_hole(columns.size());
  for (std::size_t index = 0; index < batch.rows(); after = batch.times[index++]) {
    const StatedRow row(batch, index, stated);
    for (std::size_t line = 0; line < columns.size(); ++line) {
      covers[line] = row.cover(columns[line]);
      in_hole[line].is_column = was_column[line] && covers[line].is_column;
      was_column[line] = covers[line].is_column;
      watts[line] = covers[line].is_own ? batch.value(index, columns[line]) : std::nan("");
    }
    const Span span = row.span(after);
    if (after != Time::min() && after < span.from) out.add({{after, span.from}, no_watts, in_hole, 0, true});
    out.add({span, watts, covers, row.rows()});
  }
}

}  // namespace powermeter
