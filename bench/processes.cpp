// The built program as a whole, beside its baselines. Arguments choose among: replay, report, foreign, cost, fast,
// others, polled, time.

#include <fcntl.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <thread>

#include <fmt/format.h>

#include "analysis/results/percentile.hpp"
#include "bench/choose.hpp"
#include "bench/replay.hpp"
#include "drivers/base/host_clock.hpp"
#include "drivers/base/text.hpp"
#include "tests/support/fake_system.hpp"
#include "tests/support/running_daemon.hpp"
#include "tests/support/simulated_meter.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::bench {
namespace {

using namespace test;

void print_replay() {
  constexpr std::size_t frames = 2000000;
  const TempDir dir;
  const std::string wire = ardupower_frames(frames, 16);
  const std::string small = dir.write("small.bin", wire);
  std::string tenfold;
  for (int copy = 0; copy < 10; ++copy) tenfold += wire;
  const Arguments stream =
      program({"stream", "--device", "ardupower", "-", "--calibration", dir.write("table.csv", ardupower_table(16))});

  const Replay baseline = replay({PRINTF_LOOP}, small, "/dev/null");
  const Replay baseline_to_file = replay({PRINTF_LOOP}, small, dir / "printf.csv");
  const Replay to_file = replay(stream, small, dir / "stream.csv");
  if (const std::string ours = slurp(dir / "stream.csv");
      ours.substr(ours.find('\n') + 1) != slurp(dir / "printf.csv")) {
    throw std::runtime_error("the printf loop and stream wrote different rows");
  }

  fmt::print(
      "| Whole process, 16 lines | Frames | CPU seconds | Times the printf loop | Peak MiB |\n|---|--:|--:|--:|--:|\n");
  const auto print = [&](std::string_view name, std::size_t copies, const Replay& result, const Replay& base) {
    fmt::print("| {} | {} M | {:.3f} | {:.1f} | {:.1f} |\n", name, copies * frames / 1000000, result.seconds,
               static_cast<double>(copies) * base.seconds / result.seconds, result.mebibytes);
  };
  print("Baseline: printf loop, to `/dev/null`", 1, baseline, baseline);
  print("`stream`", 1, replay(stream, small, "/dev/null"), baseline);
  print("`stream`, ten times the input", 10, replay(stream, dir.write("large.bin", tenfold), "/dev/null"), baseline);
  print("`stream`, damaged input, with events", 1,
        replay(stream + Arguments{"--events", "/dev/null"}, dir.write("damaged.bin", damaged(wire)), "/dev/null"),
        baseline);
  print("Baseline: printf loop, to a file", 1, baseline_to_file, baseline_to_file);
  print("`stream`, to a file", 1, to_file, baseline_to_file);
}

/// A zoom is the three requests that the page makes for it.
void print_view(const std::string& log, double report_seconds) {
  const Nanos began = boot_time();
  Child view(program({"view", log}));
  wait_until("the address", [&] { return view.out().ends_with('\n'); });
  const std::string meters = std::string(trim(view.out())) + "api/v1/meters";
  const JsonObject site = fetch(meters).json();
  const auto zoom = [&](double share) {
    const double length = share * (site.number("log/to") - site.number("log/from"));
    const double from = site.number("log/to") - length - (1 - share) * length;
    const Nanos asked = boot_time();
    for (const char* const route : {"energy?", "outline?points=800&", "events?sections=open&"})
      fetch(fmt::format("{}/{}/{}{}", meters, site.text("meters/0/name"), route, window(from, from + length)));
    return to_seconds(boot_time() - asked);
  };
  zoom(1);
  const double shown = to_seconds(boot_time() - began);
  double slowest = 0;
  for (int halvings = 1; halvings < 16; ++halvings) slowest = std::max(slowest, zoom(std::ldexp(1, -halvings)));
  fmt::print(
      "\n| `view` of that log | Seconds until it is shown | Times `report` | The slowest of 15 zooms, s "
      "|\n|---|--:|--:|--:|\n"
      "| | {:.2f} | {:.2f} | {:.3f} |\n",
      shown, shown / report_seconds, slowest);
}

void print_report() {
  const TempDir dir;
  const std::string log = dir / "log.csv";
  const std::string wire = dir.write("wire.bin", ardupower_frames(8000000, 16));
  run(program({"stream", "--device", "ardupower", wire, "--calibration", dir.write("table.csv", ardupower_table(16)),
               "-o", log}));
  const std::string sections = dir / "sections.jsonl";
  std::string markers;
  for (int second = 0; second < 16000; second += 16) {
    markers += fmt::format(R"({{"type":"marker","time":{0},"label":"step {0}","edge":"begin"}})"
                           "\n"
                           R"({{"type":"marker","time":{1},"edge":"end"}})"
                           "\n",
                           second, second + 15);
  }
  dir.write("sections.jsonl", markers);

  fmt::print("| A log of {:.2f} GB, 16 lines | Seconds | Times pandas | Peak MiB |\n|---|--:|--:|--:|\n",
             static_cast<double>(std::filesystem::file_size(log)) / 1e9);
  double pandas_seconds = 0;
  const auto measure = [&](std::string_view name, const Arguments& command) {
    const Replay best = replay(command, "/dev/null", "/dev/null");
    if (pandas_seconds == 0) pandas_seconds = best.elapsed_seconds;
    fmt::print("| {} | {:.2f} | {:.1f} | {:.0f} |\n", name, best.elapsed_seconds, pandas_seconds / best.elapsed_seconds,
               best.mebibytes);
    return best.elapsed_seconds;
  };
  measure("Baseline: `pandas.read_csv`",
          {POWERMETER_PYTHON, "-c", "import sys, pandas; pandas.read_csv(sys.argv[1])", log});
  const double report_seconds = measure("`report`", program({"report", log}));
  measure("`report --html`", program({"report", log, "--html", "-"}));
  measure("`report`, with 1,000 sections", program({"report", log, "--events", sections}));
  print_view(log, report_seconds);
}

void print_foreign() {
  fmt::print(
      "| Another tool's table of 1 GB | `pandas.read_csv`, s | `report`, s | Times pandas | Peak MiB "
      "|\n|---|--:|--:|--:|--:|\n");
  const auto measure = [](std::string_view name, std::string text,
                          const std::function<void(std::uint64_t, std::string&)>& add_row) {
    const TempDir dir;
    for (std::uint64_t row = 0; text.size() < 1'000'000'000; ++row) add_row(row, text);
    const std::string log = dir.write("log.csv", std::exchange(text, {}));
    const Replay pandas = replay({POWERMETER_PYTHON, "-c", "import sys, pandas; pandas.read_csv(sys.argv[1])", log},
                                 "/dev/null", "/dev/null");
    const Replay report = replay(program({"report", log, "--zone", "UTC"}), "/dev/null", "/dev/null");
    fmt::print("| {} | {:.2f} | {:.2f} | {:.1f} | {:.0f} |\n", name, pandas.elapsed_seconds, report.elapsed_seconds,
               pandas.elapsed_seconds / report.elapsed_seconds, report.mebibytes);
  };
  const auto watts = [](std::uint64_t row, std::uint64_t line) {
    return 100 + static_cast<double>(row * row % (9973 - line)) / 100;
  };
  measure("`nvidia-smi`, four GPUs", "timestamp, index, utilization.gpu [%], power.draw [W]\n",
          [&](std::uint64_t row, std::string& text) {
            const std::uint64_t millis = row / 4 * 100 + row % 4;
            fmt::format_to(std::back_inserter(text), "2026/03/{:02} {:02}:{:02}:{:02}.{:03}, {}, {} %, {:.2f} W\n",
                           1 + millis / 86400000, millis / 3600000 % 24, millis / 60000 % 60, millis / 1000 % 60,
                           millis % 1000, row % 4, row % 101, watts(row, 0));
          });
  measure("Unix milliseconds, eight columns, some `NA`", "timestamp,a [W],b [W],c [W],d [W],e [W],f [W],g [W],h [W]\n",
          [&](std::uint64_t row, std::string& text) {
            text += std::to_string(1772366400000 + 10 * row);
            for (std::uint64_t line = 0; line < 8; ++line)
              (row + line) % 997 == 0 ? text += ",NA" : text += fmt::format(",{:.2f}", watts(row, line));
            text += '\n';
          });
}

struct Cost {
  double percent = 0;
  double times_cat = 0;
  double wakeups = 0;
  double mebibytes = 0;
};

/// Runs the command for 20 s, and over the same time `cat` on a twin of its simulator.
Cost cost_beside_cat(const std::string& device, const Arguments& command, bool cat_writes_file) {
  constexpr double seconds = 20;
  const TempDir dir;
  // With no truth, which for a PowerSensor3 would be 400,000 rows to write on the same disk.
  const Arguments sim = program({"sim", "--device", device, "--streaming"});
  const Child meter(sim + Arguments{"--link", dir / "meter", "--write-calibration", dir / "table.csv"});
  const Child twin(sim + Arguments{"--link", dir / "twin"});
  wait_until("the simulators", [&] { return !meter.out().empty() && !twin.out().empty(); });
  Arguments whole{command.front(), "--device", device, dir / "meter"};
  if (device == "ardupower") whole = whole + Arguments{"--calibration", dir / "table.csv"};
  for (const std::string& word : std::span(command).subspan(1))
    whole.push_back(word.starts_with("./") ? dir / word : word);
  const UniqueFd nowhere(::open("/dev/null", O_WRONLY | O_CLOEXEC));
  Child cat({"cat", dir / "twin"}, {.out = cat_writes_file ? -1 : nowhere.get()});
  Child child(program(whole));
  sleep_seconds(seconds);
  const double mebibytes = child.peak_mebibytes();
  const double cat_seconds = cat.stop(SIGTERM).cpu_seconds();
  const Outcome outcome = child.stop(SIGTERM);
  if (command.front() == "stream" && outcome.status != 0) throw std::runtime_error(outcome.err);
  return {100 * outcome.cpu_seconds() / seconds, outcome.cpu_seconds() / cat_seconds,
          static_cast<double>(outcome.usage.ru_nvcsw) / seconds, mebibytes};
}

void print_costs(const std::string& device, int rounds, const std::vector<Arguments>& commands) {
  const bool is_fast = device == "powersensor3";
  fmt::print(
      "| `{}`, 20 s, the median of {} | CPU, % of a core | Times `cat {}` | Wake-ups/s | Peak MiB "
      "|\n|---|--:|--:|--:|--:|\n",
      device, rounds, is_fast ? ">FILE" : ">/dev/null");
  for (const Arguments& command : commands) {
    std::vector<Cost> costs(static_cast<std::size_t>(rounds));
    std::ranges::generate(costs, [&] { return cost_beside_cat(device, command, is_fast); });
    const auto median = [&](double Cost::*figure) {
      std::ranges::sort(costs, {}, figure);
      return costs[costs.size() / 2].*figure;
    };
    fmt::print("| `{}` | {:.3f} | {:.2f} | {:.1f} | {:.1f} |\n", fmt::join(command, " "), median(&Cost::percent),
               median(&Cost::times_cat), median(&Cost::wakeups), median(&Cost::mebibytes));
  }
}

void print_other_costs() {
  print_costs("ardupower", 1,
              {{"stream", "-o", "./log.csv.zst"},
               {"stream", "-o", "./log.csv", "--latency", "100ms"},
               {"stream", "-o", "./log.csv", "--latency", "0"},
               {"run", "--", "sleep", "60"},
               {"serve", "--store", "./store", "--http", "0"}});
}

void print_polled() {
  constexpr double seconds = 60;
  fmt::print("| Ten readings a second to a file, 60 s | CPU, % of a core | Wake-ups/s |\n|---|--:|--:|\n");
  const FakeSystem system;
  for (const char* const zone : {"0", "0:0", "0:1", "1", "1:0", "1:1"}) {
    const std::string folder = fmt::format("sys/class/powercap/intel-rapl:{}/", zone);
    system.root().write(folder + "name", zone[1] == 0     ? fmt::format("package-{}", zone)
                                         : zone[2] == '0' ? "core"
                                                          : "dram");
    system.root().write(folder + "energy_uj", "1000000\n");
    system.root().write(folder + "max_energy_range_uj", "262143328850\n");
  }
  const Arguments pace{"--cycle", "0.1", "--duration", "60s"};
  const auto log_rapl = [&] {
    Child child(program({"stream", "--device", "rapl", "-o", system.root() / "log.csv"}) + pace, system.in_use());
    // Counters that never move would have empty cells.
    sleep_seconds(0.5);
    system.root().write("sys/class/powercap/intel-rapl:0/energy_uj", "2000000\n");
    return child.wait(std::chrono::seconds(90));
  };
  for (const std::string device : {"wt310", "pzem004", "rapl"}) {
    const Outcome outcome = device == "rapl" ? log_rapl() : run(SimulatedMeter(device).stream_to_log(pace));
    if (outcome.status != 0) throw std::runtime_error(outcome.err);
    fmt::print("| `{}` | {:.3f} | {:.1f} |\n", device, 100 * outcome.cpu_seconds() / seconds,
               static_cast<double>(outcome.usage.ru_nvcsw) / seconds);
  }
}

struct Scene {
  std::string_view name;
  std::string device = "ardupower";
  Arguments simulator{};
  Arguments stream{};
  bool is_busy = false;
  double stall_seconds = 0;
};

void print_scene(const Scene& scene) {
  std::vector<std::jthread> spinners;
  for (unsigned core = 0; scene.is_busy && core < std::thread::hardware_concurrency(); ++core) {
    spinners.emplace_back([](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
      }
    });
  }
  SimulatedMeter meter(scene.device, scene.simulator);
  Child child(meter.stream_to_log({"--duration", "10s"}) + scene.stream);
  if (scene.stall_seconds > 0) {
    sleep_seconds(3);
    child.signal(SIGSTOP);
    sleep_seconds(scene.stall_seconds);
    child.signal(SIGCONT);
  }
  sleep_seconds(6);  // So that our own polling is out of the first second.
  child.wait();
  spinners.clear();

  const Table log = Table::load(meter.log());
  Match match = Match::of(log, meter.truth());
  const auto first_second =
      std::count_if(log.rows.begin(), log.rows.end(), [&](const auto& row) { return row[0] < log.rows[0][0] + 1; });
  const double worst_at_first = *std::max_element(match.time_errors.begin(), match.time_errors.begin() + first_second);
  const double worst_later = *std::max_element(match.time_errors.begin() + first_second, match.time_errors.end());
  fmt::print("| {} | {:.2f} | {:.2f} | {:.2f} | {} | {} | {} |\n", scene.name, 1e3 * percentile(match.time_errors, 99),
             1e3 * worst_at_first, 1e3 * worst_later, match.wrong_row_times.size(), match.frames_skipped(),
             load_events(meter.events(), "summary").at(0).text("frames_lost"));
}

void print_time() {
  fmt::print(
      "| Time against the truth, 10 s | p99, ms | Worst in the first second | Worst after it | Wrong rows | Frames "
      "lost "
      "| `frames_lost` |\n|---|--:|--:|--:|--:|--:|--:|\n");
  const Arguments slow_bridge{"--lump", "16ms", "--speed", "1.02"};
  for (const Scene& scene : {
           Scene{.name = "16 lines"},
           Scene{.name = "16 lines, every core busy", .is_busy = true},
           Scene{.name = "16 lines, 2.5 s SIGSTOP", .stall_seconds = 2.5},
           Scene{.name = "16 lines, busy and SIGSTOP", .is_busy = true, .stall_seconds = 2.5},
           Scene{.name = "16 lines, 16 ms packets, crystal 2% off", .simulator = slow_bridge},
           Scene{.name = "The same, every core busy", .simulator = slow_bridge, .is_busy = true},
           Scene{.name = "1 line, busy and SIGSTOP",
           .simulator = {"--noise", "40"},
           .stream = {"--lines", "0"},
           .is_busy = true,
           .stall_seconds = 2.5},
           Scene{.name = "Ardupower v2, busy and SIGSTOP",
           .device = "ardupower2",
           .simulator = {"--noise", "40"},
           .is_busy = true,
           .stall_seconds = 2.5},
           Scene{.name = "PowerSensor3, busy and SIGSTOP",
           .device = "powersensor3",
           .simulator = {"--noise", "40"},
           .is_busy = true,
           .stall_seconds = 2.5},
           Scene{.name = "PMD-USB, busy and SIGSTOP",
           .device = "pmd",
           .simulator = {"--noise", "40"},
           .is_busy = true,
           .stall_seconds = 2.5},
           Scene{.name = "Watts Up", .device = "wattsup", .simulator = {"--noise", "400"}},
           Scene{.name = "LMG450, busy and SIGSTOP", .device = "lmg450", .is_busy = true, .stall_seconds = 2.5},
           Scene{.name = "LMG450, 16 ms packets, crystal 2% off", .device = "lmg450", .simulator = slow_bridge},
       }) {
    print_scene(scene);
    static_cast<void>(std::fflush(stdout));
  }
}

}  // namespace
}  // namespace powermeter::bench

int main(int argc, char** argv) {
  using namespace powermeter::bench;
  return print_chosen({argv + 1, argv + argc},
                      {{"replay", print_replay},
                       {"report", print_report},
                       {"foreign", print_foreign},
                       {"cost",
                        [] {
                          print_costs("ardupower", 5, {{"stream", "--strict", "-o", "./log.csv"}});
                        }},
                       {"fast",
                        [] {
                          print_costs("powersensor3", 5, {{"stream", "--strict", "-o", "./log.csv"}});
                        }},
                       {"others", print_other_costs},
                       {"polled", print_polled},
                       {"time", print_time}});
}
