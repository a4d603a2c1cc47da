#pragma once

#include "analysis/logs/log_set.hpp"

namespace powermeter {

/// How a row's joules are taken to lie within it.
enum class RowShape { flat, curved };

/// The total of a log, ready for the mean watts of any stretch.
class JouleCurve {
 public:
  /// Reads the logs to their end. Throws `InputError`.
  explicit JouleCurve(LogSet& logs);

  /// NaN unless every line of the total has a value throughout. Times are Unix seconds.
  [[nodiscard]] double mean_watts(double from, double to, RowShape shape = RowShape::flat) const;

  /// Where the rows of its first meter end.
  [[nodiscard]] const std::vector<double>& edges() const { return meters_.front().seconds; }
  [[nodiscard]] double period() const { return period_; }

 private:
  /// Running sums at each row.
  struct Sums {
    std::vector<double> seconds;
    std::vector<double> joules{0};
    std::vector<std::uint32_t> holes{0};

    [[nodiscard]] double joules_at(std::size_t row, double time, RowShape shape) const;
  };

  std::vector<Sums> meters_;
  double period_ = 0;
};

}  // namespace powermeter
