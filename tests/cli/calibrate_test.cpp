#include <fcntl.h>

#include <filesystem>

#include "drivers/calibration/lines.hpp"
#include "drivers/meters/devices.hpp"
#include "drivers/transport/pseudo_terminal.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/fake_system.hpp"
#include "tests/support/simulated_meter.hpp"

namespace powermeter::test {
namespace {

/// A board whose sensors nobody has told the program about.
struct UnknownBoard {
  UnknownBoard() { system.plug(meter.port(), {"1-1", "8573A1"}); }

  void load(const std::string& spec) const {
    meter.inject("load " + spec);
    sleep_seconds(0.05);
  }

  [[nodiscard]] Arguments command(const Arguments& options) const {
    return Arguments{"calibrate", "--device", "ardupower", meter.port(), "--duration", "0.5s"} + options;
  }
  [[nodiscard]] Outcome calibrate(const Arguments& options) const { return system.run(command(options)); }
  [[nodiscard]] std::string table() const { return system.root() / "home/.config/powermeter/ardupower.csv"; }

  /// Through the bare command, at a load that it was not calibrated with.
  void check_true_watts(const std::string& header) const {
    load("constant:31");
    const Table means = Table::parse(
        system.run({"stream", "--device", "ardupower", meter.port(), "--every", "0.5s", "--count", "1"}).out);
    REQUIRE(means.header.starts_with(header + ",mean_seconds,"));
    const auto lines = static_cast<std::size_t>(std::count(header.begin(), header.end(), ','));
    for (std::size_t column = 1; column <= lines; ++column) CHECK(std::abs(means.rows.at(0)[column] / 31 - 1) < 0.005);
  }

