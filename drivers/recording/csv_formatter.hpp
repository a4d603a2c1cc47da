#pragma once

#include "drivers/recording/decimal.hpp"
#include "drivers/stream/rows.hpp"
#include "drivers/stream/schema.hpp"

namespace powermeter {

// Logs of means and folded logs say what time each row stands for. docs/formats.md is the reference.
inline constexpr std::string_view mean_seconds_column = "mean_seconds";
inline constexpr std::string_view folded_seconds_column = "folded_seconds";
inline constexpr std::string_view folded_rows_column = "folded_rows";
inline constexpr std::string_view coverage_suffix = "_coverage";
inline constexpr std::string_view estimated_suffix = "_estimated";
inline constexpr std::uint32_t most_rows_in_a_fold = 100000;

/// The names of each line's two shares, each after a comma.
std::string cover_columns(std::span<const Line> lines);

struct CsvOptions {
  bool raw = false;       ///< Counts in place of watts.
  bool sum = false;       ///< A column with the total watts.
  bool only_sum = false;  ///< And no lines.
  /// Batches hold only `values`, which are means: of counts if `raw`. After the columns come the total's mean, the
  /// seconds that the row stands for, and each line's measured and estimated shares of those.
  bool means = false;
  bool covers = means;  ///< Those seconds and shares are written too, if there are watts.
  bool json = false;    ///< Each row is an array, with `null` for an empty cell.
};

/// Writes rows as text, for logs, the store and a daemon's answers. `RowParser` reads them back.
class CsvFormatter {
 public:
  CsvFormatter(Schema schema, CsvOptions options);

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

  void make_cells();
  char* write_counts(char* out, const Batch& batch);
  char* write_plain(char* out, const Batch& batch);
  char* write_values(char* out, const Batch& batch);
  char* write_cell(char* out, double value, bool is_computed) const;

  Schema schema_;
  CsvOptions options_;
  RowSum sum_{schema_, options_.raw};
  std::string header_;
  // A converter has only 1,024 answers, so each is formatted once.
  std::vector<Cell> cells_;
  std::size_t cells_per_column_ = 0;
  TimeWriter times_;
  Cells<char> text_;
};

}  // namespace powermeter
