#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <powermeter/samples.hpp>

#include "drivers/recording/compression.hpp"

namespace powermeter {

/// What it takes to go on with a log, which a crash may have torn.
struct LogTail {
  std::string header;  ///< Without its line end. Empty if the log has no whole line.
  std::optional<Time> last_time;
  std::uint64_t intact_bytes = 0;  ///< Cut the file here,
  std::string salvaged;            ///< and write these whole rows again, which a torn compressed member held.
  std::string torn_row;            ///< What is given up, as far as it can be read.
  bool is_torn = false;
};

/// After a power cut, a file can end in zeros where its data never reached the disk.
std::uint64_t size_without_zeros(int fd, const std::string& name);

/// Changes nothing. Throws `InputError` if the damage is not just at the end.
LogTail inspect_log(int fd, const std::string& name, Compression compression);

}  // namespace powermeter
