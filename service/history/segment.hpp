#pragma once

#include <optional>
#include <string>

#include "drivers/recording/log_paths.hpp"
#include "drivers/transport/file.hpp"
#include "service/layout.hpp"

namespace powermeter::service {

/// One log of the store, with its events and its index.
struct Segment {
  std::string log;
  LayoutPtr layout;
  Time first{};
  Time last{};
  Time follows{};           ///< The meter's row before `first`, whether or not that is stored.
  std::uint64_t bytes = 0;  ///< Of the three files.
  LayoutPtr layout_before{};

  [[nodiscard]] std::string events() const { return events_path_of(log); }
  [[nodiscard]] std::string index() const { return log + ".index"; }
  [[nodiscard]] std::vector<std::string> files() const { return {log, index(), events()}; }

  /// Such as "20260301T120000.000000Z.csv".
  static std::string name_for(Time first);
  /// The reverse. Nothing for any other name.
  static std::optional<Time> time_in(std::string_view name);
};

/// Reads the whole rows of a segment, as far as they are written.
class SegmentReader {
 public:
  /// Gives the rows later than `after`. They are looked for from `offset` on, where a row or the header begins.
  SegmentReader(const Segment& segment, std::uint64_t offset, Time after);

  /// Replaces `out`. Returns false at the end, which a file that is gone has at once. Throws `Error`.
  bool read(Rows& out);

  /// Where the rows of the last `read` end, each.
  [[nodiscard]] const std::vector<std::uint64_t>& row_ends() const { return row_ends_; }
  /// Whether something that is no row lay just before them.
  [[nodiscard]] bool has_skipped_damage() const { return has_skipped_damage_; }

 private:
  void skip_header();
  [[nodiscard]] bool is_in_order(Time time, std::uint64_t row_end) const;

  Segment segment_;
  UniqueFd file_;
  std::uint64_t offset_;
  Time after_;
  std::vector<std::uint64_t> row_ends_;
  bool has_given_ = false;
  bool has_skipped_damage_ = false;
};

/// Empty if the file is gone. Throws `Error` for any other failure.
UniqueFd open_if_there(const std::string& path);

}  // namespace powermeter::service
