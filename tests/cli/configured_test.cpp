// list, config, doctor and import-pmlib, and which section a port gets.

#include <csignal>
#include <filesystem>

#include <fmt/core.h>

#include "tests/support/checks.hpp"
#include "tests/support/fake_system.hpp"
#include "tests/support/simulated_meter.hpp"

namespace powermeter::test {
namespace {

/// Two boards with different sensors, the left under 10 W and the right under 30 W.
struct TwoBoards {
  TwoBoards() {
    system.plug(left.port(), {"1-1", "LEFT"});
    system.plug(right.port(), {"1-2", "RIGHT"});
  }

  void configure(const std::string& text) const { system.root().write(FakeSystem::config_name, text); }

  [[nodiscard]] double watts(const Arguments& source) const {
    const Outcome outcome = system.run(Arguments{"stream", "--lines", "0", "--every", "0.2s", "--count", "1"} + source);
    const Table table = Table::parse(outcome.out.empty() ? outcome.err : outcome.out);
    REQUIRE_MESSAGE(table.header.starts_with("time,line0_W,mean_seconds"), outcome.err);
    return table.rows.at(0)[1];
  }

  SimulatedMeter left{"ardupower", {"--seed", "1", "--load", "constant:10"}};
  SimulatedMeter right{"ardupower", {"--seed", "2", "--load", "constant:30"}};
  FakeSystem system;
};

std::string section(std::string_view name, const std::string& port, std::string_view serial,
                    const SimulatedMeter& calibrated) {
  return fmt::format("[{}]\ndevice = ardupower\nport = {}\n{}calibration = {}\n", name, port,
                     serial.empty() ? "" : fmt::format("usb_serial = {}\n", serial), calibrated.calibration());
}

/// A process that does nothing, under the name of a service.
Arguments impostor(const TempDir& dir, const char* name) {
  std::filesystem::copy_file("/bin/sleep", dir / name);
  return {dir / name, "60"};
}

}  // namespace

TEST_SUITE_BEGIN("live");

TEST_CASE("configured: swapped port numbers leave each board its own calibration") {
  const TwoBoards boards;
  boards.configure(section("left", boards.right.port(), "LEFT", boards.left) +
                   section("right", boards.left.port(), "RIGHT", boards.right));
  CHECK(boards.watts({"--device", "ardupower", boards.left.port()}) == doctest::Approx(10).epsilon(0.003));
  CHECK(boards.watts({std::filesystem::canonical(boards.right.port())}) == doctest::Approx(30).epsilon(0.003));
  CHECK(boards.watts({"--meter", "LEFT"}) == doctest::Approx(10).epsilon(0.003));

  const Outcome forced = boards.system.run({"stream", "--meter", "left", boards.right.port()});
  CHECK(forced.status == 2);
  check_contains(forced.err, "is not the board of [left]");

  boards.configure(section("gone", boards.left.port(), "GONE", boards.right));
  const Outcome stranger = boards.system.run({"stream", "--device", "ardupower", boards.left.port(), "--count", "1"});
  check_contains(stranger.out, "line0_raw");
  check_contains(stranger.err, "is not the board of [gone]");
  check_contains(boards.system.run({"stream", "--meter", "gone"}).err, "no port has the USB serial number GONE");
}

TEST_CASE("configured: a section with no serial number is trusted only while no swap is possible") {
  const TwoBoards boards;
  boards.configure(section("left", boards.left.port(), "", boards.left));
  const Outcome refused = boards.system.run({"stream", boards.left.port()});
  CHECK(refused.status == 2);
  check_contains(refused.err, "put `usb_serial = LEFT` in [left]");
  boards.system.unplug("1-2");
  CHECK(boards.watts({boards.left.port()}) == doctest::Approx(10).epsilon(0.003));
}

TEST_CASE("configured: clones that look alike are told apart only by their sockets") {
  for (const char* serial : {"", "0001"}) {
    const TwoBoards boards;
    boards.system.plug(boards.left.port(), {"1-1", serial});
    boards.system.plug(boards.right.port(), {"1-2", serial});
    if (*serial == 0)
      for (const char* socket : {"1-1", "1-2"})
        std::filesystem::remove(boards.system.root() / fmt::format("sys/devices/usb1/{}/serial", socket));
    const auto link = [&](const std::string& name, const SimulatedMeter& meter) {
      std::string path = boards.system.root() / ("dev/serial/" + name);
      std::filesystem::create_directories(std::filesystem::path(path).parent_path());
      std::filesystem::create_symlink(meter.port(), path);
      return path;
    };
    const std::string by_path = link("by-path/one", boards.left);
    boards.configure(section("left", link("by-id/clone", boards.right), serial, boards.left));
    check_contains(boards.system.run({"stream", "--meter", "left"}).err, "another board may have that name now");
    CHECK(boards.system.run({"stream", boards.right.port()}).status == 2);

    boards.configure(section("left", by_path, serial, boards.left) +
                     section("right", link("by-path/two", boards.right), serial, boards.right));
    CHECK(boards.watts({boards.left.port()}) == doctest::Approx(10).epsilon(0.003));
    check_contains(boards.system.run({"stream", "--meter", "left", boards.right.port()}).err,
                   "is the board of [right]");
  }
}

TEST_CASE("configured: waiting for a numbered port is no way around the check") {
  const TwoBoards boards;
  boards.configure(section("left", "/dev/ttyACM987", "", boards.left) +
                   section("right", "/dev/ttyACM988", "RIGHT", boards.right));
  check_contains(boards.system.run({"config", "--meter", "left"}).err, "another board may have that name now");
}

TEST_CASE("config: it shows where each value comes from and flags beat the file") {
  const FakeSystem system;
  system.root().write(FakeSystem::config_name, "[rack]\ndevice = lmg450\nport = sim\nlines = 0-1\ncycle = 0.1\n");
  const std::string shown = system.run({"config", "--meter", "rack", "--lines", "3"}).out;
  for (const std::string& part :
       Arguments{"= 0.1     # " + system.config() + ", row 5", "= 3       # --lines", "= 57600   # default"})
    check_contains(shown, part);
  CHECK(Table::parse(system.run({"stream", "--meter", "rack", "--lines", "3", "--count", "1"}).out).header ==
        "time,line3_W");
  check_contains(system.run({"stream", "--meter", "rock"}).err, "there is no [rock]");

  const std::string other = system.root().write("other.conf", "[other]\n");
  check_contains(system.run({"config", "--config", other}).out, "[other]");
  check_contains(run(program({"config"}), {.environment = {"POWERMETER_CONFIG=" + other}}).out, "[other]");
  CHECK(system.run({"config", "--config", system.root() / "absent"}).status == 2);
}

TEST_CASE("list: it tells all that sysfs and the configuration know and opens nothing") {
  const TwoBoards boards;
  boards.system.plug("/dev/ttyFAKE0", {"1-3", "", "1a86:7523"});
  boards.system.root().write("sys/class/tty/ttyFAKE1/uevent", "DEVNAME=ttyFAKE1\n");
  boards.system.root().write("sys/class/tty/ttyFAKE1/device/id", "");
  const std::string stable = boards.system.root() / "dev/serial/by-id/usb-left";
  std::filesystem::create_directories(std::filesystem::path(stable).parent_path());
  std::filesystem::create_symlink(boards.left.port(), stable);
  boards.configure("[node7]\nusb_serial = LEFT\n");
  Child reader(boards.right.stream_to_log({"--strict"}));
  boards.right.wait_for_more_rows(10);

  const JsonObject ports = JsonObject::parse(boards.system.run({"list", "--json"}).out);
  CHECK(ports.text("0/usb_id") == "2341:0042");
  CHECK(ports.text("0/device") == "ardupower");
  CHECK(ports.text("0/meter") == "node7");
  CHECK(ports.text("0/stable_path") == stable);
  CHECK(ports.text("1/usb_serial") == "RIGHT");
  CHECK(ports.number("1/holder/pid") == reader.pid());
  CHECK(ports.text("2/device") == "null");
  CHECK(ports.text("3/port") == "/dev/ttyFAKE1");
  check_contains(boards.system.run({"list"}).out, "LEFT           ardupower     node7");
  CHECK(boards.system.run({"list", "--json", "-"}).out.starts_with("[\n"));
  CHECK(reader.stop(SIGTERM).status == 0);
}

TEST_CASE("doctor: it finds services and latency and holders and a faulty configuration") {
  const SimulatedMeter meter("lmg450");
  const FakeSystem system;
  system.plug(meter.port(), {"1-1", "FT1", "0403:6001", true});
  system.root().write(FakeSystem::config_name,
                      "[a]\ndevice = ardupower\nport = /dev/ttyFAKE0\ncalibration = absent.csv\n");
  const Child modem_manager(impostor(meter.dir(), "ModemManager"));
  const Child brltty(impostor(meter.dir(), "brltty"));
  const Child reader(meter.stream_to_log());
  meter.wait_for_more_rows(1);

  const Outcome outcome = system.run({"doctor"});
  CHECK(outcome.status == 1);
  for (const char* part : {"absent.csv: No such file", "[a]: its meter is not plugged in", "in use by powermeter",
                           "ModemManager is running", "brltty is running", "keeps bytes back for 16 ms",
                           "to fix: powermeter list --udev"}) {
    check_contains(outcome.out, part);
  }
}

TEST_CASE("doctor: a short read checks rate and framing and clipping and calibration") {
  const auto examine = [](const Arguments& simulator) {
    const SimulatedMeter meter("ardupower", simulator);
    return run(program(
        {"doctor", "--device", "ardupower", meter.port(), "--calibration", meter.calibration(), "--duration", "0.8s"}));
  };
  const Outcome healthy = examine({"--load", "constant:20"});
  CHECK_MESSAGE(healthy.status == 0, healthy.out);
  for (const char* part : {"102% of the nominal rate", "none damaged or lost", "line3 reads 20.0 W"})
    check_contains(healthy.out, part);
  CHECK(!contains(healthy.out, "to fix"));

  const Outcome sick = examine({"--load", "constant:-12", "--speed", "0.8", "--fault", "lose/0.2s"});
  CHECK(sick.status == 1);
  for (const char* part : {"82% of the nominal", "were lost", "line0 reads -12.0 W", "line15 was clipped"})
    check_contains(sick.out, part);
  check_contains(examine({"--baud", "9600", "--streaming"}).out, "to fix: check");
}

TEST_CASE("import-pmlib: sixteen lines give the watts of pmlib's formula") {
  const SimulatedMeter meter("ardupower", {"--noise", "40"});
  const FakeSystem system;
  system.plug(meter.port(), {"1-1", "8573A1"});
  std::string settings = fmt::format(
      "#b = ArduPowerDevice(name=\"Old\", url=\"/dev/ttyACM1\")\n"
      "a = ArduPowerDevice(name=\"../Board 1\", computer=n, url=\"file:/{}\", max_frequency=100)\n",
      meter.port());
  const auto volts = [](std::size_t line) { return line < 10 ? 12 : 3.3; };
  const auto slope = [](std::size_t line) { return 66.125 + 0.375 * static_cast<double>(line); };
  const auto offset = [](std::size_t line) { return 187.5 + 0.75 * static_cast<double>(line); };
  for (std::size_t line = 0; line < 16; ++line) {
    settings +=
        fmt::format("a.add_line(number={:2}, name=\"cpu{},12v\", voltage={}, description=\"\", slope={}, offset={})\n",
                    line, line / 2, volts(line), slope(line), offset(line));
  }
  const std::string path = meter.dir().write("settings.py", settings);
  const Outcome imported = system.run({"import-pmlib", path});
  REQUIRE_MESSAGE(imported.status == 0, imported.err);
  CHECK(slurp(system.config()) ==
        fmt::format("[Board-1]\ndevice = ardupower\nport = {}\nusb_serial = 8573A1\ncalibration = Board-1.csv\n",
                    meter.port()));
  check_contains(system.run({"import-pmlib", path}).err, "--force replaces it");
  // Again while another board is on that port, and again under another name.
  system.plug(meter.port(), {"1-1", "STRANGER"});
  CHECK(system.run({"import-pmlib", path, "--force"}).status == 0);
  system.plug(meter.port(), {"1-1", "8573A1"});
  const std::string renamed = meter.dir().write("other.py", settings.replace(settings.find("../Board"), 8, "Rack"));
  check_contains(system.run({"import-pmlib", renamed}).err, "is configured already, as [Board-1]");

  const std::string capture = meter.dir() / "capture";
  const std::string log =
      system.run({"stream", "--device", "ardupower", meter.port(), "--count", "100", "--capture", capture}).out;
  CHECK(log.starts_with(R"(time,"cpu0,12v_0_W","cpu0,12v_1_W","cpu1,12v_2_W")"));
  const auto rows_of = [](const std::string& text) {
    return Table::parse(std::string(16, ',') + text.substr(text.find('\n'))).rows;
  };
  const auto watts = rows_of(log);
  const auto counts = rows_of(run(program({"stream", capture, "--raw"})).out);
  REQUIRE(watts.size() == 100);
  for (std::size_t cell = 0; cell < 1600; ++cell) {
    const std::size_t line = cell % 16;
    REQUIRE(std::abs(watts[cell / 16][line + 1] -
                     (counts[cell / 16][line + 1] - offset(line)) / slope(line) * volts(line)) < 0.000501);
  }
}

TEST_SUITE_END();

}  // namespace powermeter::test
