// A meter's side of the start: what a driver makes of any replies, and a simulator of any commands.

#include "drivers/meters/devices.hpp"
#include "drivers/stream/polled_driver.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tests/support/model_bench.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::fuzz {

void try_replies(std::string_view input) {
  const Device& device = devices()[take_choice(input) % devices().size()];
  if (device.port.is_host) return;
  const std::unique_ptr<sim::Model> model = test::model_of(device.name);
  for (const std::uint8_t byte : as_bytes(input)) model->receive(byte, 0);
  model->run_until(0.01);

  // Each write is answered by the next piece of the input.
  std::string_view script = input.substr(0, 4096);
  test::AnsweringPort port([&](Bytes /*written*/) -> std::optional<std::string> {
    if (script.empty()) return std::nullopt;
    const std::string_view reply = script.substr(0, script.find("||"));
    script.remove_prefix(std::min(reply.size() + 2, script.size()));
    return std::string(reply);
  });
  test::HastyLink link(port);
  std::string said;
  try {
    Request request = test::setup_of(device.name, 1).request;
    for (const auto& [option, value] : test::options_for(device)) request.options[option] = value;
    request.report = device.make_driver(request)->inquire(link);
    ensure(!device.describes_itself() || device.report_size(as_bytes(request.report)) == request.report.size());
    const std::unique_ptr<Driver> driver = device.make_driver(request);
    said = driver->identify(link);
    driver->start(link);
    auto* const polled = dynamic_cast<PolledDriver*>(driver.get());
    for (int polls = 0; polled != nullptr && polls < 20; ++polls) {
      Reading reading{.values = std::vector<double>(driver->format().cells())};
      polled->poll(link, reading);
      said += reading.trouble;
    }
  } catch (const Error& error) {
    said = error.what();
  }
  // A meter's words reach the user's terminal.
  ensure(said.find_first_of("\n\r\x1B") == std::string::npos);
}

}  // namespace powermeter::fuzz
