// These need only the codec and doctest, so scripts/cross-test also runs them on other processors.

#include <cmath>
#include <ostream>
#include <string>
#include <thread>
#include <vector>

#include <doctest/doctest.h>
#include <powermeter/codec/ardupower.hpp>
#include <powermeter/codec/ardupower2.hpp>
#include <powermeter/codec/calibration.hpp>
#include <powermeter/codec/energy.hpp>
#include <powermeter/codec/lmg.hpp>
#include <powermeter/codec/pmd.hpp>
#include <powermeter/codec/powersensor3.hpp>
#include <powermeter/codec/ring.hpp>
#include <powermeter/codec/wattsup.hpp>

#include "firmware_sim/random.hpp"

namespace powermeter::test {
namespace {

using Wire = std::vector<std::uint8_t>;

void put(Wire& wire, std::initializer_list<std::size_t> bytes) {
  for (const std::size_t byte : bytes) wire.push_back(static_cast<std::uint8_t>(byte));
}

/// A decoder behind the smallest ring that is promised to do.
struct RingReader {
  RingReader(Decoder& frame_decoder, std::size_t frame_cells) : decoder(frame_decoder), cells(frame_cells) {}

  void decode(InputEnd end = InputEnd::more) {
    std::array<std::uint16_t, 16> frame_counts{};
    std::array<double, 16> frame_values{};
    Stamp stamp;
    for (Decoded step;
         (step = ring.decode(decoder, {frame_counts.data(), frame_values.data(), 1, &stamp}, end)).consumed() > 0;) {
      discarded += step.discarded;
      consumed += step.consumed();
      if (step.frames == 0) continue;
      counts.insert(counts.end(), frame_counts.data(), frame_counts.data() + cells);
      values.insert(values.end(), frame_values.data(), frame_values.data() + cells);
      ticks.push_back(stamp.ticks);
    }
  }

  void read(const Wire& wire) {
    sim::Random random(wire.size());
    for (const std::uint8_t byte : wire) {
      ring.push(byte);
      if (random.below(3) == 0) decode();
    }
    decode(InputEnd::closed);
  }

