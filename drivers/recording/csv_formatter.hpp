#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "drivers/core/rows.hpp"
#include "drivers/core/setup.hpp"
#include "drivers/recording/decimal.hpp"

namespace powermeter {

struct CsvOptions {
  bool raw = false;          ///< Counts in place of watts.
  bool sum = false;          ///< A last column with the total watts.
  bool means = false;        ///< Batches hold only `values`, which are means: of counts if `raw`, else of watts.
  bool from_values = false;  ///< Batches hold only `values`.
};

class CsvFormatter {
 public:
  CsvFormatter(const Setup& setup, CsvOptions options);

  /// With its line end.
  [[nodiscard]] const std::string& header() const { return header_; }

  /// Valid until the next call.
  std::string_view format(const Batch& batch);

 private:
  /// A comma and a number, ready to be copied whole.
  struct Cell {
    std::array<char, 15> text;
    std::uint8_t size;
  };

  char* write_counts(char* out, const Batch& batch);
  char* write_values(char* out, const Batch& batch);

  std::vector<Line> lines_;
  CsvOptions options_;
  bool from_counts_;
  std::string header_;
  // A converter has only 1,024 answers, so each is formatted once.
  std::vector<Cell> cells_;
  std::size_t cells_per_column_ = 0;
  TimeWriter times_;
  Cells<char> text_;
};

}  // namespace powermeter
