// Reads the watts of an LMG450's four channels.

#include <powermeter/codec/calibration.hpp>
#include <powermeter/codec/lmg.hpp>

#include "logger.hpp"

namespace {

void send_line(std::string_view command, std::string_view argument = {}) {
  for (const std::string_view part : {command, argument, std::string_view("\n")}) {
    for (const char letter : part) board::send_to_meter(static_cast<std::uint8_t>(letter));
  }
}

}  // namespace

void run_firmware() {
  namespace lmg = powermeter::lmg;
  std::array<double, 4> watts{};
  lmg::FrameDecoder decoder(watts.size());
  const powermeter::FrameRoom room{.values = watts.data(), .frames = 1};
  const auto start = [&] {
    for (const std::string_view command : lmg::rest_commands) send_line(command);
    send_line(lmg::cycle_command, "0.05");
    settle(decoder, room, 200'000);
    for (const std::string_view command : lmg::start_commands("ACTN;P1?;P2?;P3?;P4?")) send_line(command);
  };
  const auto total = [&] {
    const double sum = watts[0] + watts[1] + watts[2] + watts[3];
    // A missing value is NaN, and a flipped bit can give any number.
    return sum > -1e6 && sum < 1e6 ? std::optional(powermeter::to_microwatts(sum)) : std::nullopt;
  };
  board::open_meter(57600, ring);
  log_forever(decoder, room, {50'000, lmg::frame_size(watts.size())}, start, total);
}
