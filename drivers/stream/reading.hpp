#pragma once

#include <bit>
#include <string>
#include <vector>

#include "drivers/base/file.hpp"
#include "drivers/base/host_clock.hpp"

namespace powermeter {

/// One row of a meter that is asked.
struct Reading {
  Nanos time{};  ///< Unix time of the end of what it measured.
  std::vector<double> values{};
  std::uint64_t discarded_bytes = 0;  ///< Since the one before.
  std::string trouble{};              ///< Why cells are empty, unless the meter itself left them so.

  /// As a capture has it.
  void encode(std::string& out) const {
    out.clear();
    append_little_endian(out, static_cast<std::uint64_t>(time.count()), 8);
    append_little_endian(out, discarded_bytes, 8);
    for (const double value : values) append_little_endian(out, std::bit_cast<std::uint64_t>(value), 8);
    out += trouble;
  }

  /// `values` must have its size already. Returns false if the bytes are no such reading.
  bool decode(Bytes bytes) {
    if (bytes.size() < 8 * (2 + values.size())) return false;
    const auto take = [&] { return little_endian(std::exchange(bytes, bytes.subspan(8)).first(8)); };
    time = Nanos(take());
    discarded_bytes = take();
    for (double& value : values) value = std::bit_cast<double>(take());
    trouble = as_text(bytes);
    return time >= Nanos(0);
  }
};

}  // namespace powermeter
