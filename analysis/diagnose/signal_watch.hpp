#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/energy/lone_values.hpp"
#include "drivers/stream/schema.hpp"

namespace powermeter {

/// Looks for readings that are well framed but probably untrue. Each kind is worded once, and counted for each line.
class SignalWatch {
 public:
  struct Oddity {
    std::string_view kind;
    std::string text;
  };

  explicit SignalWatch(const Schema& schema);

  /// Returns the new warnings. `has_clipping` spares the search for it in a batch that has none.
  std::vector<Oddity> check(const Batch& batch, bool has_clipping);

  /// Once, at the end of the stream, against whose joules they are weighed. Empty if none matters.
  [[nodiscard]] std::string describe_lone_values();

  /// How many lines showed each kind: "clipping", "negative" and "stuck".
  [[nodiscard]] const std::map<std::string, int>& lines_by_kind() const { return lines_by_kind_; }

 private:
  /// For how long a line has been in some state.
  struct Streak {
    std::optional<Time> since;
    std::size_t rows = 0;
    bool is_counted = false;
  };

  struct Column {
    Line line;
    bool has_clipped = false;
    Streak negative{};
    Streak stuck{};
    double last_reading = 0;
    LoneValueFinder finder{};
  };

  template <typename Predicate>
  static bool lasts(Streak& streak, const Batch& batch, std::chrono::seconds duration, std::size_t fewest_rows,
                    Predicate holds_in_row);

  void find_lone_values(const Batch& batch, std::size_t column);
  void keep(std::optional<LoneValue> lone, std::size_t column);

  std::vector<Column> columns_;
  int max_count_;
  std::vector<LoneValue> lone_values_;
  double sum_of_watts_ = 0;
  std::uint64_t rows_ = 0;
  Span span_{};
  std::map<std::string, int> lines_by_kind_{{"clipping", 0}, {"negative", 0}, {"stuck", 0}};
};

}  // namespace powermeter
