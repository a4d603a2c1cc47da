#include <csignal>

#include "drivers/calibration/lines.hpp"
#include "drivers/meters/devices.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/simulated_meter.hpp"

namespace powermeter::test {

TEST_CASE("firmware: its joules in QEMU are the simulator's with bytes lost in real time" *
          doctest::test_suite("plain")) {
  for (const std::string device : {"ardupower", "lmg450"}) {
    CAPTURE(device);
    // No watts before and after, so that it does not matter just when the counting begins and ends.
    SimulatedMeter meter(device, {"--tcp", "127.0.0.1:0", "--load", "constant:0", "--fault", "lose=5/1s"});
    const std::string source = POWERMETER_SOURCE_DIR "/drivers/codec/firmware";
    const std::string build = meter.dir() / "build";
    Arguments table;
    if (device == "ardupower") {
      // In the form that `calibrate` writes, which is not the simulator's.
      const Device& board = find_device(device);
      table = {"-DCALIBRATION=" +
               meter.dir().write("table.csv", format_calibration(load_calibration(meter.calibration(), board), board))};
    }
    for (const Arguments& step :
         {Arguments{"cmake", "-S", source, "-B", build, "--toolchain", source + "/cortex-m0.cmake"} + table,
          Arguments{"cmake", "--build", build, "--target", device + ".elf"}}) {
      const Outcome outcome = run(step);
      REQUIRE_MESSAGE(outcome.status == 0, outcome.out, outcome.err);
    }
    Child board({"qemu-system-arm", "-M", "mps2-an385", "-display", "none", "-monitor", "none", "-kernel",
                 (std::filesystem::path(build) / device).string() + ".elf", "-serial", "tcp:" + meter.port().substr(6),
                 "-serial", "stdio"});
    const auto wait_for_lines = [&](std::ptrdiff_t more) {
      const std::ptrdiff_t lines = std::ranges::count(board.out(), '\n') + more;
      wait_until("the firmware's lines", [&] { return std::ranges::count(board.out(), '\n') >= lines; });
    };
    wait_for_lines(3);
    meter.inject("load square:20,35,4s");
    sleep_seconds(10);
    meter.inject("load constant:0");
    wait_for_lines(2);

    std::string printed = board.stop(SIGKILL).out;
    std::erase(printed, '\r');
    const std::vector<double> last = Table::parse(printed.substr(0, printed.rfind('\n') + 1)).rows.back();
    const Table& truth = meter.truth();
    const double joules = joules_between(truth, truth.rows.front()[0], truth.rows.back()[0]);
    MESSAGE("error: ", 100 * (last[1] / joules - 1), "%");
    CHECK(joules > 1000);
    CHECK(last[1] == near(joules, 0.001));
    CHECK(last[3] > 0);
    CHECK(last[4] == 0);
  }
}

}  // namespace powermeter::test
