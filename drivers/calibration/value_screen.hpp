#pragma once

#include <optional>
#include <vector>

#include "drivers/stream/loss_ledger.hpp"
#include "drivers/stream/rows.hpp"

namespace powermeter {

/// Empties the cells that the meter cannot have measured, and counts those that it marked as overrange.
class ValueScreen {
 public:
  explicit ValueScreen(const Setup& setup);

  void apply(Rows& rows, LossLedger& ledger);

  /// Reports what has been held back in case more would follow.
  void flush(LossLedger& ledger);

 private:
  void refuse(double& value, std::size_t column, Time time, LossLedger& ledger);

  std::vector<Line> columns_;
  std::vector<double> limits_;  // Empty where no value can be beyond them.
  std::optional<Event> open_;   // For a run of rows, so that a line that stays too high makes no flood of events.
};

}  // namespace powermeter
