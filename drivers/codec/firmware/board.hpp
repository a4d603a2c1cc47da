#pragma once

// All that the firmware needs of a board. For another one, write board.cpp and board.ld anew.

#include <string_view>

#include <powermeter/codec/ring.hpp>

namespace board {

/// From now on, an interrupt puts the meter's bytes into `ring`.
void open_meter(std::uint32_t baud, powermeter::ByteRing& ring);
void send_to_meter(std::uint8_t byte);
void print(std::string_view text);

/// Call it at least once a minute.
std::int64_t micros();
/// Until a byte comes, or for 10 ms.
void sleep();

}  // namespace board

/// The board calls this once it is ready.
[[noreturn]] void run_firmware();
