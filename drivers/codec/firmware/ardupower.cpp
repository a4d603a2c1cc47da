// Reads an Ardupower with no floating point. The build defines LINE_MASK and CALIBRATION_TABLE from its table.

#include <powermeter/codec/ardupower.hpp>
#include <powermeter/codec/calibration.hpp>

#include "logger.hpp"

void run_firmware() {
  using powermeter::IntegerCalibration;
  namespace ardupower = powermeter::ardupower;
  static constexpr std::array table{CALIBRATION_TABLE};
  constexpr std::uint32_t baud = 115200;
  constexpr std::uint16_t clipped_count = 1023;
  constexpr std::size_t frame_bytes = ardupower::frame_size(table.size());

  ardupower::FrameDecoder decoder(table.size());
  std::array<std::uint16_t, table.size()> counts{};
  const powermeter::FrameRoom room{.counts = counts.data(), .frames = 1};
  const auto start = [&] {
    for (const std::uint8_t byte : ardupower::stop_command) board::send_to_meter(byte);
    settle(decoder, room, 200'000);
    for (const std::uint8_t byte : ardupower::start_command(LINE_MASK)) board::send_to_meter(byte);
  };
  const auto total = [&]() -> std::optional<std::int64_t> {
    std::int64_t microwatts = 0;
    for (std::size_t line = 0; line < table.size(); ++line) {
      if (counts[line] == clipped_count) return std::nullopt;
      microwatts += table[line].microwatts(counts[line]);
    }
    return microwatts;
  };
  board::open_meter(baud, ring);
  // Its frames fill the line, at ten bits for a byte.
  log_forever(decoder, room, {frame_bytes * 10'000'000 / baud, frame_bytes}, start, total);
}
