#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "drivers/core/rows.hpp"
#include "drivers/core/setup.hpp"
#include "drivers/recording/description.hpp"

namespace powermeter::service {

/// The columns of a served meter. Its rows have only times and values, to the digits of a log.
struct Layout {
  CaptureHeader header;
  Setup setup;
  double period_seconds = 0;           ///< The nominal one,
  std::chrono::microseconds period{};  ///< and that rounded.
  std::vector<std::size_t> watts;      ///< The columns that hold watts: one for each line.
  std::string description;             ///< Equal for equal layouts.

  /// From a `start` event, or another object with its members. Throws `InputError`.
  static std::shared_ptr<const Layout> parse(std::string_view json, const std::string& source);
  static std::shared_ptr<const Layout> of(const Setup& setup);

  [[nodiscard]] std::size_t width() const { return setup.lines.size(); }
  [[nodiscard]] const Line& line(std::size_t index) const { return setup.lines[watts[index]]; }

  /// The longest interval that a value can stand for.
  [[nodiscard]] std::chrono::microseconds reach() const;

  /// What a log would hold of these rows.
  void copy_rounded(const Batch& batch, Rows& out) const;

  /// Appends a row of a log, or the inside of a stream's row. Returns false, and leaves `out`, if it is neither.
  bool parse_row(std::string_view row, Rows& out) const;

  /// As the stream has them: a JSON array on each line.
  void append_json_rows(const Batch& batch, std::string& out) const;
};

using LayoutPtr = std::shared_ptr<const Layout>;

/// Where `columns` has the same name and quantity, or `no_column`.
std::size_t find_column(const std::vector<Line>& columns, const Line& wanted);
inline constexpr std::size_t no_column = ~std::size_t{0};

/// Gives rows of any layout the same columns, by name. One that a layout lacks is missing.
class Projection {
 public:
  explicit Projection(std::vector<Line> columns) : columns_(std::move(columns)) {}

  /// Valid until the next call.
  Batch apply(const LayoutPtr& layout, const Batch& batch);

 private:
  std::vector<Line> columns_;
  LayoutPtr layout_;
  std::vector<std::size_t> sources_;
  Cells<double> values_;
};

}  // namespace powermeter::service
