#include "drivers/calibration/value_screen.hpp"

#include <cmath>
#include <limits>

#include <fmt/core.h>
#include <powermeter/codec/overrange.hpp>

#include "drivers/base/text.hpp"
#include "drivers/stream/quantities.hpp"

namespace powermeter {
namespace {

using namespace std::chrono_literals;

// Less than the quickest LMG cycle, so that its single values each get an event.
constexpr auto end_of_run = 40ms;
constexpr auto longest_run = 1s;
// A flipped bit can make a float absurdly small too.
constexpr double smallest_value = 1e-20;

double limit_of(const Setup& setup, Quantity quantity) {
  const double device_watts = setup.device->max_watts;
  switch (quantity) {
    case Quantity::watts:
      return std::min(device_watts, setup.max_watts.value_or(device_watts));
    case Quantity::volt_amperes:
    case Quantity::reactive_volt_amperes:
      return device_watts;
    case Quantity::power_factor:
      return 2;
    case Quantity::hertz:
      return 1e7;
    case Quantity::volts:
    case Quantity::amperes:
      break;
  }
  return 1e5;
}

}  // namespace

ValueScreen::ValueScreen(const Setup& setup) : columns_(setup.lines) {
  if (setup.device->readings != Readings::values && !setup.max_watts) return;
  for (const Line& column : columns_) limits_.push_back(limit_of(setup, column.quantity));
}

void ValueScreen::apply(Rows& rows, LossLedger& ledger) {
  if (limits_.empty() || rows.values.empty()) return;
  double* value = rows.values.data();
  for (const Time time : rows.times) {
    for (std::size_t column = 0; column < limits_.size(); ++column, ++value) {
      const double size = std::fabs(*value);
      if (size <= limits_[column] && (size >= smallest_value || size == 0)) continue;
      if (!std::isnan(size)) refuse(*value, column, time, ledger);
      if (is_overrange(*value)) ++ledger.totals().clipped;
    }
    if (open_ && time - open_->time >= std::min<std::chrono::microseconds>(open_->duration + end_of_run, longest_run))
      flush(ledger);
  }
}

void ValueScreen::refuse(double& value, std::size_t column, Time time, LossLedger& ledger) {
  if (!open_) {
    const std::string_view unit = name_of(columns_[column].quantity).suffix.substr(1);
    const bool is_large = std::fabs(value) > limits_[column];
    open_ = Event{.type = Event::Type::impossible_value,
                  .time = time,
                  .message = fmt::format("{} read {:.6g} {}, {}", printable(columns_[column].name), value, unit,
                                         is_large ? fmt::format("beyond the limit of {:.9g} {}", limits_[column], unit)
                                                  : "less than any meter can tell from 0")};
  }
  open_->duration = time - open_->time;
  ++open_->count;
  ++ledger.totals().impossible_values;
  value = std::numeric_limits<double>::quiet_NaN();
}

void ValueScreen::flush(LossLedger& ledger) {
  if (open_) ledger.report(*open_);
  open_.reset();
}

}  // namespace powermeter
