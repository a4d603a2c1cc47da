// What measuring from inside costs a job. Arguments choose among: sections, plugin.

#include <ctime>

#include <fmt/core.h>
#include <powermeter/sections.h>

#include "bench/choose.hpp"
#include "bench/made_store.hpp"
#include "drivers/stream/input.hpp"
#include "tests/support/running_daemon.hpp"

namespace powermeter::bench {
namespace {

using namespace std::chrono_literals;
using namespace test;

constexpr std::string_view child_flag = "--calls";

template <typename Pair>
double nanos_for(long calls, Pair pair) {
  const Nanos began = boot_time();
  for (long call = 0; call < calls; ++call) pair();
  return 1e9 * to_seconds(boot_time() - began) / static_cast<double>(calls);
}

/// Prints the cells of a row. It is a process of its own, since each has one measurement.
int make_calls(long calls, const std::string& results) {
  powermeter_init(nullptr);
  timespec now{};
  const double clock_nanos = nanos_for(calls, [&] {
    ::clock_gettime(CLOCK_MONOTONIC, &now);
    ::clock_gettime(CLOCK_MONOTONIC, &now);
  });
  powermeter_start("main loop");
  const double pair_nanos = nanos_for(calls, [] {
    powermeter_start("apply the stencil");
    powermeter_stop("apply the stencil");
  });
  powermeter_stop("main loop");
  const double report_nanos = nanos_for(1, [&] { powermeter_report_json(results.c_str()); });
  const std::string status = slurp("/proc/self/status");
  fmt::print("{:.1f} | {:.1f} | {:.2f} | {:.2f} | {:.1f}", pair_nanos, clock_nanos, pair_nanos / clock_nanos,
             report_nanos / 1e9, std::stod(status.substr(status.find("VmHWM:") + 6)) / 1024);
  return 0;
}

void print_sections() {
  const SimulatedMeter meter("ardupower");
  const RunningDaemon daemon(meter);
  fmt::print(
      "| A start and a stop | ns | Two `clock_gettime`, ns | Times those | The report, s | Peak MiB "
      "|\n|---|--:|--:|--:|--:|--:|\n");
  const auto measure = [&](std::string_view name, const std::string& calls, const std::string& url) {
    const Outcome outcome = run({"/proc/self/exe", std::string(child_flag), calls, meter.dir() / "results.json"},
                                {.environment = {"POWERMETER_DAEMON=" + url}});
    if (!url.empty() && meter.results().text("sections/1/calls") != calls) throw std::runtime_error(outcome.err);
    fmt::print("| {} | {} |\n", name, outcome.out);
  };
  measure("A million times", "1000000", daemon.url());
  measure("Ten million times", "10000000", daemon.url());
  measure("A hundred million times", "100000000", daemon.url());
  measure("Ten million times, with no meter", "10000000", "");
}

/// The job's 50 minutes pass at once: it begins with a daemon whose clock is that far behind, and ends with one that
/// has them stored.
void print_plugin() {
  constexpr auto length = 50min;
  fmt::print("| The plugin after 50 minutes of 16 lines | Samples | Seconds | % of the job |\n|---|--:|--:|--:|\n");
  for (const auto& [lines, every] : {std::pair{"SUM", "0"}, {"SUM", "100ms"}, {"0-15", "100ms"}}) {
    const SimulatedMeter meter("ardupower");
    const TempDir& dir = meter.dir();
    make_store(dir / "store/m", to_time(HostClock().now()) - length, length);
    dir.write("skew", std::to_string(-std::chrono::seconds(length).count()));
    const ReservedPort port;
    std::optional<RunningDaemon> daemon(
        std::in_place, meter, Arguments{"--http", port.address()},
        ChildOptions{.environment = {"LD_PRELOAD=" POWERMETER_SHIM, "SHIM_DIR=" + dir.path()}});
    const Pipe ending;
    Child job(
        {POWERMETER_SCOREP_HOST, "powermeter_plugin", "serial", "echo running >&2; read -r line"},
        {.in = ending.read_end.get(),
         .environment = {fmt::format("TOKENS={}:m:{}", port.address(), lines), "LD_LIBRARY_PATH=" POWERMETER_LIBRARIES,
                         fmt::format("POWERMETER_PLUGIN_EVERY={}", every)}});
    wait_until("the job", [&] { return !job.err().empty(); });
    daemon.emplace(meter, Arguments{"--http", port.address(), "--store", dir / "store"});
    if (!write_all(ending.write_end.get(), "\n")) throw_errno("cannot end the job");
    const Outcome outcome = job.wait();
    const double seconds = std::stod(outcome.out.substr(outcome.out.rfind("spent s ") + 8));
    fmt::print("| `{}`{} | {} | {:.2f} | {:.3f} |\n", lines, every[0] == '0' ? "" : fmt::format(", every {}", every),
               std::count(outcome.out.begin(), outcome.out.end(), '\n') - 3, seconds,
               100 * seconds / to_seconds(length));
  }
}

}  // namespace
}  // namespace powermeter::bench

int main(int argc, char** argv) {
  using namespace powermeter::bench;
  if (argc == 4 && argv[1] == child_flag) return make_calls(std::strtol(argv[2], nullptr, 10), argv[3]);
  return print_chosen({argv + 1, argv + argc}, {{"sections", print_sections}, {"plugin", print_plugin}});
}
