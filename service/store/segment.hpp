#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/logs/stored_logs.hpp"
#include "drivers/base/file.hpp"
#include "drivers/stream/schema.hpp"

namespace powermeter::service {

/// What old rows are thinned to.
inline constexpr Micros means_interval = std::chrono::seconds(1);

/// One log of the store, with its events and its index.
struct Segment : StoredLog {
  SchemaPtr schema{};
  Time last{};
  Time follows{};  ///< The meter's row before `first`, whether or not that is stored.
  std::uint64_t header_bytes = 0;
  std::uint64_t text_bytes = 0;
  std::uint64_t packed_bytes = 0;  ///< Unless it is plain.
  std::uint64_t other_bytes = 0;   ///< Of the events and the index.
  std::optional<Time> indexed_until{};

  [[nodiscard]] bool is_means() const { return form == Form::means; }
  [[nodiscard]] Micros period() const { return std::max(schema->period(), is_means() ? means_interval : Micros(0)); }
  [[nodiscard]] std::uint64_t bytes() const { return (form == Form::plain ? text_bytes : packed_bytes) + other_bytes; }
  void measure_files();

  /// Compressing keeps the text, and so the index.
  [[nodiscard]] std::string index() const { return path.substr(0, path.rfind(".csv")) + ".csv.index"; }
  [[nodiscard]] std::vector<std::string> files() const { return {path, index(), events()}; }
};

/// Empty if the file is gone. Throws `Error` for any other failure.
UniqueFd open_if_there(const std::string& path);

}  // namespace powermeter::service
