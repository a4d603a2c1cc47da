#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>

#include <powermeter/codec/overrange.hpp>

#include "drivers/base/time_span.hpp"
#include "drivers/stream/rows.hpp"

namespace powermeter {

/// What the rows of a stream hold. It is all that is needed to write, read or add them up, so none of that needs a
/// driver.
struct Schema {
  std::vector<Line> columns;        ///< Each quantity of each line.
  double period_seconds = 0;        ///< The nominal one.
  bool has_three_decimals = false;  ///< Values are written so. Otherwise they have the digits of a float.
  bool has_values = true;           ///< Without a calibration there are only counts.
  bool follows_counts = false;      ///< Each value is its count, put through its column's calibration.
  int max_count = 0;                ///< The converter's full scale, where there are counts.
  std::optional<double> max_watts{};
  std::string device{};
  std::string origin{};                 ///< The meter and its settings, as members of a JSON object.
  std::vector<std::string> warnings{};  ///< Reasons to doubt the sensors.

  [[nodiscard]] std::size_t width() const { return columns.size(); }
  [[nodiscard]] Micros period() const { return std::max(to_micros(period_seconds), Micros(1)); }
  [[nodiscard]] bool has_watts() const { return has_values && columns.front().quantity == Quantity::watts; }

  /// Rounded as a log has it.
  [[nodiscard]] double as_logged(double value) const {
    return has_three_decimals ? std::rint(value * 1000) / 1000 : static_cast<float>(value);
  }

  /// One column for each line.
  [[nodiscard]] std::vector<Line> lines() const {
    std::vector<Line> distinct = columns;
    std::erase_if(distinct, [&](const Line& line) { return line.quantity != columns.front().quantity; });
    return distinct;
  }
};

/// Whether `part` is called after `whole`, as node1.cpu is. A number after it only tells two of a kind apart.
inline bool is_named_after(std::string_view part, std::string_view whole, char mark) {
  return part.size() > whole.size() + 1 && part.starts_with(whole) && part[whole.size()] == mark &&
         (part[whole.size() + 1] < '0' || part[whole.size() + 1] > '9');
}

/// The nearest of the names that a dot cuts from this one, and for which `is_line` holds. Empty if there is none.
template <typename IsLine>
std::string_view outer_name(std::string_view name, IsLine is_line) {
  for (std::string_view outer = name; outer.find('.') != std::string_view::npos;) {
    outer = outer.substr(0, outer.rfind('.'));
    if (is_named_after(name, outer, '.') && is_line(outer)) return outer;
  }
  return {};
}

/// A name that says that `part` lies inside `whole`.
inline std::string name_inside(const std::string& whole, const std::string& part) {
  return whole + (is_named_after("." + part, "", '.') ? "." : "._") + part;
}

/// The line that holds this one by its name, or null.
inline const Line* outer_of(const Line& line, std::span<const Line> lines) {
  const auto find = [&](std::string_view name) { return std::ranges::find(lines, name, &Line::name); };
  const std::string_view outer =
      outer_name(line.name, [&](std::string_view name) { return find(name) != lines.end(); });
  return outer.empty() ? nullptr : &*find(outer);
}

/// The places of the watts that make up the total.
inline std::vector<std::size_t> summed_columns(std::span<const Line> columns) {
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < columns.size(); ++place) {
    if (columns[place].quantity == Quantity::watts && outer_of(columns[place], columns) == nullptr)
      places.push_back(place);
  }
  return places;
}

/// The total of a row. NaN if one of its terms is empty.
class RowSum {
 public:
  explicit RowSum(const Schema& schema, bool takes_counts = false) {
    for (const std::size_t place : summed_columns(schema.columns))
      terms_.emplace_back(place, takes_counts ? schema.columns[place].calibration : std::nullopt);
  }

  double operator()(std::span<const double> row) const {
    double watts = 0;
    for (const auto& [place, calibration] : terms_) {
      if (!is_of_no_column(row[place])) watts += calibration ? calibration->watts(row[place]) : row[place];
    }
    return watts;
  }

 private:
  std::vector<std::pair<std::size_t, std::optional<Calibration>>> terms_;
};

using SchemaPtr = std::shared_ptr<const Schema>;

inline constexpr std::size_t no_column = ~std::size_t{0};

/// Where a row says what time it stands for, among its values. `no_column` for what a log lacks.
struct StatedColumns {
  std::size_t seconds = no_column;
  std::size_t rows = no_column;  ///< Only a folded log has them.
  std::vector<std::size_t> coverage{};
  std::vector<std::size_t> estimated{};

  /// As we write means with no sum: after these columns come the seconds, and two shares for each one of watts.
  static StatedColumns of_means(std::span<const Line> columns) {
    StatedColumns stated{columns.size()};
    for (std::size_t last = columns.size(); const Line& column : columns) {
      stated.coverage.push_back(column.quantity == Quantity::watts ? ++last : no_column);
      stated.estimated.push_back(column.quantity == Quantity::watts ? ++last : no_column);
    }
    return stated;
  }

  /// Of such a row.
  [[nodiscard]] std::size_t width() const {
    return seconds + 1 +
           2 * (coverage.size() - static_cast<std::size_t>(std::count(coverage.begin(), coverage.end(), no_column)));
  }
};

/// For each of `wanted`, the place in `columns` with its name and quantity, or `no_column`.
inline std::vector<std::size_t> find_columns(std::span<const Line> columns, std::span<const Line> wanted) {
  std::vector<std::size_t> places;
  for (const Line& line : wanted) {
    const auto is_it = [&](const Line& column) { return column.name == line.name && column.quantity == line.quantity; };
    const auto found = std::find_if(columns.begin(), columns.end(), is_it);
    places.push_back(found == columns.end() ? no_column : static_cast<std::size_t>(found - columns.begin()));
  }
  return places;
}

/// The values of these places among a batch's columns, kept in `storage`.
inline Batch project(const Batch& batch, std::span<const std::size_t> places, Cells<double>& storage) {
  storage.resize(batch.rows() * places.size());
  double* value = storage.data();
  for (std::size_t row = 0; row < batch.rows(); ++row) {
    for (const std::size_t place : places) *value++ = place == no_column ? no_column_value : batch.value(row, place);
  }
  return {places.size(), batch.times, {}, storage};
}

/// Appends those of `more` that `columns` lacks.
inline void add_new_columns(std::vector<Line>& columns, std::span<const Line> more) {
  for (std::size_t index = 0; const std::size_t place : find_columns(columns, more)) {
    if (place == no_column) columns.push_back(more[index]);
    ++index;
  }
}

}  // namespace powermeter
