#include <csignal>
#include <filesystem>

#include <fmt/core.h>

#include "tests/support/checks.hpp"
#include "tests/support/fake_system.hpp"
#include "tests/support/simulated_meter.hpp"

namespace powermeter::test {
namespace {

namespace fs = std::filesystem;

void point(const std::string& link, const SimulatedMeter& meter) {
  fs::remove(link);
  fs::create_symlink(meter.port(), link);
}

void check_recovery(const char* device, const Arguments& simulator, const char* fault) {
  INFO(std::string(device), " after ", std::string(fault));
  SimulatedMeter meter(device, simulator);
  Child child(meter.stream_to_log());
  meter.wait_for_more_rows(5);
  meter.inject(fault);
  wait_until("the reconnection", [&] { return !load_events(meter.events(), "reconnect").empty(); });
  meter.wait_for_more_rows(5);
  const Outcome outcome = child.stop(SIGINT);
  CHECK(outcome.status == 0);
  CHECK(outcome.usage.ru_nvcsw < 5000);  // It did not spin.

  const std::vector<JsonObject> events = load_events(meter.events());
  REQUIRE(events.size() >= 4);
  CHECK(events[1].text("cause") == "disconnected");
  CHECK(events[2].number("time") - events[1].number("time") == doctest::Approx(events[2].number("seconds")));
  CHECK(events[2].number("frames_lost") > 0);
  CHECK(events.back().number("frames_lost") == events[2].number("frames_lost"));
  CHECK(Match::of(Table::load(meter.log()), meter.truth()).wrong_row_times.empty());
}

}  // namespace

TEST_CASE("reconnect: after unplugging in real time" * doctest::test_suite("threads")) {
  check_recovery("ardupower", {}, "unplug=0.7s");
  check_recovery("lmg450", {}, "unplug=0.3s");
}

TEST_SUITE_BEGIN("live");

TEST_CASE("reconnect: after a reboot") {
  check_recovery("ardupower", {}, "reboot");
  check_recovery("lmg450", {}, "reboot");
}

TEST_CASE("reconnect: a backlog from before the outage is not given new times") {
  check_recovery("ardupower", {}, "stall=2.8s");
}

TEST_CASE("reconnect: after a TCP link is closed or goes dead") {
  check_recovery("ardupower", {"--tcp", "127.0.0.1:0"}, "unplug=0.3s");
  check_recovery("lmg450", {"--tcp", "127.0.0.1:0"}, "hang");
}

TEST_CASE("reconnect: --no-reconnect fails and --duration ends an outage") {
  for (const auto& [options, status] : std::vector<std::pair<Arguments, int>>{
           {{"--no-reconnect"}, 1}, {{"--no-reconnect", "--strict"}, 3}, {{"--duration", "1.5s"}, 0}}) {
    const SimulatedMeter meter("ardupower", {"--fault", "unplug=1h@0.5s"});
    const Outcome outcome = run(meter.stream_to_log(options));
    CHECK(outcome.status == status);
    check_contains(outcome.err, "was unplugged");
    const JsonObject summary = load_events(meter.events(), "summary").at(0);
    CHECK(summary.number("frames") == Table::load(meter.log()).rows.size());
    CHECK(summary.number("frames") > 150);
    CHECK((status != 0 || summary.number("frames_lost") > 400));
  }
}

TEST_CASE("reconnect: --wait waits for the port") {
  const SimulatedMeter meter("lmg450");
  const std::string link = meter.dir() / "later";
  Child child(program({"stream", "--device", "lmg450", link, "--wait", "--count", "2"}));
  wait_until("the notice", [&] { return contains(child.err(), "waiting for " + link); });
  point(link, meter);
  CHECK(Table::parse(child.wait().out).rows.size() == 2);
}

TEST_CASE("reconnect: the board is followed by its serial number and no other is taken for it") {
  SimulatedMeter before("ardupower", {"--load", "constant:10"});
  SimulatedMeter other("ardupower", {"--load", "constant:50"});
  SimulatedMeter after("ardupower", {"--load", "constant:20"});
  const FakeSystem system;
  system.plug(before.port(), {.socket = "1-1", .serial = "AAA"});
  const std::string name = before.dir() / "ttyACM0";
  point(name, before);
  Child child(program({"stream", "--device", "ardupower", name, "--lines", "0", "--calibration", before.calibration(),
                       "-o", before.log()}),
              system.in_use());
  before.wait_for_more_rows(100);

  system.unplug("1-1");
  system.plug(other.port(), {.socket = "1-2", .serial = "BBB"});
  point(name, other);
  before.inject("unplug=1h");
  wait_until("the refusal", [&] { return contains(child.err(), "is now another board"); });
  system.plug(after.port(), {.socket = "1-3", .serial = "AAA"});
  wait_until("the reconnection", [&] { return contains(child.err(), "reconnected"); });
  before.wait_for_more_rows(100);
  CHECK(child.stop(SIGTERM).status == 0);

  CHECK(other.truth().rows.empty());
  CHECK(Table::load(before.log()).rows.back()[1] == doctest::Approx(20).epsilon(0.05));
}

TEST_CASE("reconnect: an LMG with another serial number is not taken for the first") {
  const SimulatedMeter first("lmg450");
  const SimulatedMeter second("lmg450", {"--identity", "ZES,LMG450,777,1"});
  const std::string name = first.dir() / "port";
  point(name, first);
  Child child(program({"stream", "--device", "lmg450", name, "-o", first.log()}));
  first.wait_for_more_rows(3);
  point(name, second);
  first.inject("unplug=1h");
  wait_until("the refusal", [&] { return contains(child.err(), "is now another meter (LMG450 777)"); });
  CHECK(child.stop(SIGTERM).status == 0);
  CHECK(load_events(first.events(), "reconnect").empty());
}

TEST_CASE("one reader: a second is refused by name and the first loses nothing") {
  const SimulatedMeter meter("ardupower");
  Child first(meter.stream_to_log({"--strict"}));
  meter.wait_for_more_rows(100);
  const std::string holder = fmt::format("powermeter (process {})", first.pid());
  const Outcome second = run(meter.stream({"--baud", "9600", "--wait"}));
  CHECK(second.status == 1);
  check_contains(second.err, "in use by " + holder);
  check_contains(run(program({"stream", "--device", "ardupower", "sim", "-o", meter.log(), "--force"})).err,
                 "being written by " + holder);
  meter.wait_for_more_rows(100);
  CHECK(first.stop(SIGTERM).status == 0);
  CHECK(load_events(meter.events(), "summary").at(0).number("frames") == Table::load(meter.log()).rows.size());
}

TEST_SUITE_END();

}  // namespace powermeter::test
