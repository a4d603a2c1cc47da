#pragma once

#include <string>
#include <string_view>

namespace powermeter::text {

/// Shows a few lines, and the option that would read them, as far as they state their units.
std::string suggest_fields(std::string_view text);

}  // namespace powermeter::text
