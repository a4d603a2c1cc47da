#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace powermeter {

/// A small table as people save it: in UTF-8, UTF-16 or Windows-1252; with commas, semicolons, tabs or bars; with
/// any line ends; with titles, comments and empty rows. Everything throws `InputError`, naming file, row and column.
class TextTable {
 public:
  struct Row {
    std::size_t number = 0;  ///< As an editor counts, from 1.
    std::vector<std::string> cells;
  };

  /// The header is the first row with a column called `key`. `layout` describes the table for error messages.
  TextTable(std::string_view bytes, std::string source, std::string_view key, std::string_view layout);

  /// Lower case, with underscores for spaces and hyphens.
  [[nodiscard]] const std::vector<std::string>& columns() const { return header_.cells; }
  [[nodiscard]] std::optional<std::size_t> find_column(std::string_view name) const;
  [[nodiscard]] std::size_t column(std::string_view name) const;

  /// Each has a cell for every column.
  [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }

  /// A finite number, with a decimal point or comma.
  [[nodiscard]] double number(const Row& row, std::size_t column) const;

  [[noreturn]] void fail(const Row& row, std::size_t column, std::string_view problem) const;

 private:
  void read_rows(std::string_view text, std::size_t first_number);

  std::string source_;
  std::string layout_;

  char separator_ = ',';
  bool has_decimal_commas_ = false;
  bool has_decimal_points_ = false;
  Row header_;
  std::vector<Row> rows_;
};

}  // namespace powermeter
