#pragma once

#include <string>
#include <vector>

#include "analysis/results/results.hpp"
#include "drivers/base/amounts.hpp"

// Results for people. The same tables are shown at a terminal, in Markdown and in the HTML report.

namespace powermeter {

/// A column of figures. They are plain numbers, unless one needs a prefix: then each has its unit.
struct AmountColumn {
  std::string_view plain_title;  ///< Such as "Mean W",
  std::string_view title;        ///< and "Mean".
  std::string_view unit;
  std::optional<int> decimals = 3;  ///< Of plain numbers. Otherwise they have about five digits.
  bool has_units = false;

  /// With all that it is to hold.
  template <typename Items, typename Amount>
  AmountColumn& fit(const Items& items, Amount amount) {
    for (const auto& item : items) has_units = has_units || needs_prefix(amount(item), unit);
    return *this;
  }

  [[nodiscard]] std::string_view header() const { return has_units ? title : plain_title; }
  /// To the second digit of `reach`, if that is known.
  [[nodiscard]] std::string cell(double value, double reach = 0) const;
};

/// Plain text throughout. The first column names the rows.
struct ResultTable {
  enum class Kind { headline, lines, percentiles, sections, comparison, ranking, findings, events };

  Kind kind = Kind::headline;
  std::string title{};
  std::vector<std::string> header{};  ///< Empty for a headline, whose second column is prose.
  std::vector<std::vector<std::string>> rows{};
  std::vector<std::string> remarks{};
  bool ends_in_prose = false;
  std::set<std::size_t> columns_of_words{};  ///< Besides the first.

  /// Appends a cell to the last row, and its title to the header if that is the first row.
  void add(std::string_view column_title, std::string cell);
  void add(const AmountColumn& column, double value, double reach = 0) {
    add(column.header(), column.cell(value, reach));
  }
  void add_words(std::string_view column_title, std::string cell);
};

std::vector<ResultTable> result_tables(const Results& results, bool with_percentiles);

/// The notes among `warnings` follow them.
std::string tables_text(std::vector<ResultTable> tables, std::span<const Warning> warnings = {});
std::string results_text(const Results& results, bool with_percentiles);
std::string results_latex(const Results& results);
std::string results_markdown(const Results& results, bool with_percentiles);

}  // namespace powermeter
