#include <memory>
#include <stop_token>

#include <fmt/core.h>

#include "analysis/diagnose/probe.hpp"
#include "analysis/render/pictures/sweep_plot.hpp"
#include "cli/bench_report.hpp"
#include "cli/console.hpp"
#include "cli/setters.hpp"
#include "cli/source_options.hpp"
#include "cli/stop_signals.hpp"
#include "drivers/calibration/lines.hpp"
#include "drivers/recording/log_paths.hpp"
#include "drivers/timing/envelope.hpp"
#include "drivers/transport/port_name.hpp"

namespace powermeter::cli {
namespace {

using namespace std::chrono_literals;

struct BenchArguments {
  MeterArguments meter;
  Options source;
  std::optional<std::chrono::microseconds> duration;
  std::string json;
  std::string svg;
  bool sweep = false;
  bool ceiling = false;
  bool force = false;
};

class Bench {
 public:
  explicit Bench(const BenchArguments& arguments)
      : arguments_(arguments), duration_(arguments.duration.value_or(arguments.sweep || arguments.ceiling ? 2s : 5s)) {}

  BenchReport run() {
    const ResolvedSource source(arguments_.source);
    OpenStream planned = open_stream(source.options(), source.extras());
    if (!planned.is_live) throw InputError("bench needs a live meter, or sim; a file has no rate of its own");
    planned.source.reset();  // It may hold the port.
    const std::vector<int> lines = numbers_of(planned.schema.lines());
    BenchReport report{.device = std::string(planned.setup.device->name), .port = arguments_.source.port};

    steps_ = arguments_.sweep ? lines.size() : 1;
    for (std::size_t count = lines.size() + 1 - steps_; count <= lines.size() && !stop_.stop_requested(); ++count) {
      Options options = source.options();
      options.lines = format_line_list({lines.begin(), lines.begin() + static_cast<std::ptrdiff_t>(count)});
      const std::string label = fmt::format("{} line{}", count, count == 1 ? "" : "s");
      if (auto result = measure(options, source.extras(), label, true)) report.results.push_back(*result);
      ++step_;
    }
    if (arguments_.ceiling && !report.results.empty()) report.ceiling = find_ceiling(report.results.back());
    return report;
  }

 private:
  std::optional<ProbeResult> measure(const Options& options, const StreamExtras& extras, const std::string& label,
                                     bool with_timing) {
    // Made anew each time, so that no thread of ours is running when a simulator is forked.
    const StopSignals signals([this] { stop_.request_stop(); });
    const auto on_progress = [&](double done) {
      show_progress((static_cast<double>(step_) + done) / static_cast<double>(steps_), label);
    };
    on_progress(0);
    return probe(options, extras, {duration_, with_timing, stop_.get_token(), on_progress});
  }

  Ceiling find_ceiling(const ProbeResult& normal) {
    Ceiling ceiling{normal.frames_per_second, "interrupted"};
    step_ = 0;
    steps_ = 1;
    for (int speed = 2; !stop_.stop_requested(); speed *= 2) {
      const double offered = normal.frames_per_second * speed;
      if (offered * shortest_period_seconds > 1) return {ceiling.frames_per_second, "times have six decimals"};
      Options options = arguments_.source;
      options.buffer = 1s;
      const ResolvedSource source(options, speed);
      std::optional<ProbeResult> result;
      try {
        result = measure(source.options(), source.extras(), fmt::format("{:.0f} frames/s", offered), false);
      } catch (const Error&) {
        return {ceiling.frames_per_second, fmt::format("the stream broke down at {:.0f}", offered)};
      }
      if (!result) break;
      if (result->totals.gaps > 0)
        return {ceiling.frames_per_second, fmt::format("frames were lost at {:.0f}", offered)};
      if (result->frames_per_second < 0.95 * offered) {
        return {ceiling.frames_per_second, fmt::format("the simulator could not make {:.0f}", offered)};
      }
      ceiling.frames_per_second = result->frames_per_second;
    }
    return ceiling;
  }

  const BenchArguments& arguments_;
  std::chrono::microseconds duration_;
  std::stop_source stop_;
  std::size_t step_ = 0;
  std::size_t steps_ = 1;
};

int run_bench(BenchArguments& arguments) {
  configure(arguments.meter, arguments.source);
  if (arguments.ceiling && !PortName(arguments.source.port).is_simulator()) {
    throw InputError("--ceiling needs the port sim, since a real meter cannot be sped up");
  }
  if (!arguments.svg.empty() && !arguments.sweep) throw InputError("--svg draws a sweep, so it needs --sweep");
  if (arguments.duration && (*arguments.duration < 500ms || *arguments.duration > 1h)) {
    throw InputError("--duration must be from 0.5 s to 1 h");
  }
  if (!arguments.svg.empty() && arguments.svg == arguments.json) throw InputError("--json and --svg are the same file");
  for (const std::string& path : {arguments.json, arguments.svg}) {
    if (!path.empty() && path != "-") check_output_path(path, arguments.force ? IfExists::replace : IfExists::refuse);
  }

  const BenchReport report = Bench(arguments).run();
  if (report.results.empty()) throw Error("interrupted before the first result");
  if (!arguments.json.empty()) write_result(arguments.json, bench_json(report));
  if (!arguments.svg.empty()) {
    const std::string where = PortName(report.port).is_simulator() ? "(simulated)" : "on " + report.port;
    write_result(arguments.svg, sweep_svg(fmt::format("{} {}", report.device, where), report.results));
  }
  if (arguments.json != "-" && arguments.svg != "-") write_result("-", bench_table(report));
  return success;
}

}  // namespace

Command bench_command() {
  const auto arguments = std::make_shared<BenchArguments>();
  const Command::Group bench{
      "Benchmark",
      {
          {"--duration", "TIME", "Length of each measurement (default 5s, or 2s if there are many)",
           set_duration(arguments->duration)},
          {"--sweep", "", "Measure one line, then two, and so on", set_flag(arguments->sweep)},
          {"--ceiling", "", "With sim: double the rate until frames are lost", set_flag(arguments->ceiling)},
          {"--json", "FILE", "Write the results as JSON; - is standard output", set_text(arguments->json)},
          {"--svg", "FILE", "Draw the sweep", set_text(arguments->svg)},
          {"--force", "", "Replace those files if they exist", set_flag(arguments->force)},
      }};
  return {"bench",
          "Measure what rate a meter gives on this machine, and at what cost",
          {source_options(arguments->meter), bench},
          "  powermeter bench --device ardupower /dev/ttyACM0\n"
          "  powermeter bench --device ardupower sim --sweep --svg sweep.svg\n"
          "  powermeter bench --device ardupower sim --ceiling --json -",
          [arguments] { return run_bench(*arguments); }};
}

}  // namespace powermeter::cli
