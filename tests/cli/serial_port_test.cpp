// The libserialport branch, and more that needs a preloaded stand-in. See tests/support/shim.cpp.

#include <sys/file.h>
#include <termios.h>

#include <csignal>
#include <filesystem>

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
    wait_until("flow control", [&] { return ((mode_of(terminal.master.get()).c_cflag & CRTSCTS) != 0) == is_lmg; });
    const termios mode = mode_of(terminal.master.get());
    CHECK((mode.c_iflag & (INPCK | IGNPAR)) == (INPCK | IGNPAR));
    CHECK((mode.c_iflag & (IXON | IXOFF | ICRNL | ISTRIP)) == 0);
    CHECK((mode.c_lflag & (ICANON | ECHO | ISIG)) == 0);
    CHECK((mode.c_oflag & OPOST) == 0);
    CHECK(mode.c_cc[VMIN] == 1);
    CHECK(::cfgetospeed(&mode) == (is_lmg ? B57600 : B115200));
    CHECK(child.stop(SIGTERM).status == 0);
  }
}

TEST_CASE("serial port: a low CTS is named and holds up neither BREAK nor the exit") {
  const TempDir dir;
  dir.write("serial", "");
  dir.write("no-cts", "");
  const PseudoTerminal terminal = PseudoTerminal::create(57600);
  const Outcome outcome =
      Child(program({"stream", "--device", "lmg450", terminal.path}), with_shim(dir)).wait(std::chrono::seconds(30));
  CHECK(outcome.status == 1);
  check_contains(outcome.err, "CTS is low");
  CHECK((mode_of(terminal.master.get()).c_cflag & CRTSCTS) == 0);
}

TEST_CASE("serial port: echo is turned off before anything else is done") {
  const PseudoTerminal terminal = PseudoTerminal::create(115200);
  termios mode = mode_of(terminal.master.get());
  mode.c_lflag |= ECHO;
  REQUIRE(::tcsetattr(terminal.master.get(), TCSANOW, &mode) == 0);
  // The lock ends the opening at its second step.
  const UniqueFd holder = open_input(terminal.path);
  REQUIRE(::flock(holder.get(), LOCK_EX) == 0);
  check_contains(run(program({"stream", "--device", "powersensor3", terminal.path})).err, "is in use");
  CHECK((mode_of(terminal.master.get()).c_lflag & ECHO) == 0);
}

TEST_CASE("serial port: the kernel's new errors are reported") {
  const SimulatedMeter meter("lmg450");
  meter.dir().write("serial", "");
  meter.dir().write("errors", "5");
  Child child(meter.stream_to_log({"--strict"}), with_shim(meter.dir()));
  meter.wait_for_more_rows(1);
  std::filesystem::rename(meter.dir().write("more-errors", "8"), meter.dir() / "errors");
  wait_until("the event", [&] { return !load_events(meter.events(), "line_errors").empty(); });
  const Outcome outcome = child.stop(SIGTERM);
  CHECK(outcome.status == 3);
  check_contains(outcome.err, "the kernel counted 3 framing errors and 0 overruns");
  CHECK(load_events(meter.events(), "summary").at(0).number("line_errors") == 3);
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
