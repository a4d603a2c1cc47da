#include "service/client/remote_columns.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "drivers/base/text.hpp"
#include "drivers/calibration/lines.hpp"
#include "drivers/make_setup.hpp"
#include "drivers/stream/quantities.hpp"

namespace powermeter::service {
namespace {

void check_remote_options(const Options& options, const Setup& served) {
  const auto refuse = [&](std::string_view option) {
    throw InputError(fmt::format("--{} is for a meter's own port, and {} is a daemon", option, options.port));
  };
  if (!options.capture.empty()) refuse("capture");
  if (options.rate) refuse("rate");
  if (options.max_watts && options.max_watts != served.max_watts) refuse("max-watts");
  if (options.baud.value_or(served.request.port.baud) != served.request.port.baud) refuse("baud");
  for (const auto& [name, value] : options.device_options) {
    if (!served.request.options.contains(name) || served.request.options.at(name) != value) refuse(printable(name));
  }
  if (!options.device.empty() && to_lower(options.device) != served.device->name)
    throw InputError(fmt::format("{} is a --device {}", options.port, served.device->name));
}

}  // namespace

RemoteColumns::RemoteColumns(const std::string& served, const Options& options) {
  const CaptureHeader header = parse_capture_header(served, options.port);
  const Setup theirs = setup_from_capture(header, {.port = options.port});
  served_ = schema_of(theirs, theirs.device->make_driver(theirs.request)->format().nominal_period_seconds);
  check_remote_options(options, theirs);
  setup_ = setup_from_capture(header, options);
  const std::vector<Line>& columns = served_.columns;
  for (const Line& line : setup_.lines) {
    // Everything of a meter that sends counts follows from its watts.
    const Quantity needed = setup_.device->sends_counts() ? Quantity::watts : line.quantity;
    const auto is_it = [&](const Line& column) { return column.number == line.number && column.quantity == needed; };
    sources_.push_back(static_cast<std::size_t>(std::find_if(columns.begin(), columns.end(), is_it) - columns.begin()));
    if (sources_.back() < columns.size()) continue;
    throw InputError(fmt::format("{} has only the quantities {} of lines {}", options.port,
                                 format_quantities(theirs.request.quantities), format_line_list(theirs.request.lines)));
  }
}

std::uint64_t RemoteColumns::convert(const Batch& batch, Rows& out) const {
  out.clear();
  out.times.assign(batch.times.begin(), batch.times.end());
  const bool has_counts = setup_.device->sends_counts();
  const bool has_values = setup_.has_values();
  const double max_count = setup_.device->max_count;
  std::uint64_t clipped = 0;
  for (std::size_t row = 0; row < batch.rows(); ++row) {
    for (std::size_t column = 0; column < sources_.size(); ++column) {
      double value = batch.value(row, sources_[column]);
      if (has_counts && std::isnan(value)) {
        if (!setup_.max_watts)
          throw Error("the daemon left out a value beyond its max_watts, so its count is not known");
        out.counts.push_back(static_cast<std::uint16_t>(max_count / 2));  // Only so as not to be clipped.
      } else if (has_counts) {
        // A count is worth far more than the third decimal, so this gives the very one that the meter sent.
        const Calibration& used = served_.columns[sources_[column]].calibration.value();
        const double count =
            std::clamp(std::rint((value / used.volts + used.offset_amperes) * used.counts_per_ampere), 0.0, max_count);
        out.counts.push_back(static_cast<std::uint16_t>(count));
        const Line& line = setup_.lines[column];
        clipped += line.quantity == setup_.lines.front().quantity && (count == 0 || count == max_count) ? 1 : 0;
        if (has_values) value = value_of_count(line, count);
      }
      if (has_values) out.values.push_back(value);
    }
  }
  return clipped;
}

}  // namespace powermeter::service
