#pragma once

#include "analysis/render/tables.hpp"

namespace powermeter {

/// A `table` that needs only the package booktabs. Its title is the caption, and `comments` follow it as such.
std::string latex_table(const ResultTable& table, std::span<const std::string> comments);

}  // namespace powermeter
