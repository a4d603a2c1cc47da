#pragma once

#include "analysis/energy/energy_rule.hpp"
#include "service/store/cursor.hpp"

namespace powermeter::service {

/// A time after which come all the rows that decide the energy from `time` on.
Time context_before(const History& history, Time time);

/// The last row that decides the energy up to `time`, as far as the rows have come.
Time context_after(const History& history, Time time);

/// The columns of all these schemas, by name, each as the latest has it.
std::vector<Line> merge_columns(const std::vector<SchemaPtr>& schemas);

/// The lines of the rows in a window, in the same way.
std::vector<Line> lines_in(const History& history, const Span& window);

/// Applies the energy rule to some lines of a history, from some time on. Throws `Error` if the store cannot be read.
class HistorySlices {
 public:
  /// The slices may begin before `from`, but are right only after it. `is_live` is as for `EnergyRule`.
  HistorySlices(const History& history, Time from, std::vector<Line> lines, bool is_live);

  /// Null if there are no more rows yet. They last until the next call.
  const Slices* next();

  const Slices& flush() { return rule_.flush(); }

  /// The rows behind the last `next`.
  [[nodiscard]] const Cursor::Stretch& rows() const { return rows_; }
  [[nodiscard]] Time settled() const { return rule_.settled(); }
  [[nodiscard]] const std::vector<Line>& lines() const { return lines_; }

 private:
  std::vector<Line> lines_;
  Cursor cursor_;
  Cursor::Stretch rows_;
  EnergyRule rule_;
};

/// Calls `visit` with each slice that reaches into the window, as a log that ends at the newest row would give it.
void for_each_slice(const History& history, const Span& window, const std::vector<Line>& lines,
                    const std::function<void(const Slice&)>& visit);

}  // namespace powermeter::service