  Decoder& decoder;
  std::size_t cells;
  std::array<std::uint8_t, ByteRing::least_storage> storage{};
  ByteRing ring{storage};
  std::vector<std::uint16_t> counts;
  std::vector<double> values;
  std::vector<std::uint16_t> ticks;
  std::size_t discarded = 0;
  std::size_t consumed = 0;
};

/// Two lines whose counts add up to 1,023, so that a frame made of parts of two shows.
void put_telling_frame(Wire& wire, std::size_t number) {
  const std::size_t first = number % 1024;
  const std::size_t second = 1023 - first;
  put(wire, {0x80 | (first & 0x7F), second & 0x7F, first >> 7 << 3 | second >> 7});
}

bool has_only_telling_frames(const std::vector<std::uint16_t>& counts) {
  for (std::size_t at = 0; at < counts.size(); at += 2) {
    if (counts[at] + counts[at + 1] != 1023) return false;
  }
  return !counts.empty();
}

}  // namespace

TEST_CASE("codec: both forms of the Ardupower's decoder give the counts of any number of lines") {
  for (std::size_t lines = 1; lines <= ardupower::max_lines; ++lines) {
    sim::Random random(lines);
    std::vector<std::uint16_t> counts(200 * lines);
    for (std::uint16_t& count : counts) count = static_cast<std::uint16_t>(random.below(1024));
    Wire wire;
    std::size_t high = 0;
    for (std::size_t at = 0; at < counts.size(); ++at) {
      put(wire, {(counts[at] & 0x7FU) | (at % lines == 0 ? 0x80U : 0U)});
      high = high << 3U | counts[at] >> 7U;
      if (at % lines % 2 == 1 || (at + 1) % lines == 0) put(wire, {std::exchange(high, 0)});
    }
    for (ardupower::FrameDecoder decoder : {ardupower::FrameDecoder(lines), ardupower::FrameDecoder::unrolled(lines)}) {
      RingReader reader(decoder, lines);
      reader.read(wire);
      CHECK(reader.counts == counts);
    }
  }
  CHECK(ardupower::start_command(0x8003) == std::array<std::uint8_t, 2>{0x80, 0x03});
}

TEST_CASE("codec: an Ardupower v2's probes come out rising") {
  ardupower2::FrameDecoder decoder(2);
  RingReader reader(decoder, 2);
  reader.read({0x30, 0x01, 0x1F, 0x1F, 0x20, 0x07, 0x01, 0x00});
  CHECK(reader.counts == std::vector<std::uint16_t>{1023, 513, 32, 7});
}

TEST_CASE("codec: an LMG's floats are little-endian on any processor") {
  lmg::FrameDecoder decoder(2);
  RingReader reader(decoder, 2);
  reader.read({'#', '5', '0', '0', '0', '0', '8', 0x00, 0x80, 0xC8, 0x42, 0x00, 0x00, 0xC0, 0xBF, '\n'});
  CHECK(reader.values == std::vector{100.25, -1.5});
}

TEST_CASE("codec: a Watts Up's packet gives watts and volts") {
  wattsup::FrameDecoder decoder;
  RingReader reader(decoder, 2);
  const std::string packet = "#d,-,18,1234,2301,9,0,0,0,0,_,_,_,_,_,_,97,0,0,500,1;\r\n";
  reader.read({packet.begin(), packet.end()});
  REQUIRE(reader.values.size() == 2);
  CHECK(reader.values[0] == doctest::Approx(123.4));
  CHECK(reader.values[1] == doctest::Approx(230.1));
}

TEST_CASE("codec: a PMD's words give watts and stamps") {
  Wire wire;
  for (std::size_t frame = 0; frame < 200; ++frame) {
    put(wire, {frame * 613, frame * 613 >> 8U});
    for (int line = 0; line < 4; ++line) put(wire, {0x10, 0x63, 0x40, 0x06});  // 1,585 and 100.
  }
  pmd::FrameDecoder decoder;
  RingReader reader(decoder, 12);
  reader.read(wire);
  REQUIRE(reader.ticks.size() == 200);
  CHECK(reader.ticks[199] == 199 * 613 % 65536);
  CHECK(reader.values[9] == doctest::Approx(1585 * 0.007568 * 100 * 0.0488));
}

TEST_CASE("codec: a PowerSensor3's words give watts and stamps") {
  Wire wire;
  for (std::size_t frame = 0; frame < 200; ++frame) {
    put(wire, {0xF0 | frame * 50 % 1024 >> 6U, 0x40 | frame * 50 % 64});
    for (std::size_t sensor = 0; sensor < 8; ++sensor) put(wire, {0x80 | sensor << 4U | 2, sensor});
  }
  const std::array<powersensor3::Pair, 1> pairs{{{.index = 1, .current = {0.5, -60}, .voltage = {0.1, 0}}}};
  powersensor3::FrameDecoder decoder(pairs);
  RingReader reader(decoder, 3);
  reader.read(wire);
  REQUIRE(reader.ticks.size() == 200);
  CHECK(reader.ticks[199] == 199 * 50 % 1024);
  CHECK(reader.values[std::size_t{3} * 199] == doctest::Approx((130 * 0.5 - 60) * 13.1));
}

TEST_CASE("codec: a ring that overflows counts every byte and splices no frame") {
  ardupower::FrameDecoder decoder(2);
  RingReader reader(decoder, 2);
  sim::Random random(1);
  Wire wire;
  for (std::size_t frame = 0; frame < 30000; ++frame) put_telling_frame(wire, 37 * frame);
  for (const std::uint8_t byte : wire) {
    reader.ring.push(byte);
    if (random.below(300) == 0) reader.decode();
  }
  reader.decode(InputEnd::closed);
  CHECK(has_only_telling_frames(reader.counts));
  CHECK(reader.discarded > 1000);
  CHECK(reader.consumed == wire.size());
}

TEST_CASE("codec: a ring is filled by one thread while another decodes in real time" * doctest::test_suite("threads")) {
  ardupower::FrameDecoder decoder(2);
  RingReader reader(decoder, 2);
  Wire wire;
  for (std::size_t frame = 0; frame < 30000; ++frame) put_telling_frame(wire, 37 * frame);
  std::atomic<bool> is_done = false;
  std::thread interrupt([&] {
    for (const std::uint8_t byte : wire) reader.ring.push(byte);
    is_done = true;
  });
  while (!is_done) reader.decode();
  interrupt.join();
  reader.decode(InputEnd::closed);
  CHECK(has_only_telling_frames(reader.counts));
  CHECK(reader.consumed == wire.size());
}

TEST_CASE("codec: calibration in integers is within two microwatts of that in floating point") {
  sim::Random random(2);
  for (int round = 0; round < 2000; ++round) {
    const Calibration exact{random.between(1, 400), random.between(5, 500) * (round % 2 == 0 ? 1 : -1),
                            random.between(-50, 50)};
    const auto count = static_cast<std::uint16_t>(random.below(4096));
    CHECK(std::fabs(static_cast<double>(IntegerCalibration(exact).microwatts(count)) - 1e6 * exact.watts(count)) <= 2);
  }
}

TEST_CASE("codec: the joule counter bridges a short loss and leaves a hole empty") {
  JouleCounter counter(100'000);
  for (const std::int64_t millis : {100, 200, 600, 700, 5700, 5800}) counter.add(1000 * millis, 10'000'000);
  CHECK(counter.microjoules() == 9'000'000);
  CHECK(counter.measured_micros() == 600'000);
  CHECK(counter.estimated_micros() == 300'000);
  CHECK(counter.missing_micros() == 4'900'000);
}

TEST_CASE("codec: the joule counter loses nothing to rounding or to size") {
  JouleCounter small(7);
  JouleCounter large(1'000'000);
  for (std::int64_t reading = 1; reading <= 1'000'000; ++reading) {
    small.add(7 * reading, -3);
    large.add(1'000'000 * reading, 1'000'000'000'001);
  }
  CHECK(small.microjoules() == -21);
  CHECK(large.microjoules() == 1'000'000'000'001'000'000);
}

TEST_CASE("codec: frames that are seen late keep the meter's pace") {
  FrameTimer timer(1600);
  CHECK(timer.time_frame(0) == 0);
  CHECK(timer.time_frame(50'000) == 1701);
  CHECK(timer.time_frame(50'000, 2) == 4 * 1701);
  CHECK(timer.time_frame(3'000'000) == 3'000'000);
}

}  // namespace powermeter::test