  SimulatedMeter meter{"ardupower", {"--seed", "77", "--noise", "1.5", "--load", "constant:0"}};
  FakeSystem system;
};

}  // namespace

TEST_SUITE_BEGIN("live");

TEST_CASE("calibrate: steps by flags end in true watts from the bare command") {
  const UnknownBoard board;
  check_contains(board.calibrate({"--zero"}).out, "it still needs a known load");
  CHECK(!std::filesystem::exists(board.table()));
  board.load("constant:48");
  CHECK(board.calibrate({"--lines", "0-1", "--voltage", "12", "--amperes", "4"}).status == 0);
  CHECK(board.calibrate({"--lines", "12", "--voltage", "5", "--watts", "48", "--name", "=disk, 1"}).status == 0);
  board.load("constant:24");
  const Outcome third = board.calibrate({"--lines", "0", "--watts", "24"});
  for (const char* part : {"residual, W", "2.000     24.000", "uncertainty: 0."}) check_contains(third.out, part);

  const std::string before = slurp(board.table());
  check_contains(before, "12,\"'=disk, 1\",5,");
  CHECK(board.calibrate({"--lines", "=disk, 1", "--name", "disk"}).status == 0);
  CHECK(slurp(board.table() + ".previous") == before);
  check_contains(slurp(board.system.config()), "usb_serial = 8573A1");
  board.check_true_watts("time,line0_W,line1_W,disk_W");
}

TEST_CASE("calibrate: a point that means nothing changes nothing and one line can be redone") {
  const UnknownBoard board;
  const Arguments line{"--lines", "0", "--voltage", "12"};
  REQUIRE(board.calibrate({"--zero", "--lines", "0-1"}).status == 0);
  check_contains(board.calibrate(line + Arguments{"--amperes", "2"}).err, "is the load on this line");
  board.load("constant:48");
  REQUIRE(board.calibrate({"--lines", "1", "--voltage", "12", "--amperes", "4"}).status == 0);
  check_contains(board.calibrate(line + Arguments{"--amperes", "48"}).err, "were the loads in the right unit?");
  check_contains(board.calibrate({"--lines", "1", "--zero"}).err, "is the load off?");
  REQUIRE(board.calibrate(line + Arguments{"--amperes", "48", "--force"}).status == 0);

  const std::string saved = slurp(board.table()) + slurp(board.table() + ".points");
  for (const auto& [load, message] :
       std::vector<std::pair<std::string, std::string>>{{"constant:24", "off a straight line"},
                                                        {"constant:500", "clipped"},
                                                        {"square:20,40,0.4s", "must be steady"}}) {
    board.load(load);
    const Outcome refused = board.calibrate(line + Arguments{"--amperes", "2"});
    CHECK(refused.status == 1);
    check_contains(refused.err, message);
  }
  CHECK(slurp(board.table()) + slurp(board.table() + ".points") == saved);

  board.load("constant:48");
  check_contains(board.calibrate(line + Arguments{"--amperes", "4", "--redo"}).out, "keeps its old calibration");
  board.load("constant:0");
  REQUIRE(board.calibrate(line + Arguments{"--zero"}).status == 0);
  board.check_true_watts("time,line0_W,line1_W");
}

TEST_CASE("calibrate: a new zero keeps the slope and an edited table is not undone") {
  const UnknownBoard board;
  const auto sensor = [&] { return *load_calibration(board.table(), find_device("ardupower")).at(0).calibration; };
  REQUIRE(board.calibrate({"--lines", "0", "--zero"}).status == 0);
  board.load("constant:48");
  REQUIRE(board.calibrate({"--lines", "0", "--voltage", "12", "--watts", "48"}).status == 0);
  const Calibration first = sensor();
  board.load("constant:1.2");
  REQUIRE(board.calibrate({"--zero"}).status == 0);
  CHECK(sensor().counts_per_ampere == first.counts_per_ampere);
  CHECK(std::abs(sensor().offset_amperes - first.offset_amperes - 0.1) < 0.002);

  const std::string edited = "# from the data sheet\nline,voltage,slope,offset_counts\n0,12,70,190\n";
  replace_file(board.table(), edited, false);
  for (const char* name : {"cpu", "gpu"}) REQUIRE(board.calibrate({"--lines", "0", "--name", name}).status == 0);
  CHECK(slurp(board.table()) == "line,name,voltage,slope,offset_counts\n0,gpu,12,70,190\n");
  CHECK(slurp(board.table() + ".original") == edited);
}

TEST_CASE("calibrate: another board's points and tables are not built on") {
  const UnknownBoard board;
  const SimulatedMeter other("ardupower");
  board.system.plug(other.port(), {"1-2", "OTHER"});
  REQUIRE(board.calibrate({"--lines", "0", "--zero"}).status == 0);
  const Arguments zero_other{"calibrate", "--device", "ardupower", other.port(), "--zero"};
  check_contains(board.system.run(zero_other + Arguments{"--meter", "ardupower"}).err,
                 "is not the board of [ardupower]");
  board.system.root().write("home/.config/powermeter/old.csv", slurp(other.calibration()));
  check_contains(board.system.run(zero_other + Arguments{"--meter", "old"}).err, "is left from some board");
  board.system.root().write(FakeSystem::config_name, "[old]\nusb_serial = 8573A1\ncalibration = old.csv\n");
  check_contains(
      board.system.run(zero_other + Arguments{"--calibration", board.system.root() / "home/.config/powermeter/old.csv"})
          .err,
      "is the table of [old]");
}

TEST_CASE("calibrate: at a terminal it asks its way to true watts") {
  const UnknownBoard board;
  const PseudoTerminal terminal = PseudoTerminal::create(9600);
  const UniqueFd keyboard(::open(terminal.path.c_str(), O_RDONLY | O_NOCTTY | O_CLOEXEC));
  ChildOptions options = board.system.in_use();
  options.in = keyboard.get();
  Child child(program(board.command({})), options);
  std::size_t seen = 0;
  const auto answer = [&](std::string_view question, const std::string& load, const std::string& typed) {
    wait_until(question, [&] { return child.err().find(question, seen) != std::string::npos; });
    seen = child.err().find(question, seen) + question.size();
    if (!load.empty()) board.load(load);
    REQUIRE(write_all(terminal.master.get(), typed + "\n"));
  };
  answer("Which lines? [0-15]", "", "99");
  answer("there is no line 99", "", "2,3,15");
  answer("Take all load off lines 2-3,15", "", "");
  answer("Line 2: its name? [line2]", "", "gpu");
  answer("voltage", "", "");
  answer("known load on line 2", "", "4");
  answer("type a number and A or W", "", "4A");
  answer("is the load on this line", "constant:48", "4 A");
  answer("known load on line 2", "", "");
  answer("Line 3", "", "");
  answer("voltage", "", "12 V");
  answer("known load on line 3", "", "");
  answer("Line 15", "", "");
  answer("voltage", "", "3,3");
  answer("known load on line 15", "constant:33", "33W");
  answer("known load on line 15", "", "");
  const Outcome outcome = child.wait();
  CHECK(outcome.status == 0);
  check_contains(outcome.err, "line 3 had no load, so it is left out");
  board.check_true_watts("time,gpu_W,line15_W");
}

TEST_SUITE_END();

TEST_CASE("calibrate: what it cannot do is refused before the port is touched") {
  const FakeSystem system;
  const Arguments board{"calibrate", "--device", "ardupower", system.root() / "port"};
  for (const auto& [options, message] : std::vector<std::pair<Arguments, std::string>>{
           {{}, "no terminal"},
           {{"--amperes", "2", "--voltage", "12"}, "--lines"},
           {{"--amperes", "2", "--lines", "0"}, "--voltage"},
           {{"--zero", "--watts", "2"}, "one of"},
           {{"--name", "cpu", "--lines", "0"}, "has not been measured"},
           {{"--zero", "--meter", "../x"}, "a new name has"},
       }) {
    const Outcome outcome = system.run(board + options);
    CHECK(outcome.status == 2);
    check_contains(outcome.err, message);
  }
  check_contains(system.run({"calibrate", "--device", "lmg450", "sim", "--zero"}).err, "nothing to calibrate");
}

}  // namespace powermeter::test
