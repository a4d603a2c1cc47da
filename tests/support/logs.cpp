#include "tests/support/logs.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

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

double joules_between(const Table& log, double from, double to) {
  std::vector<double> intervals;
  for (std::size_t row = 1; row < log.rows.size(); ++row) intervals.push_back(log.rows[row][0] - log.rows[row - 1][0]);
  std::sort(intervals.begin(), intervals.end());
  const double period = intervals.at((intervals.size() - 1) / 2);
  double joules = 0;
  for (std::size_t column = 1; column < log.rows[0].size(); ++column) {
    double previous = -1e18;
    for (const std::vector<double>& row : log.rows) {
      if (std::isnan(row[column])) continue;
      const double begin = row[0] - previous > std::max(1.0, 3 * period) ? row[0] - period : previous;
      joules += row[column] * std::max(std::min(row[0], to) - std::max(begin, from), 0.0);
      previous = row[0];
    }
  }
  return joules;
}

}  // namespace powermeter::test
