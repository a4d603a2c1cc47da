#include "cli/bench_report.hpp"

#include <fmt/core.h>

#include "drivers/recording/description.hpp"

namespace powermeter::cli {
namespace {

std::string in_milliseconds(const std::optional<Spread>& spread) {
  return spread ? fmt::format("{:.2f} / {:.2f}", spread->median_seconds * 1e3, spread->p99_seconds * 1e3) : "-";
}

std::string as_json(const std::optional<Spread>& spread) {
  return spread ? fmt::format(R"({{"median": {:.6f}, "p99": {:.6f}}})", spread->median_seconds, spread->p99_seconds)
                : "null";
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
  std::string json = fmt::format("{{\n  \"device\": {},\n  \"port\": {},\n  \"results\": [", json_string(report.device),
                                 json_string(report.port));
  for (const ProbeResult& result : report.results) {
    json += fmt::format(
        R"({}    {{"lines": {}, "frames_per_second": {:.3f}, "limit_frames_per_second": {:.3f}, "frames": {}, )"
        R"("frames_lost": {}, "rows_dropped": {}, "arrival_jitter_seconds": {}, "clock_residual_seconds": {}, )"
        R"("cpu_share": {:.6f}, "wakeups_per_second": {:.1f}}})",
        &result == &report.results.front() ? "\n" : ",\n", result.lines, result.frames_per_second,
        result.limit_frames_per_second, result.totals.frames, result.totals.frames_lost, result.totals.rows_dropped,
        as_json(result.arrival_jitter), as_json(result.clock_residual), result.cpu_share, result.wakeups_per_second);
  }
  json += "\n  ]";
  if (report.ceiling) {
    json += fmt::format(",\n  \"ceiling\": {{\"frames_per_second\": {:.0f}, \"reason\": {}}}",
                        report.ceiling->frames_per_second, json_string(report.ceiling->reason));
  }
  return json + "\n}\n";
}

}  // namespace powermeter::cli
