#include <cmath>
#include <map>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "analysis/logs/thinned_steps.hpp"
#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"

namespace powermeter::test {
namespace {

nlohmann::json trace_of(const Arguments& arguments) {
  const Outcome outcome = run(program({"export", "--format", "trace"}) + arguments);
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  return nlohmann::json::parse(outcome.out);
}

/// As Perfetto draws a counter: each value holds until the next.
double joules_in_trace(const nlohmann::json& trace, const std::string& name) {
  double joules = 0;
  const nlohmann::json* before = nullptr;
  for (const nlohmann::json& event : trace["traceEvents"]) {
    if (event["ph"] != "C" || event["name"] != name) continue;
    if (before != nullptr)
      joules +=
          (*before)["args"]["W"].get<double>() * (event["ts"].get<double>() - (*before)["ts"].get<double>()) / 1e6;
    before = &event;
  }
  return joules;
}

/// Their times, in seconds after `log_epoch`.
std::vector<double> times_in_trace(const nlohmann::json& trace, const std::string& name) {
  std::vector<double> times;
  for (const nlohmann::json& event : trace["traceEvents"]) {
    if (event["name"] == name)
      times.push_back((event["ts"].get<double>() + trace.value("baseTimeNanoseconds", 0.0) / 1000) / 1e6 - log_epoch);
  }
  return times;
}

}  // namespace

TEST_CASE("trace: it has each line's joules and the sections and markers and gaps") {
  const TempDir dir;
  const auto cells = [](double time) { return fmt::format("{:g},5", 10 + time); };
  const std::string log =
      dir.write("log.csv", "time,\"c\"\"pu_W\",gpu_W\n" + log_rows(0, 10, 0.5, cells) + log_rows(20, 30, 0.5, cells));
  dir.write("log.csv.events.jsonl", marker_event(2, "a", "begin") + marker_event(3, "b", "begin") +
                                        marker_event(4, "a", "end") + marker_event(5, "b", "end") +
                                        marker_event(6, "now"));
  const nlohmann::json trace = trace_of({log});
  const JsonObject report = report_of({log});
  CHECK(joules_in_trace(trace, "c\"pu") == near(report.number("lines/0/joules"), 1e-8));
  CHECK(joules_in_trace(trace, "sum") == near(report.number("joules"), 1e-8));
  CHECK(times_in_trace(trace, "a") == std::vector<double>{2, 4});
  CHECK(times_in_trace(trace, "b") == std::vector<double>{3, 5});
  CHECK(times_in_trace(trace, "now") == std::vector<double>{6});
  CHECK(times_in_trace(trace, "gpu has no value") == std::vector<double>{10, 20});
  CHECK(joules_in_trace(trace_of({log, "--from", "3s", "--to", "5s"}), "gpu") == near(10));

  const std::string torch = dir.write(
      "torch.json",
      R"({"baseTimeNanoseconds":1772366000000000000,"traceEvents":[{"ph":"X","name":"gemm","pid":1,"tid":1,"ts":402000000.0,"dur":5}]})");
  const nlohmann::json both = trace_of({log, "--beside", torch});
  CHECK(times_in_trace(both, "gemm") == std::vector<double>{2});
  CHECK(times_in_trace(both, "a") == std::vector<double>{2, 4});
  const std::string bare = dir.write("bare.json", R"([{"ph":"X","name":"gemm","pid":1,"ts":7,"dur":5}])");
  check_contains(run(program({"export", "--format", "trace", log, "--beside", bare})).err, "say with --zero");
  CHECK(times_in_trace(trace_of({log, "--beside", bare, "--zero", "1772366401"}), "now").at(0) == 5 - log_epoch);
  const std::string around = dir.write("around.json", R"([{"ph":"X","name":"all","ts":1772366000e6,"dur":9e8},)");
  CHECK(times_in_trace(trace_of({log, "--beside", around}), "all").size() == 1);
  check_contains(run(program({"export", "--format", "trace", log, "--beside", log})).err, "is no trace");
}

TEST_CASE("trace: a line that dies and a section that is left over are told of") {
  const TempDir dir;
  const std::string log = dir.write("log.csv", "time,a_W,b_W\n" + log_rows(0, 20, 0.5, [](double time) {
                                                 return std::string(time > 10 ? "1," : "1,5");
                                               }));
  dir.write("log.csv.events.jsonl", marker_event(2, "stray", "end"));
  CHECK(times_in_trace(trace_of({log}), "b has no value") == std::vector<double>{10, 20});
  for (const char* const format : {"trace", "csv"})
    check_contains(run(program({"export", "--format", format, log})).err, "'stray' was ended but never begun");
}

TEST_CASE("trace: thinning keeps the joules and the peaks and the holes") {
  sim::Random random(1);
  ThinnedSteps steps(300);
  double joules = 0;
  std::map<Time, double> peaks;
  Time time{};
  for (int row = 0; row < 50'000; ++row) {
    if (row == 20'000) time += std::chrono::seconds(5);
    const Span span{time, time + Micros(1000 + random.below(100))};
    const double watts = row % 5000 == 17 ? peaks[time] = 500 + row : random.between(10, 20);
    steps.add(span, watts);
    joules += watts * to_seconds(span.length());
    time = span.to;
  }
  const std::vector<ThinnedSteps::Step>& thinned = steps.finish();
  CHECK(thinned.size() <= 300);
  CHECK(thinned.size() > 100);
  Micros covered{};
  double kept = 0;
  for (const ThinnedSteps::Step& step : thinned) {
    kept += step.watts * to_seconds(step.span.length());
    covered += step.span.length();
    if (peaks.contains(step.span.from) && peaks[step.span.from] == step.watts) peaks.erase(step.span.from);
  }
  CHECK(kept == near(joules));
  CHECK(peaks.empty());
  CHECK(Time(covered) + std::chrono::seconds(5) == time);
}

}  // namespace powermeter::test
