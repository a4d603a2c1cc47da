#include "service/layout.hpp"

#include <charconv>
#include <cmath>
#include <limits>

#include "analysis/energy/rule.hpp"
#include "drivers/make_setup.hpp"
#include "drivers/recording/decimal.hpp"
#include "service/row_time.hpp"

namespace powermeter::service {
namespace {

constexpr double absent_value = std::numeric_limits<double>::quiet_NaN();

template <typename Number>
const char* parse_cell(const char* at, const char* end, double& value) {
  Number number = 0;
  const auto [after, error] = std::from_chars(at, end, number);
  value = number;
  if (error == std::errc()) return std::fabs(value) <= std::numeric_limits<float>::max() ? after : nullptr;
  value = absent_value;
  return std::string_view(at, end).starts_with("null") ? at + 4 : at;
}

}  // namespace

LayoutPtr Layout::parse(std::string_view json, const std::string& source) {
  auto layout = std::make_shared<Layout>();
  layout->header = parse_capture_header(json, source);
  Setup& setup = layout->setup = setup_from_capture(layout->header, {.port = source});
  if (!setup.has_watts()) throw InputError(source + " has no watts");
  layout->period_seconds = setup.device->make_driver(setup.request)->format().nominal_period_seconds;
  layout->period = std::chrono::microseconds(std::max<std::int64_t>(std::llround(layout->period_seconds * 1e6), 1));
  for (std::size_t column = 0; column < setup.lines.size(); ++column) {
    if (setup.lines[column].quantity == Quantity::watts) layout->watts.push_back(column);
  }
  layout->description = describe_setup(setup);
  return layout;
}

LayoutPtr Layout::of(const Setup& setup) {
  return parse("{" + describe_setup(setup) + "}", "the meter");
}

std::chrono::microseconds Layout::reach() const {
  return reach_of(period);
}

void Layout::copy_rounded(const Batch& batch, Rows& out) const {
  out.times.assign(batch.times.begin(), batch.times.end());
  out.values.assign(batch.values.begin(), batch.values.end());
  const bool has_three_decimals = setup.device->max_count > 0;
  for (double& value : out.values) {
    value = has_three_decimals ? std::rint(value * 1000) / 1000 : static_cast<float>(value);
  }
}

bool Layout::parse_row(std::string_view row, Rows& out) const {
  const char* const end = row.data() + row.size();
  Time time{};
  const char* at = parse_row_time(row.data(), end, time);
  const std::size_t used = out.values.size();
  out.values.resize(used + width());
  const bool is_float = setup.device->max_count == 0;
  for (std::size_t column = 0; column < width() && at != nullptr; ++column) {
    double& value = out.values[used + column];
    at = at == end || *at != ',' ? nullptr
         : is_float              ? parse_cell<float>(at + 1, end, value)
                                 : parse_cell<double>(at + 1, end, value);
  }
  if (at == nullptr || at != end) {
    out.values.resize(used);
    return false;
  }
  out.times.push_back(time);
  return true;
}

void Layout::append_json_rows(const Batch& batch, std::string& out) const {
  std::vector<char> text((batch.columns + 2) * (longest_decimal + 1));
  const bool is_float = setup.device->max_count == 0;
  TimeWriter times;
  for (std::size_t row = 0; row < batch.rows(); ++row) {
    text.front() = '[';
    char* at = times.write(&text[1], batch.times[row]);
    for (const double value : batch.values.subspan(row * batch.columns, batch.columns)) {
      *at++ = ',';
      at = !std::isfinite(value) ? std::copy_n("null", 4, at)
           : is_float            ? write_float(at, static_cast<float>(value))
                                 : write_three_decimals(at, value);
    }
    out.append(text.data(), at).append("]\n");
  }
}

std::size_t find_column(const std::vector<Line>& columns, const Line& wanted) {
  const auto is_it = [&](const Line& line) { return line.name == wanted.name && line.quantity == wanted.quantity; };
  const auto found = std::find_if(columns.begin(), columns.end(), is_it);
  return found == columns.end() ? no_column : static_cast<std::size_t>(found - columns.begin());
}

Batch Projection::apply(const LayoutPtr& layout, const Batch& batch) {
  if (layout != layout_) {
    layout_ = layout;
    sources_.clear();
    for (const Line& column : columns_) sources_.push_back(find_column(layout->setup.lines, column));
  }
  values_.resize(batch.rows() * sources_.size());
  double* value = values_.data();
  for (std::size_t row = 0; row < batch.rows(); ++row) {
    for (const std::size_t source : sources_) *value++ = source == no_column ? absent_value : batch.value(row, source);
  }
  return {sources_.size(), batch.times, {}, values_};
}

}  // namespace powermeter::service
