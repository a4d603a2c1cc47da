#pragma once

#include <map>
#include <optional>

#include "analysis/energy/distribution.hpp"
#include "analysis/energy/slices.hpp"
#include "drivers/base/time_span.hpp"

namespace powermeter {

/// The percentiles of each line and of their total, for any number of windows, in bounded memory.
///
/// Windows that overlap share one list of the values, and hold only where theirs begin and end. When that list is full,
/// each window gets a distribution of its own, as far as there is room for those.
class WindowPercentiles {
 public:
  using WindowId = std::size_t;

  explicit WindowPercentiles(std::size_t lines) : columns_(lines + 1) {}

  void add(const Slices& slices);

  /// Gives a window those of the latest `slices` that reach into `span`. Its spans must come in order.
  void select(WindowId window, const Slices& slices, const Span& span);

  /// Removes a window. The total follows the lines. Any with no values, or for which there was no room, has none.
  std::vector<std::optional<Percentiles>> take(WindowId window);

 private:
  /// Most values have three decimals, which fit in half of a double's space.
  class Column {
   public:
    void add(double value);
    void add_to(Distribution& distribution, std::size_t first, std::size_t end) const;

   private:
    std::vector<std::int32_t> codes_;  // Thousandths, or a place in `others_`, or that there is no value.
    std::vector<double> others_;
  };

  struct Window {
    std::vector<std::pair<std::size_t, std::size_t>> ranges;  // Of the shared values.
    std::vector<Distribution> own;
    std::size_t own_bytes = 0;
    std::size_t slices_taken = 0;
    bool is_given_up = false;
  };

  void move_values_to_windows();
  void count_bytes(WindowId id, Window& window);

  std::vector<Column> columns_;
  std::size_t size_ = 0;
  std::size_t slices_seen_ = 0;
  bool is_shared_ = true;  // The latest slices are in the list.
  bool has_overflowed_ = false;
  bool has_folded_rows_ = false;
  std::map<WindowId, Window> windows_;
  std::size_t own_bytes_ = 0;
};

}  // namespace powermeter
