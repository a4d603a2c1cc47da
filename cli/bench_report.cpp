#include "cli/bench_report.hpp"

#include <fmt/core.h>

#include "analysis/energy/figures_json.hpp"

namespace powermeter::cli {
namespace {

std::string in_milliseconds(const std::optional<Spread>& spread) {
  return spread ? fmt::format("{:.2f} / {:.2f}", spread->median_seconds * 1e3, spread->p99_seconds * 1e3) : "-";
}

Json spread_json(const std::optional<Spread>& spread) {
  return spread ? Json{{"median", json_number(spread->median_seconds, 4)}, {"p99", json_number(spread->p99_seconds, 4)}}
                : Json();
}

}  // namespace

std::string bench_table(const BenchReport& report) {
  constexpr std::string_view row = "{:>5}  {:>9}  {:>8}  {:>5}  {:>15}  {:>15}  {:>7}  {:>8}\n";
  std::string table =
      fmt::format(row, "", "", "of line", "", "arrival jitter", "clock residual", "CPU, of", "wake-ups") +
      fmt::format(row, "lines", "frames/s", "limit", "lost", "ms, p50 / p99", "ms, p50 / p99", "a core", "a second");
  for (const ProbeResult& result : report.results) {
    table += fmt::format(row, result.lines, fmt::format("{:.1f}", result.frames_per_second),
                         fmt::format("{:.1f}%", 100 * result.frames_per_second / result.limit_frames_per_second),
                         result.totals.frames_lost + result.totals.rows_dropped, in_milliseconds(result.arrival_jitter),
                         in_milliseconds(result.clock_residual), fmt::format("{:.3f}%", 100 * result.cpu_share),
                         fmt::format("{:.1f}", result.wakeups_per_second));
  }
  if (report.ceiling) {
    table += fmt::format("\nHighest rate read with no loss: {:.0f} frames/s ({})\n", report.ceiling->frames_per_second,
                         report.ceiling->reason);
  }
  return table;
}

std::string bench_json(const BenchReport& report) {
  Json json{{"device", report.device}, {"port", report.port}};
  for (const ProbeResult& result : report.results) {
    json["results"].push_back({{"lines", result.lines},
                               {"frames_per_second", json_number(result.frames_per_second, 7)},
                               {"limit_frames_per_second", json_number(result.limit_frames_per_second, 7)},
                               {"frames", result.totals.frames},
                               {"frames_lost", result.totals.frames_lost},
                               {"rows_dropped", result.totals.rows_dropped},
                               {"arrival_jitter_seconds", spread_json(result.arrival_jitter)},
                               {"clock_residual_seconds", spread_json(result.clock_residual)},
                               {"cpu_share", json_number(result.cpu_share, 4)},
                               {"wakeups_per_second", json_number(result.wakeups_per_second, 4)}});
  }
  if (report.ceiling)
    json["ceiling"] = {{"frames_per_second", std::llround(report.ceiling->frames_per_second)},
                       {"reason", report.ceiling->reason}};
  return json_text(json);
}

}  // namespace powermeter::cli
