#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "drivers/transport/pseudo_terminal.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/simulated_meter.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::test {
namespace {

void check_fails(const Arguments& command, int status, std::string_view message) {
  const Outcome outcome = run(command);
  check_contains(outcome.err, message);
  CHECK_MESSAGE(outcome.status == status, outcome.err);
  CHECK(outcome.out.empty());
  CHECK_MESSAGE(std::count(outcome.err.begin(), outcome.err.end(), '\n') == 1, outcome.err);
}

}  // namespace

TEST_CASE("bad input: usage gives one line and status 2") {
  const TempDir dir;
  const std::string table = dir.write("table.csv", ardupower_table(2));
  const std::string old = dir.write("old.csv", "precious");
  const Arguments board = program({"stream", "--device", "ardupower", dir / "port"});
  for (const auto& [options, message] : std::vector<std::pair<Arguments, std::string>>{
           {{"--lines", "16"}, "there is no line 16"},
           {{"--lines", ""}, "expected a value"},
           {{"--lines", "5", "--calibration", table}, "has no row for line 5"},
           {{"--calibration", dir / "absent.csv"}, "absent.csv: No such file"},
           {{"--calibration", old}, "old.csv has no header row"},
           {{"--calibration", "/dev/zero"}, "larger than the limit"},
           {{"--sum"}, "--sum needs watts"},
           {{"--cycle", "1"}, "the Ardupower has no option --cycle"},
           {{"--baud", "12345"}, "not a standard baud rate"},
           {{"--duration", "soon"}, "--duration 'soon': expected a time"},
           {{"--duration", "0"}, "must be above 0"},
           {{"--count", "-1"}, "expected a whole number"},
           {{"--rate", "100"}, "a live meter's rate is measured"},
           {{"--every", "0s"}, "at least 1ms"},
           {{"--every", "1ms"}, "shorter than the 0.00208333 s between frames"},
           {{"-o", dir / "new.csv.xz"}, ".zst and .gz are the choices"},
           {{"-o", old, "--rotate", "1h", "--force"}, "exists without --rotate"},
           {{"--rotate", "1h"}, "need -o"},
           {{"--rotate", "100", "-o", dir / "new.csv"}, "a time such as 1h, or a size"},
           {{"--frobnicate"}, "powermeter stream --help"},
           {{"-o", old}, "old.csv exists"},
           {{"--capture", old}, "old.csv exists"},
           {{"--events", old}, "is not an events file"},
           {{"-o", old, "--force", "--append"}, "either --force or --append"},
           {{"-o", table, "--force", "--calibration", table}, "are the same file"},
           {{"-o", dir / "x", "--events", dir / "./x"}, "are the same file"},
           {{"-o", dir / "absent/new.csv"}, "cannot write"},
       }) {
    check_fails(board + options, 2, message);
  }
  check_fails(program({"stream", "sim"}), 2, "ardupower, ardupower2, ");
  check_fails(program({"stream", "--device", "lmg450", "sim", "--raw"}), 2, "gives watts");
  check_fails(program({"stream", "--device", "lmg450", "sim", "--cycle", "0.01"}), 2, "from 0.05 to 60 s");
  check_fails(program({"stream", "--device", "lmg450", "sim", "--baud", "2400"}), 2, "use --cycle 0.11");
  check_fails(program({"stream", "--device", "lmg450", "tcp://127.0.0.1"}), 2, "is not a TCP address");
  check_fails(program({"sim", "--device", "ardupower", "--link", old}), 2, "is not a simulator's link");
  check_fails(program({"sim", "--device", "ardupower", "--fault", "melt"}), 2, "expected lose");
  CHECK(slurp(old) == "precious");
}

TEST_CASE("bad input: a file of the wrong bytes gives no row") {
  const TempDir dir;
  const auto stream = [&](const char* device, const char* lines, const std::string& bytes) {
    return program({"stream", "--device", device, dir.write("wire", bytes), "--lines", lines, "--rate", "1"});
  };
  check_fails(stream("ardupower", "0-15", ardupower_frames(300, 5)), 2, "its frames have 5 lines, not 16");
  check_fails(stream("ardupower", "0", slurp(POWERMETER_EXAMPLES "/example")), 2, "not Ardupower frames");
  check_fails(stream("lmg450", "0", ardupower_frames(300, 5)), 2, "not packed replies");
  check_fails(stream("lmg450", "0", ""), 2, "is empty");
}

TEST_CASE("bad input: a port that is missing leaves the old log alone") {
  const TempDir dir;
  const std::string old = dir.write("old.csv", "precious");
  check_fails(program({"stream", "--device", "ardupower", dir / "ttyUSB9", "-o", old, "--force"}), 1,
              "is the meter plugged in?");
  CHECK(slurp(old) == "precious");
  CHECK(!std::filesystem::exists(old + ".events.jsonl"));
}

TEST_CASE("bad input: no permission names the group or the udev rule" * doctest::test_suite("plain")) {
  const PseudoTerminal terminal = PseudoTerminal::create(9600);
  REQUIRE(::chmod(terminal.path.c_str(), 0) == 0);
  // Root may open anything, so it gives up that power.
  const bool is_root = ::geteuid() == 0;
  const Arguments stream =
      (is_root ? Arguments{"setpriv", "--bounding-set=-dac_override,-dac_read_search"} : Arguments{}) +
      program({"stream", "--device", "lmg450", terminal.path});
  check_fails(stream, 1, "udev rule");
  if (!is_root) return;
  constexpr gid_t dialout = 20;
  REQUIRE(::chown(terminal.path.c_str(), 1, dialout) == 0);
  REQUIRE(::chmod(terminal.path.c_str(), 0660) == 0);
  check_fails(stream, 1, "usermod -aG dialout");
}

TEST_CASE("bad input: a silent port" * doctest::test_suite("live")) {
  for (const char* device : {"ardupower", "lmg450"}) {
    const PseudoTerminal terminal = PseudoTerminal::create(9600);
    check_fails(program({"stream", "--device", device, terminal.path}), 1, "the port is silent");
  }
}

TEST_CASE("bad input: the wrong meter or baud rate" * doctest::test_suite("live")) {
  const SimulatedMeter board("ardupower");
  check_fails(program({"stream", "--device", "lmg450", board.port()}), 1, "no LMG450 answers");
  check_fails(board.stream({"--baud", "9600", "--lines", "0"}), 1, "--baud");
  const SimulatedMeter lmg("lmg450", {"--streaming", "--baud", "38400"});
  check_fails(program({"stream", "--device", "ardupower", lmg.port()}), 1, "no Ardupower answers");
  check_fails(lmg.stream(), 1, "--baud");
  CHECK(run(lmg.stream({"--baud", "38400", "--count", "1"})).status == 0);
}

TEST_CASE("bad input: another model of LMG gets its panel back" * doctest::test_suite("live")) {
  SimulatedMeter meter("lmg450", {"--identity", "ZES,LMG95,1,1"});
  check_fails(meter.stream(), 1, "says it is 'LMG95'");
  CHECK(meter.final_state() == "stopped, ASCII, local");
}

TEST_CASE("bad input: a mistyped address is explained by every command") {
  for (const char* const command : {"stream", "serve"}) {
    check_fails(program({command, "--device", "lmg450", "https://127.0.0.1:1/m"}), 2, "https is not spoken");
    check_fails(program({command, "--device", "lmg450", "udp://127.0.0.1:1"}), 2, "an address");
    check_fails(program({command, "--device", "lmg450", "127.0.0.1:1"}), 2, "write tcp://127.0.0.1:1");
  }
}

}  // namespace powermeter::test
