#pragma once

#include <optional>
#include <string>

#include "drivers/base/file.hpp"
#include "drivers/recording/log_paths.hpp"
#include "drivers/recording/row_parser.hpp"
#include "drivers/stream/schema.hpp"

namespace powermeter::service {

/// One log of the store, with its events and its index.
struct Segment {
  std::string log;
  SchemaPtr schema;
  Time first{};
  Time last{};
  Time follows{};  ///< The meter's row before `first`, whether or not that is stored.
  std::uint64_t header_bytes = 0;
  std::uint64_t log_bytes = 0;
  std::uint64_t other_bytes = 0;  ///< Of the events and the index.
  std::optional<Time> indexed_until{};

  [[nodiscard]] std::uint64_t bytes() const { return log_bytes + other_bytes; }
  void measure_files();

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
  /// Gives the rows later than `after`, and none that begins before byte `skipped`.
  SegmentReader(const Segment& segment, Time after, std::uint64_t skipped = 0);

  /// Replaces `out`. Returns false at the end, which a file that is gone has at once. Throws `Error`.
  bool read(Rows& out);

  /// Whether something that is no row lay just before them.
  [[nodiscard]] bool has_skipped_damage() const { return has_skipped_damage_; }

 private:
  [[nodiscard]] bool is_in_order(Time time, std::uint64_t row_end) const;

  Segment segment_;
  RowParser parser_;
  UniqueFd file_;
  std::uint64_t offset_;
  Time after_;

  bool has_given_ = false;
  bool has_skipped_damage_ = false;
};

/// Empty if the file is gone. Throws `Error` for any other failure.
UniqueFd open_if_there(const std::string& path);

}  // namespace powermeter::service
