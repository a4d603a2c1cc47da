#pragma once

#include <cmath>
#include <deque>
#include <string>
#include <vector>

#include "analysis/energy/averager.hpp"
#include "drivers/base/time_span.hpp"
#include "drivers/stream/schema.hpp"

namespace powermeter {

/// The rows of `watch`: for each line its latest mean, its peak, a bar and a sparkline.
class LiveView {
 public:
  struct Screen {
    std::size_t columns = 80;
    std::size_t rows = 1000;
    bool has_unicode = false;
  };

  /// With no calibration, it shows counts.
  LiveView(const Schema& schema, Micros interval);

  void add(const Batch& batch);

  /// They fit the screen. None until there is a mean. Stale means are not shown as the present ones.
  [[nodiscard]] std::vector<std::string> draw(const Screen& screen, bool is_stale) const;

 private:
  struct LineDisplay {
    std::string name;
    Quantity quantity = Quantity::watts;
    std::deque<double> means{};
    double peak = std::nan("");
  };

  void keep(const Batch& means);

  std::string_view heading_;
  std::size_t lines_;
  RowSum sum_;
  Averager averager_;
  std::vector<LineDisplay> gauges_;  // The lines, and their total if that means something.
};

}  // namespace powermeter
