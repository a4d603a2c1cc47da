#pragma once

#include "analysis/logs/tables/table_header.hpp"
#include "drivers/stream/schema.hpp"

namespace powermeter {

/// What the columns of a table hold.
struct TableColumns {
  struct Watts {
    std::size_t column = 0;
    std::string name;
    std::string unit;
  };

  std::size_t time = no_column;
  std::size_t day = no_column;  ///< If it stands apart from the time of day.
  std::vector<Watts> watts{};
  std::vector<std::size_t> devices{};  ///< Those that tell whose row it is.
  bool look_like_ours = false;
  std::vector<std::string> unexplained{};  ///< Titles that might be meant as power too.

  /// `rows` are the first, with a content for each title. `has_events` says that we have written the log, if it looks
  /// so. Throws `InputError`, naming the option that settles it.
  static TableColumns of(const TableHeader& header, std::span<const TextCells> rows, const TableOptions& options,
                         bool has_events);
};

}  // namespace powermeter
