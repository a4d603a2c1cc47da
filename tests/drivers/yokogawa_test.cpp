#include <csignal>
#include <filesystem>

#include <fmt/core.h>

#include "drivers/make_setup.hpp"
#include "drivers/meters/yokogawa/update_grid.hpp"
#include "drivers/stream/facts.hpp"
#include "drivers/stream/polled_driver.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/fake_system.hpp"
#include "tests/support/model_bench.hpp"
#include "tests/support/simulated_meter.hpp"

namespace powermeter::test {
namespace {

/// What the driver makes of one reply, from a meter that has `latch` in its event register afterwards.
std::optional<std::vector<double>> read_yokogawa(const std::string& link_kind, const std::string& quantities,
                                                 const std::string& reply, const std::string& latch = "1") {
  const Setup setup = setup_from_options({.device = "wt330", .lines = "0", .quantities = quantities}, {},
                                         format_facts({{"link", link_kind}, {"model", "WT333E"}}));
  const std::unique_ptr<Driver> driver = setup.device->make_driver(setup.request);
  AnsweringPort port([&](Bytes bytes) {
    const std::string_view query = as_text(bytes);
    return query.ends_with("VAL?\n") ? reply + "\r\n" : query.ends_with("EESR?\n") ? latch + "\n" : "0,\"No error\"\n";
  });
  HastyLink link(port);
  driver->start(link);
  Reading reading{.values = std::vector<double>(setup.lines.size())};
  auto& polled = dynamic_cast<PolledDriver&>(*driver);
  return polled.poll(link, reading) || polled.poll(link, reading) ? std::optional(reading.values) : std::nullopt;
}

}  // namespace

TEST_CASE("yokogawa: a real reply decodes") {
  const std::vector<double> values =
      read_yokogawa("USB", "W,V,A,PF,Hz", "206.39E+00,1.0024E+00,190.48E+00,0.9207E+00,NAN").value();
  CHECK(std::vector(values.begin(), values.end() - 1) == std::vector{206.39, 1.0024, 190.48, 0.9207});
  CHECK(std::isnan(values.back()));
  CHECK(is_overrange(read_yokogawa("USB", "W", "INF").value().front()));
  CHECK(is_overrange(read_yokogawa("USB", "W", "9.9E+37").value().front()));
  CHECK(std::isnan(read_yokogawa("USB", "W", "9.91E+37").value().front()));
}

TEST_CASE("yokogawa: on RS-232 a changed digit or an update seen before gives no row") {
  CHECK(read_yokogawa("RS-232", "W", "190.48E+00,190.48E+00") == std::vector{190.48});
  CHECK(!read_yokogawa("RS-232", "W", "190.48E+00,990.48E+00"));
  CHECK(!read_yokogawa("RS-232", "W", "190.48E+00"));
  CHECK(!read_yokogawa("RS-232", "W", "190.48E+00,190.48E+00", "0"));
}

TEST_CASE("yokogawa: a reply that a delay has made ambiguous has no time") {
  using namespace std::chrono_literals;
  yokogawa::UpdateGrid grid(100ms);
  CHECK(grid.place(0ms, 30ms, 100ms) == 100ms);
  CHECK(grid.place(140ms, 170ms, 201ms) == 201ms);
  CHECK(!grid.place(240ms, 270ms, 560ms));
  // This one was latched before it was asked for.
  CHECK(grid.place(600ms, 630ms, 631ms).value() <= 610ms);
}

TEST_SUITE_BEGIN("live");

TEST_CASE("yokogawa: auto-range and averaging are warned of and the ranges recorded") {
  for (const char* const panel : {"auto-range", "averaging"}) {
    SimulatedMeter meter("wt310", {"--panel", panel});
    check_contains(run(meter.run({"-o", meter.log(), "--", "sleep", "0.5"})).err, panel);
    check_contains(meter.results().text("warnings/0"), panel);
    CHECK(meter.results().text("method/meters/0/settings/voltage_range") == "300 V");
    CHECK(load_events(meter.events(), "start").at(0).text("settings/current_range") ==
          (panel[1] == 'u' ? "auto" : "0.5 A"));
  }
}

TEST_CASE("yokogawa: no data and overrange are empty cells") {
  const SimulatedMeter meter("wt310", {"--load", "square:20,100,1s", "--range", "50", "--noise", "0"});
  const Outcome outcome = run(meter.stream({"--count", "20"}));
  const Table log = Table::parse(outcome.out);
  const auto empty = std::ranges::count_if(log.rows, [](const std::vector<double>& row) { return std::isnan(row[1]); });
  // An update that straddles a step may be beyond the range too.
  CHECK((empty >= 10 && empty <= 12));
  check_contains(outcome.err, fmt::format("{} readings clipped", empty));
}

TEST_CASE("yokogawa: the panel is given back however the program ends") {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    for (const char* const cycle : {"0.25", "2"}) {
      SimulatedMeter meter("wt330");
      Child child(meter.stream_to_log({"--cycle", cycle}));
      meter.wait_for_more_rows(2);
      sleep_seconds(0.15);
      CHECK(child.stop(signal).status == 0);
      CHECK(meter.final_state() == "stopped, local");
    }
  }
  SimulatedMeter full("wt310");
  CHECK(run(full.stream({"-o", "/dev/full"})).status == 1);
  CHECK(full.final_state() == "stopped, local");

