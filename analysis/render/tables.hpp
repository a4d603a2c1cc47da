#pragma once

#include <string>
#include <vector>

#include "analysis/results/results.hpp"

// Results for people. The same tables are shown at a terminal, in Markdown and in the HTML report.

namespace powermeter {

/// Plain text throughout. The first column names the rows.
struct ResultTable {
  enum class Kind { headline, lines, percentiles, sections, comparison, ranking, findings };

  Kind kind = Kind::headline;
  std::string title{};
  std::vector<std::string> header{};  ///< Empty for a headline, whose second column is prose.
  std::vector<std::vector<std::string>> rows{};
  std::vector<std::string> remarks{};
  bool ends_in_prose = false;
};

std::vector<ResultTable> result_tables(const Results& results, bool with_percentiles);

/// The notes among `warnings` follow them.
std::string tables_text(std::vector<ResultTable> tables, std::span<const Warning> warnings = {});
std::string results_text(const Results& results, bool with_percentiles);
std::string results_latex(const Results& results);
std::string results_markdown(const Results& results, bool with_percentiles);

}  // namespace powermeter
