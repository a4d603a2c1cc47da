#include "drivers/recording/folded.hpp"

#include <cmath>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/core/input.hpp"

namespace powermeter {

void Unfolder::begin_row() {
  const Batch batch = folded_.view(lines_ + 2);
  const Time time = batch.times[row_];
  const double seconds = batch.value(row_, lines_);
  const double rows = batch.value(row_, lines_ + 1);
  const auto fail = [&](std::string_view problem) {
    throw InputError(fmt::format("the row of time {:.6f} {}", seconds_between({}, time), problem));
  };
  if (!(rows >= 1 && rows <= most_rows_in_a_fold) || rows != std::floor(rows))
    fail(fmt::format("needs {} from 1 to 100000", folded_rows_column));
  if (!(std::round(seconds * 1e6) >= rows && seconds < 1e7))
    fail(fmt::format("needs {} of at least a microsecond for each of its rows", folded_seconds_column));
  from_ = time - std::chrono::microseconds(std::llround(seconds * 1e6));
  if (from_ < last_)
    fail("begins before the row before it ends; if a spreadsheet rounded it, save it with six decimals");
  last_ = time;
  parts_ = static_cast<std::int64_t>(rows);
  if (!period_) period_ = (last_ - from_) / parts_;
}

bool Unfolder::unfold(Rows& out) {
  constexpr std::size_t most_cells = 32768;
  out.clear();
  while (row_ < folded_.size() && out.values.size() < most_cells) {
    if (given_ == 0) begin_row();
    out.times.push_back(from_ + (last_ - from_) * ++given_ / parts_);
    const double* const means = &folded_.values[row_ * (lines_ + 2)];
    out.values.insert(out.values.end(), means, means + lines_);
    if (given_ < parts_) continue;
    given_ = 0;
    ++row_;
  }
  return out.size() > 0;
}

}  // namespace powermeter
