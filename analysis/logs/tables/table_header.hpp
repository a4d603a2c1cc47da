#pragma once

#include "analysis/logs/tables/table_options.hpp"
#include "analysis/logs/tables/tool_formats.hpp"

namespace powermeter {

/// Takes a table's titles and header off the front of `lines`, which are whole. Throws `InputError`.
std::optional<TableHeader> take_header(std::string_view& lines, const TableOptions& options);

/// How surely a column of this title holds the times, from 0 for not at all.
int rank_as_time(std::string_view title);

/// A date, or a number that is large enough for a Unix time.
bool is_moment(std::string_view content);

}  // namespace powermeter
