#include "drivers/recording/csv_formatter.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>
#include <utility>

#include "drivers/base/text.hpp"
#include "drivers/stream/quantities.hpp"

namespace powermeter {

std::string cover_columns(std::span<const Line> lines) {
  std::string names;
  for (const Line& line : lines) {
    for (const std::string_view suffix : {coverage_suffix, estimated_suffix})
      names += "," + csv_cell(line.name + std::string(suffix));
  }
  return names;
}

CsvFormatter::CsvFormatter(Schema schema, CsvOptions options)
    : schema_(std::move(schema)), options_(options), header_("time") {
  options_.covers = options.covers && !options.raw && !options.only_sum && schema_.has_watts();
  for (const Line& line : options.only_sum ? std::span<const Line>() : schema_.columns)
    header_.append(",").append(csv_cell(line.name + std::string(options.raw ? "_raw" : name_of(line.quantity).suffix)));
  if (options.sum) header_ += ",sum_W";
  if (options_.covers) header_.append(",").append(mean_seconds_column).append(cover_columns(schema_.lines()));
  header_ += '\n';
}

void CsvFormatter::make_cells() {
  cells_per_column_ = static_cast<std::size_t>(schema_.max_count) + 1;
  cells_.reserve(schema_.width() * cells_per_column_);
  for (const Line& line : schema_.columns) {
    for (int count = 0; count <= schema_.max_count; ++count) {
      std::array<char, 1 + longest_decimal> text{','};
      char* end = &text[1];
      if (options_.raw) {
        end = std::to_chars(end, text.end(), count).ptr;
      } else if (const double watts = line.calibration.value().watts(count);
                 !schema_.max_watts || std::fabs(watts) <= *schema_.max_watts) {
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
  // At a live meter's rate, the table would have left the cache by the next batch.
  const bool is_worth_a_table = options_.raw || batch.rows() >= 1000;
  if (cells_.empty() && is_worth_a_table && schema_.follows_counts && !batch.counts.empty() &&
      schema_.columns.back().quantity == Quantity::watts)
    make_cells();
  const std::size_t widest_cell = cells_.empty() ? 1 + longest_decimal : sizeof(Cell);
  text_.resize(batch.rows() * (batch.columns * widest_cell + 2 * longest_decimal));
  const bool is_plain = !options_.json && !options_.sum && !options_.only_sum && !options_.means && !options_.covers;
  const char* const end = !cells_.empty() ? write_counts(text_.data(), batch)
                          : is_plain      ? write_plain(text_.data(), batch)
                                          : write_values(text_.data(), batch);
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

char* CsvFormatter::write_plain(char* out, const Batch& batch) {
  const std::size_t columns = batch.columns;
  const bool has_three_decimals = schema_.has_three_decimals;
  const double* values = batch.values.data();
  for (const Time time : batch.times) {
    out = times_.write(out, time);
    for (const double value : std::span(std::exchange(values, values + columns), columns)) {
      *out++ = ',';
      if (std::isnan(value)) continue;
      out = has_three_decimals ? write_three_decimals(out, value) : write_float(out, static_cast<float>(value));
    }
    *out++ = '\n';
  }
  return out;
}

char* CsvFormatter::write_values(char* out, const Batch& batch) {
  const std::size_t width = schema_.width();
  for (std::size_t row = 0; row < batch.rows(); ++row) {
    if (options_.json) *out++ = '[';
    out = times_.write(out, batch.times[row]);
    const std::span<const double> values = batch.values.subspan(row * batch.columns, batch.columns);
    for (const double value : values.first(options_.only_sum ? 0 : width)) out = write_cell(out, value, options_.means);
    if (options_.sum) out = write_cell(out, options_.means && !options_.raw ? values[width] : sum_(values), true);
    if (options_.covers) {
      *out++ = ',';
      out = write_seconds(out, to_micros(values[width + 1]));
      for (const double share : values.subspan(width + 2)) {
        *out++ = ',';
        if (!std::isnan(share)) out = write_nine_digits(out, share);
      }
    }
    if (options_.json) *out++ = ']';
    *out++ = '\n';
  }
  return out;
}

char* CsvFormatter::write_cell(char* out, double value, bool is_computed) const {
  *out++ = ',';
  if (std::isnan(value)) return options_.json ? std::copy_n("null", 4, out) : out;
  if (schema_.has_three_decimals) return write_three_decimals(out, value);
  return is_computed ? write_nine_digits(out, value) : write_float(out, static_cast<float>(value));
}

}  // namespace powermeter
