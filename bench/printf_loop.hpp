#pragma once

#include <array>
#include <cstdio>
#include <span>

#include <powermeter/samples.hpp>

namespace powermeter::bench {

/// The baseline: a logger for 16 lines as one would first write it. It gives the same text as `stream`.
inline std::size_t printf_loop(std::FILE* in, std::FILE* out, std::span<const Line> lines) {
  std::array<unsigned char, 24> frame{};
  std::size_t rows = 0;
  for (; std::fread(frame.data(), frame.size(), 1, in) == 1; ++rows) {
    static_cast<void>(std::fprintf(out, "%.6f", static_cast<double>(rows) / 480));
    for (std::size_t line = 0; line < lines.size(); ++line) {
      const unsigned char* const pair = &frame[3 * (line / 2)];
      const unsigned count = (pair[line % 2] & 0x7FU) | ((line % 2 == 0 ? pair[2] >> 3U : pair[2]) & 7U) << 7U;
      static_cast<void>(std::fprintf(out, ",%.3f", lines[line].calibration->watts(count)));
    }
    static_cast<void>(std::fputc('\n', out));
  }
  return rows;
}

}  // namespace powermeter::bench
