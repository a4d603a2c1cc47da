#pragma once

// A folded log has two more columns: how long each row's means stand for, and how many rows it was made of.

#include <optional>
#include <string_view>

#include "drivers/core/rows.hpp"

namespace powermeter {

inline constexpr std::string_view folded_seconds_column = "folded_seconds";
inline constexpr std::string_view folded_rows_column = "folded_rows";
inline constexpr std::int64_t most_rows_in_a_fold = 100000;

/// Spreads each folded row into as many as it was made of, so that all that reads logs reads these too.
class Unfolder {
 public:
  /// The values of a folded row are those of `lines` lines, its seconds and its rows. Rows come after `after`.
  Unfolder(std::size_t lines, Time after) : lines_(lines), last_(after) {}

  /// To be filled anew when `unfold` gives nothing.
  Rows& folded() {
    row_ = 0;
    return folded_;
  }
  /// Replaces `out`. Returns whether there are rows. Throws `InputError`.
  bool unfold(Rows& out);
  /// That of the log which was folded. The first row has it, while even spacing would not show it.
  [[nodiscard]] std::optional<std::chrono::microseconds> period() const { return period_; }

 private:
  void begin_row();

  std::size_t lines_;
  Time last_;
  std::optional<std::chrono::microseconds> period_;
  Rows folded_;
  std::size_t row_ = 0;
  Time from_{};
  std::int64_t parts_ = 0;
  std::int64_t given_ = 0;
};

}  // namespace powermeter
