// A ring and one decoder, and nothing else, for scripts/codec-sizes. METER is its namespace, and ARGUMENTS make it.

#include <powermeter/codec/ardupower.hpp>
#include <powermeter/codec/ardupower2.hpp>
#include <powermeter/codec/calibration.hpp>
#include <powermeter/codec/lmg.hpp>
#include <powermeter/codec/pmd.hpp>
#include <powermeter/codec/powersensor3.hpp>
#include <powermeter/codec/ring.hpp>
#include <powermeter/codec/smartpower3.hpp>
#include <powermeter/codec/wattsup.hpp>

// These belong to the rest of a firmware, so the compiler can assume nothing of them.
extern "C" {
extern std::array<std::uint8_t, powermeter::ByteRing::least_storage> storage;
extern const std::size_t lines;
extern const std::span<const powermeter::powersensor3::Pair> pairs;
extern const powermeter::IntegerCalibration calibration;
}

namespace {

constinit powermeter::ByteRing ring(storage);
constinit std::optional<powermeter::METER::FrameDecoder> decoder;

}  // namespace

extern "C" void on_byte(std::uint8_t byte) {
  ring.push(byte);
}

extern "C" [[noreturn]] void read_forever(const powermeter::FrameRoom& room, volatile std::int64_t& microwatts) {
  decoder.emplace(ARGUMENTS);
  for (;;) {
    if (ring.decode(*decoder, room).frames > 0) microwatts = calibration.microwatts(room.counts[0]);
  }
}
