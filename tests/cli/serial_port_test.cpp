// The libserialport branch, and more that needs a preloaded stand-in. See tests/support/shim.cpp.

#include <termios.h>

#include <csignal>

#include <fmt/core.h>

#include "drivers/transport/pseudo_terminal.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/simulated_meter.hpp"

namespace powermeter::test {
namespace {

ChildOptions with_shim(const TempDir& dir) {
  return {.environment = {"LD_PRELOAD=" POWERMETER_SHIM, "SHIM_DIR=" + dir.path()}};
}

termios mode_of(int fd) {
  termios mode{};
  REQUIRE(::tcgetattr(fd, &mode) == 0);
  return mode;
}

}  // namespace

TEST_SUITE_BEGIN("plain");

TEST_CASE("serial port: it is made fully raw with the meter's flow control") {
  for (const bool is_lmg : {true, false}) {
    const TempDir dir;
    dir.write("serial", "");
    const PseudoTerminal terminal = PseudoTerminal::create(9600);
    termios cooked = mode_of(terminal.master.get());
    cooked.c_iflag = IXON | IXOFF | ICRNL | ISTRIP;
    cooked.c_lflag = ICANON | ECHO | ISIG;
    cooked.c_oflag = OPOST;
    cooked.c_cflag |= is_lmg ? 0 : CRTSCTS;
    REQUIRE(::tcsetattr(terminal.master.get(), TCSANOW, &cooked) == 0);

    Child child(program({"stream", "--device", is_lmg ? "lmg450" : "ardupower", terminal.path}), with_shim(dir));
    // Only the libserialport branch has control lines.
    wait_until("a control line",
               [&] { return contains(slurp(dir / "calls"), is_lmg ? "BREAK on\nBREAK off\n" : "DTR down\nDTR up\n"); });
    const termios mode = mode_of(terminal.master.get());
    CHECK(((mode.c_cflag & CRTSCTS) != 0) == is_lmg);
    CHECK((mode.c_iflag & (IXON | IXOFF | ICRNL | ISTRIP)) == 0);
    CHECK((mode.c_lflag & (ICANON | ECHO | ISIG)) == 0);
    CHECK((mode.c_oflag & OPOST) == 0);
    CHECK(mode.c_cc[VMIN] == 1);
    CHECK(::cfgetospeed(&mode) == (is_lmg ? B57600 : B115200));
    CHECK(child.stop(SIGTERM).status == 0);
  }
}

TEST_CASE("serial port: a booting board is left in peace and a second reader is refused") {
  SimulatedMeter meter("ardupower", {"--boot-delay", "0.84s"});
  meter.dir().write("serial", "");
  Child first(meter.stream_to_log({"--strict"}), with_shim(meter.dir()));
  meter.wait_for_more_rows(100);
  CHECK(!contains(slurp(meter.dir() / "calls"), "DTR down"));

  const Outcome second = run(meter.stream({"--baud", "9600"}), with_shim(meter.dir()));
  CHECK(second.status == 1);
  check_contains(second.err, fmt::format("in use by powermeter (process {})", first.pid()));
  meter.wait_for_more_rows(200);
  CHECK(first.stop(SIGINT).status == 0);
  CHECK(Match::of(Table::load(meter.log()), meter.truth()).wrong_row_times.empty());
}

TEST_CASE("wall clock: a step is an event and the rows go on and are synced") {
  const SimulatedMeter meter("ardupower");
  Child child(meter.stream_to_log({"--strict"}), with_shim(meter.dir()));
  meter.wait_for_more_rows(100);
  meter.dir().write("step", "");
  wait_until("a sync", [&] { return contains(slurp(meter.dir() / "calls"), "sync"); });
  CHECK(child.stop(SIGTERM).status == 0);

  const std::vector<JsonObject> steps = load_events(meter.events(), "clock_step");
  REQUIRE(steps.size() == 1);
  CHECK(steps[0].number("seconds") == doctest::Approx(3600));
  const Table log = Table::load(meter.log());
  CHECK(log.rows.back()[0] - log.rows.front()[0] < 60);
}

TEST_SUITE_END();

}  // namespace powermeter::test
