#pragma once

#include <string>

#include "drivers/base/file.hpp"

namespace powermeter {

/// $TMPDIR, or else /var/tmp.
std::string temporary_folder();

/// For reading and writing. It is gone once it is closed, however the process ends. Throws `Error`.
UniqueFd nameless_file(const std::string& folder);

}  // namespace powermeter
