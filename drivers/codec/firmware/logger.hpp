#pragma once

// What the firmware does with any meter.

#include <array>
#include <optional>

#include <powermeter/codec/energy.hpp>

#include "board.hpp"

inline std::array<std::uint8_t, 4096> ring_storage;
inline constinit powermeter::ByteRing ring(ring_storage);

/// With three decimals.
inline void print_millionths(std::int64_t millionths, std::string_view after) {
  std::array<char, 24> text{};
  auto* start = text.end();
  std::int64_t rest = ((millionths < 0 ? -millionths : millionths) + 500) / 1000;
  for (int digits = 0; digits < 4 || rest > 0; ++digits, rest /= 10) {
    if (digits == 3) *--start = '.';
    *--start = static_cast<char>('0' + rest % 10);
  }
  if (millionths < 0) *--start = '-';
  board::print({start, text.end()});
  board::print(after);
}

/// Waits, and forgets what the meter sends meanwhile.
inline void settle(powermeter::Decoder& decoder, powermeter::FrameRoom room, std::int64_t micros) {
  for (const std::int64_t end = board::micros() + micros; board::micros() < end; board::sleep()) {
    while (ring.decode(decoder, room, powermeter::InputEnd::closed).consumed() > 0) {
    }
  }
  decoder.reset();
}

struct Pace {
  std::int64_t period_micros = 0;
  std::size_t frame_bytes = 0;
};

/// Prints a line a second, and starts the meter again whenever it has been silent for two.
/// `microwatts_of_frame` gives the total of the frame in `room`, or nothing if a value is missing.
template <typename Start, typename Microwatts>
[[noreturn]] void log_forever(powermeter::Decoder& decoder, powermeter::FrameRoom room, Pace pace, Start start_meter,
                              Microwatts microwatts_of_frame) {
  powermeter::FrameTimer timer(pace.period_micros);
  powermeter::JouleCounter counter(pace.period_micros);
  powermeter::JouleCounter printed = counter;
  std::size_t discarded = 0;
  std::int64_t restart_at = 0;
  board::print("watts,joules,measured_seconds,estimated_seconds,missing_seconds\r\n");
  for (std::int64_t print_at = 0;; board::sleep()) {
    if (board::micros() >= restart_at) {
      start_meter();
      restart_at = board::micros() + 2'000'000;
    }
    for (powermeter::Decoded step; (step = ring.decode(decoder, room)).consumed() > 0;) {
      discarded += step.discarded;
      if (step.frames == 0) continue;
      const std::int64_t now = board::micros();
      const std::int64_t time = timer.time_frame(now, (discarded + pace.frame_bytes / 2) / pace.frame_bytes);
      if (const std::optional<std::int64_t> microwatts = microwatts_of_frame()) counter.add(time, *microwatts);
      discarded = 0;
      restart_at = now + 2'000'000;
    }
    if (board::micros() < print_at) continue;
    print_at = board::micros() + 1'000'000;
    const std::int64_t micros =
        counter.measured_micros() + counter.estimated_micros() - printed.measured_micros() - printed.estimated_micros();
    if (micros > 0) print_millionths((counter.microjoules() - printed.microjoules()) * 1'000'000 / micros, "");
    board::print(",");
    print_millionths(counter.microjoules(), ",");
    print_millionths(counter.measured_micros(), ",");
    print_millionths(counter.estimated_micros(), ",");
    print_millionths(counter.missing_micros(), "\r\n");
    printed = counter;
  }
}
