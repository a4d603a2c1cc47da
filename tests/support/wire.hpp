#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "drivers/stream/schema.hpp"
#include "drivers/stream/setup.hpp"
#include "firmware_sim/random.hpp"

// Wire bytes made by hand, apart from both the drivers and the simulator.

namespace powermeter::test {

std::string ardupower_frame(std::span<const std::uint16_t> counts);
std::string lmg_frame(std::span<const float> watts, std::string_view terminator = "\n");

/// Frames whose counts wander over the whole range of a loaded line.
std::string ardupower_frames(std::size_t frames, std::size_t lines, std::uint64_t seed = 1);

/// With one byte in every 2,400 lost or added: a fault in every hundredth frame of 24 bytes.
std::string damaged(const std::string& clean);

/// With 8 to 200 random bytes put in at `place`.
std::string with_noise(std::string wire, std::size_t place, sim::Random& random);

/// A table with a different calibration for each line.
std::string ardupower_table(std::size_t lines);

/// The first `lines` lines of a meter, calibrated if it needs that.
Setup setup_of(std::string_view device, std::size_t lines);

/// The same, at 20 rows a second.
Schema schema_of(std::string_view device, std::size_t lines);

}  // namespace powermeter::test
