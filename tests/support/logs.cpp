#include "tests/support/logs.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

namespace powermeter::test {

std::string log_rows(double from, double to, double step, const std::function<std::string(double)>& cells) {
  std::string text;
  for (int row = 1; row <= std::lround((to - from) / step); ++row) {
    text += fmt::format("{:.6f},{}\n", log_epoch + from + row * step, cells(from + row * step));
  }
  return text;
}

std::string log_rows(double from, double to, double step, const std::string& cells) {
  return log_rows(from, to, step, [&](double /*seconds*/) { return cells; });
}

std::string marker_event(double seconds, std::string_view label, std::string_view edge) {
  return fmt::format(R"({{"type":"marker","time":{:.6f},"label":"{}"{}}})"
                     "\n",
                     log_epoch + seconds, label, edge.empty() ? "" : fmt::format(R"(,"edge":"{}")", edge));
}

JsonObject report_of(const Arguments& arguments, const ChildOptions& options) {
  const Outcome outcome = run(program({"report", "--json", "-"}) + arguments, options);
  if (outcome.status != 0) throw std::runtime_error(outcome.err);
  return JsonObject::parse(outcome.out);
}

RuleSums sums_between(const Table& log, std::size_t column, double from, double to) {
  const auto micros = [&](std::size_t row) { return std::round(log.rows[row][0] * 1e6); };
  const auto seconds_within = [&](double begin, double end) {
    return std::max(std::min(end, std::round(to * 1e6)) - std::max(begin, std::round(from * 1e6)), 0.0) / 1e6;
  };
  RuleSums sums;
  std::optional<std::size_t> previous;
  for (std::size_t row = 0; row < log.rows.size(); ++row) {
    if (std::isnan(log.rows[row][column])) continue;
    const double time = micros(row);
    const double since = previous ? micros(*previous) : -1e18;
    const bool follows_value = std::exchange(previous, row) == row - 1;
    if (seconds_within(since, time) == 0) continue;

    std::vector<double> intervals;
    for (std::size_t other = row > 5 ? row - 4 : 1; other <= row + 4 && other < log.rows.size(); ++other)
      intervals.push_back(micros(other) - micros(other - 1));
    std::sort(intervals.begin(), intervals.end());
    const double period = intervals.at((intervals.size() - 1) / 2);
    const double measured_from =
        follows_value && time - since <= 1.75 * period ? since : std::max(since, time - period);
    const double measured = seconds_within(measured_from, time);
    const double estimated = time - since > std::max(1e6, 3 * period) ? 0 : seconds_within(since, measured_from);
    sums.joules += log.rows[row][column] * (measured + estimated);
    sums.measured_seconds += measured;
    sums.estimated_seconds += estimated;
  }
  return sums;
}

double joules_between(const Table& log, double from, double to) {
  double joules = 0;
  for (std::size_t column = 1; column < log.rows[0].size(); ++column)
    joules += sums_between(log, column, from, to).joules;
  return joules;
}

}  // namespace powermeter::test