  SimulatedMeter busy("wt310", {"--panel", "integrating"});
  check_contains(run(busy.stream()).err, "stop and reset its integration");
  CHECK(busy.final_state() == "stopped, local");
}

TEST_CASE("yokogawa: the cycle is the shortest that the link can carry") {
  const auto period_of = [](const std::string& baud) {
    const SimulatedMeter meter("wt330", {"--baud", baud});
    CHECK(run(meter.stream_to_log({"--baud", baud, "--count", "20", "--strict"})).status == 0);
    return load_events(meter.events(), "start").at(0).number("period_seconds");
  };
  CHECK(period_of("9600") == 0.25);
  CHECK(period_of("19200") == 0.1);
  const SimulatedMeter meter("wt330");
  check_contains(run(meter.stream({"--cycle", "0.1"})).err, "does not fit in a cycle of 0.1 s at 9600 baud");
  check_contains(run(meter.stream({"--cycle", "0.3"})).err, "is not 0.1, 0.25");
  check_contains(run(program({"stream", "--device", "wt310", meter.port()})).err, "says it is 'YOKOGAWA WT333E'");
}

TEST_CASE("yokogawa: a usbtmc device is read one query at a time and is listed") {
  SimulatedMeter meter("wt330", {"--baud", "57600", "--noise", "50"});
  const std::string port = meter.dir() / "usbtmc0";
  std::filesystem::create_symlink(meter.port(), port);
  const Outcome outcome =
      run(program({"stream", "--device", "wt330", port, "--count", "30", "--strict", "-o", meter.log()}));
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  check_contains(run(program({"stream", "--device", "lmg450", port})).err, "is a USB instrument");
  CHECK(load_events(meter.events(), "start").at(0).text("settings/link") == "USB");
  const Match match = Match::of(Table::load(meter.log()), meter.truth(), 0.03);
  CHECK(match.frame_of_row.size() == 30);
  CHECK(match.frames_skipped() == 0);

  const FakeSystem system;
  system.plug("/dev/usbtmc7", {.serial = "C3VD", .usb_id = "0b21:0025"});
  std::filesystem::rename(system.root() / "sys/class/tty", system.root() / "sys/class/usbmisc");
  CHECK(JsonObject::parse(system.run({"list", "--json", "-"}).out).text("0/device") == "wt310");
}

TEST_SUITE_END();

}  // namespace powermeter::test
