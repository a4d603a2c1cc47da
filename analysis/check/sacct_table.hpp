#pragma once

#include <optional>
#include <string>
#include <vector>

namespace powermeter::check {

/// The rows of `sacct -P`, also as a spreadsheet saved them. sacct quotes nothing, so a name or a folder with a bar or
/// a line end in it is told from the next cell by what the other columns must hold.
class SacctTable {
 public:
  struct Row {
    std::size_t number = 0;          ///< As an editor counts.
    std::vector<std::string> cells;  ///< One for each column, unless there is a fault.
    std::string fault{};
  };

  /// Throws `InputError` if it has no such header, or is past a limit.
  SacctTable(std::string_view bytes, const std::string& source);

  /// The first of these that it has, by its title in lower case.
  [[nodiscard]] std::optional<std::size_t> column(std::initializer_list<std::string_view> titles) const;
  [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }

 private:
  class Fitting;

  std::vector<std::string> take_cells(std::string_view& text) const;
  void take_row(std::string_view& text, std::size_t number);

  char separator_ = '|';
  bool has_quotes_ = false;
  std::vector<std::string> titles_;
  std::vector<Row> rows_;
};

/// Such as "Unknown" or "None assigned".
bool is_unset(std::string_view cell);

}  // namespace powermeter::check
