// Every decoder: the same frames however the bytes are split, and every byte accounted for.

#include <algorithm>
#include <cstring>

#include "drivers/meters/devices.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tests/support/model_bench.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::fuzz {
namespace {

/// The frames' cells as bytes, then how many bytes were discarded.
std::string decode(Driver& driver, std::string_view input, std::size_t read_size) {
  driver.decoder().reset();
  std::vector<std::uint16_t> counts(driver.format().cells());
  std::vector<double> values(counts.size());
  Stamp stamp;
  std::string frames;
  std::size_t discarded = 0;
  std::string pending;
  for (bool is_last = false; !is_last;) {
    is_last = input.empty();
    pending += input.substr(0, read_size);
    input.remove_prefix(std::min(read_size, input.size()));
    for (Decoded step{.ignored = 1}; step.consumed() > 0; pending.erase(0, step.consumed())) {
      // A copy of the exact size, so that a read past its end is caught.
      const std::vector<std::uint8_t> bytes(pending.begin(), pending.end());
      step = driver.decoder().decode(bytes, is_last ? InputEnd::closed : InputEnd::more,
                                     {counts.data(), values.data(), 1, &stamp});
      ensure(step.consumed() <= pending.size() && step.frames <= 1);
      discarded += step.discarded;
      if (step.frames == 0) continue;
      frames.append(reinterpret_cast<const char*>(counts.data()), counts.size() * sizeof counts[0]);
      frames.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof values[0]);
    }
    ensure(pending.size() < (driver.format().counts_misfits ? 20000 : 1024));
  }
  ensure(pending.empty());
  return frames + std::to_string(discarded);
}

}  // namespace

void try_decoders(std::string_view input) {
  const Device& device = devices()[take_choice(input) % devices().size()];
  if (device.port.is_host) return;
  const std::size_t lines = 1 + take_choice(input) % static_cast<unsigned>(device.line_count);
  const std::size_t read_size = 1 + take_choice(input) % 32;
  Request request = test::setup_of(device.name, lines).request;
  if (request.options.contains("fields")) {
    constexpr std::array fields{"Power=mW", "Bus Voltage=V,Current=mA", "V,-,mA,-", "1,-,a:mW;2,-,b:mW"};
    request.options["fields"] = fields.at(lines % fields.size());
  }
  if (device.describes_itself()) {
    request.report = input.substr(0, device.report_size(as_bytes(input)));
    input.remove_prefix(request.report.size());
    if (request.report.empty()) request.report = test::report_of_model(device);
  }
  const std::unique_ptr<Driver> driver = device.make_driver(request);
  ensure(driver->inventory().summary.find_first_of("\n\r\x1B") == std::string::npos);
  ensure(decode(*driver, input, read_size) == decode(*driver, input, input.size() + 1));
  ensure(!driver->explain_mismatch(as_bytes(input)).empty());
}

}  // namespace powermeter::fuzz
