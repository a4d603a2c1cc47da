#include "tests/support/wire.hpp"

#include <algorithm>
#include <bit>

#include <fmt/core.h>

#include "drivers/calibration/lines.hpp"
#include "drivers/meters/devices.hpp"
#include "drivers/recording/description.hpp"
#include "firmware_sim/random.hpp"

namespace powermeter::test {

std::string ardupower_frame(std::span<const std::uint16_t> counts) {
  std::string frame;
  unsigned high_bits = 0;
  for (std::size_t line = 0; line < counts.size(); ++line) {
    frame += static_cast<char>((counts[line] & 0x7FU) | (line == 0 ? 0x80U : 0U));
    high_bits = high_bits << 3U | counts[line] >> 7U;
    if (line % 2 == 1 || line + 1 == counts.size()) frame += static_cast<char>(std::exchange(high_bits, 0));
  }
  return frame;
}

std::string lmg_frame(std::span<const float> watts, std::string_view terminator) {
  std::string frame = fmt::format("#5{:05}", 4 * watts.size());
  for (const float value : watts) append_little_endian(frame, std::bit_cast<std::uint32_t>(value), 4);
  return frame.append(terminator);
}

std::string ardupower_frames(std::size_t frames, std::size_t lines, std::uint64_t seed) {
  sim::Random random(seed);
  std::vector<std::uint16_t> counts(lines);
  for (std::uint16_t& count : counts) count = static_cast<std::uint16_t>(200 + random.below(800));
  std::string bytes;
  for (std::size_t frame = 0; frame < frames; ++frame) {
    for (std::uint16_t& count : counts) {
      count = static_cast<std::uint16_t>(std::clamp<std::size_t>(count + random.below(17) - 8, 190, 1010));
    }
    bytes += ardupower_frame(counts);
  }
  return bytes;
}

std::string damaged(const std::string& clean) {
  constexpr std::size_t stretch_bytes = 2400;
  sim::Random random(1);
  std::string bytes;
  for (std::size_t at = 0; at < clean.size(); at += stretch_bytes) {
    std::string stretch = clean.substr(at, stretch_bytes);
    const std::size_t place = random.below(stretch.size());
    bytes +=
        random.below(2) == 0 ? stretch.erase(place, 1) : stretch.insert(place, 1, static_cast<char>(random.byte()));
  }
  return bytes;
}

std::string with_noise(std::string wire, std::size_t place, sim::Random& random) {
  std::string noise(8 + random.below(193), '\0');
  std::generate(noise.begin(), noise.end(), [&] { return static_cast<char>(random.byte()); });
  return wire.insert(place, noise);
}

std::string ardupower_table(std::size_t lines) {
  std::string table = "line,voltage,slope,offset_counts\n";
  for (std::size_t line = 0; line < lines; ++line) {
    table += fmt::format("{},{},{},{}\n", line, line % 4 == 3 ? 5 : 12, 66 + 0.37 * static_cast<double>(line),
                         187 + line % 13);
  }
  return table;
}

Setup setup_of(std::string_view device, std::size_t lines) {
  Setup setup;
  setup.device = &find_device(device);
  if (setup.device->sends_counts()) setup.table = parse_calibration(ardupower_table(lines), "table", *setup.device);
  setup.lines = name_lines(setup.table, *setup.device);
  setup.lines.resize(lines);
  setup.request = {numbers_of(setup.lines), setup.device->port, {}};
  for (const DeviceOption& option : setup.device->options)
    setup.request.options.emplace(option.name, option.default_value);
  return setup;
}

Schema schema_of(std::string_view device, std::size_t lines) {
  return powermeter::schema_of(setup_of(device, lines), 0.05);
}

}  // namespace powermeter::test
