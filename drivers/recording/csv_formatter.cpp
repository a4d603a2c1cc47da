#include "drivers/recording/csv_formatter.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

#include "drivers/core/quantities.hpp"
#include "drivers/core/text.hpp"

namespace powermeter {

CsvFormatter::CsvFormatter(const Setup& setup, CsvOptions options)
    : lines_(setup.lines), options_(options), from_counts_(setup.device->max_count > 0), header_("time") {
  for (const Line& line : lines_)
    header_.append(",").append(csv_cell(line.name + std::string(options.raw ? "_raw" : name_of(line.quantity).suffix)));
  header_ += options.sum ? ",sum_W\n" : "\n";
  if (!setup.device->sends_counts() || options.means || options.from_values ||
      lines_.back().quantity != Quantity::watts)
    return;

  cells_per_column_ = static_cast<std::size_t>(setup.device->max_count) + 1;
  cells_.reserve(lines_.size() * cells_per_column_);
  for (const Line& line : lines_) {
    for (int count = 0; count <= setup.device->max_count; ++count) {
      std::array<char, 1 + longest_decimal> text{','};
      char* end = &text[1];
      if (options.raw) {
        end = std::to_chars(end, text.end(), count).ptr;
      } else if (const double watts = line.calibration.value().watts(count);
                 !setup.max_watts || std::fabs(watts) <= *setup.max_watts) {
        end = write_three_decimals(end, watts);
      }
      // It fits, since a calibration that reaches 100 MW is refused.
      Cell& cell = cells_.emplace_back();
      std::copy_n(text.begin(), cell.text.size(), cell.text.begin());
      cell.size = static_cast<std::uint8_t>(end - text.data());
    }
  }
}

std::string_view CsvFormatter::format(const Batch& batch) {
  const std::size_t widest_cell = cells_.empty() ? 1 + longest_decimal : sizeof(Cell);
  text_.resize(batch.rows() * (batch.columns * widest_cell + 2 * longest_decimal));
  const char* const end = cells_.empty() ? write_values(text_.data(), batch) : write_counts(text_.data(), batch);
  return {text_.data(), end};
}

char* CsvFormatter::write_counts(char* out, const Batch& batch) {
  // Copies in registers: a store through `out` could alias any member, which would force it to be read again.
  const std::size_t columns = batch.columns;
  const std::size_t stride = cells_per_column_;
  const Cell* const cells = cells_.data();
  const bool sum = options_.sum;
  const std::uint16_t* counts = batch.counts.data();
  const double* values = batch.values.data();
  for (const Time time : batch.times) {
    out = times_.write(out, time);
    const Cell* table = cells;
#pragma GCC unroll 4
    for (std::size_t column = 0; column < columns; ++column, table += stride) {
      const Cell& cell = table[counts[column]];
      const std::size_t size = cell.size;
      std::memcpy(out, &cell, sizeof cell);
      out += size;
    }
    counts += columns;
    if (sum) {
      *out++ = ',';
      const double watts = std::accumulate(values, values + columns, 0.0);
      if (!std::isnan(watts)) out = write_three_decimals(out, watts);
      values += columns;
    }
    *out++ = '\n';
  }
  return out;
}

char* CsvFormatter::write_values(char* out, const Batch& batch) {
  const auto write_cell = [&](double value, bool is_computed) {
    *out++ = ',';
    if (std::isnan(value)) return;
    out = from_counts_  ? write_three_decimals(out, value)
          : is_computed ? write_nine_digits(out, value)
                        : write_float(out, static_cast<float>(value));
  };
  for (std::size_t row = 0; row < batch.rows(); ++row) {
    out = times_.write(out, batch.times[row]);
    double watts = 0;
    for (std::size_t column = 0; column < batch.columns; ++column) {
      const double value = batch.value(row, column);
      write_cell(value, options_.means);
      const std::optional<Calibration>& calibration = lines_[column].calibration;
      if (lines_[column].quantity != Quantity::watts) continue;
      watts += options_.raw && calibration ? calibration->watts(value) : value;
    }
    if (options_.sum) write_cell(watts, true);
    *out++ = '\n';
  }
  return out;
}

}  // namespace powermeter
