#include "analysis/results/statistics.hpp"

#include "analysis/energy/account.hpp"
#include "analysis/energy/energy_rule.hpp"
#include "analysis/results/results.hpp"
#include "drivers/stream/rows.hpp"
#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"

namespace powermeter::test {
namespace {

/// A machine that idles at 50 W, read at 20 Hz. Its noise hangs together from one value to the next.
class NoisyMachine {
 public:
  explicit NoisyMachine(std::uint64_t seed) : random_(seed) {}

  Baseline idle(double seconds) {
    const std::vector<Span> blocks = Baseline::blocks_of(next_span(seconds), 0.05);
    for (std::size_t index = 0; index < blocks.size(); ++index) watch(1 + index, blocks[index]);
    const Measurement whole = work(0, seconds);
    std::vector<Figures> parts;
    parts.reserve(blocks.size());
    for (const Span& block : blocks) parts.push_back(take(1 + parts.size(), block));
    return Baseline::of(whole.span, whole.figures, parts);
  }

  /// The extra watts differ from run to run.
  Measurement run(double extra_watts) { return work(extra_watts + 0.3 * random_.noise(), 10); }

 private:
  Measurement work(double extra_watts, double seconds) {
    const Span span = next_span(seconds);
    watch(0, span);
    Rows rows;
    while (now_ < span.to) {
      noise_ = 0.5 * noise_ + 2 * random_.noise();
      rows.times.push_back(now_ += std::chrono::milliseconds(50));
      rows.values.push_back(50 + extra_watts + noise_);
    }
    account_.add(rule_.add(rows.view(1), std::array<std::size_t, 1>{0}));
    return {span, take(0, span)};
  }

  [[nodiscard]] Span next_span(double seconds) const { return {now_, now_ + to_micros(seconds)}; }

  void watch(std::size_t window, const Span& span) {
    account_.begin_span(window, span.from);
    account_.end_span(window, span.to);
  }

  Figures take(std::size_t window, const Span& span) {
    const double seconds = seconds_between(span.from, span.to);
    return Figures::of({account_.take(window, seconds)}, seconds, std::array{MeterNames{"m", {"line"}}});
  }

  sim::Random random_;
  EnergyRule rule_{{.lines = 1}};
  EnergyAccount account_{1};
  Time now_{};
  double noise_ = 0;
};

}  // namespace

TEST_CASE("statistics: 95% intervals hold the truth in 90 to 99% of 200 experiments" * doctest::test_suite("plain")) {
  std::map<std::string, int> held;
  for (std::uint64_t seed = 1; seed <= 200; ++seed) {
    NoisyMachine machine(seed);
    Results results{.meters = {}, .series = {{"a"}, {"b"}}, .idle = machine.idle(5), .warnings = {}};
    for (int round = 0; round < 8; ++round) {
      results.series[0].runs.push_back(machine.run(30));
      results.series[1].runs.push_back(machine.run(15));
    }
    results.subtract_idle();
    const std::vector<Summary> summaries = summarise(results);
    const auto count = [&](const char* name, const Interval& interval, double truth) {
      held[name] += interval.low <= truth && truth <= interval.high ? 1 : 0;
    };
    count("joules", summaries[0].estimates[in_joules].value().interval(), 800);
    count("net joules", summaries[0].estimates[in_net_joules].value().interval(), 300);
    count("ratio", summaries[1].ratios[in_joules].interval.value(), 650.0 / 800);
    count("net ratio", summaries[1].ratios[in_net_joules].interval.value(), 0.5);

    Estimate blind = summaries[0].estimates[in_net_joules].value();
    blind.of_baseline = {};
    count("without the baseline's error", blind.interval(), 300);
  }
  for (const auto& entry : held) MESSAGE(entry.first, ": ", entry.second, " of 200");
  CHECK(held.extract("without the baseline's error").mapped() < 150);
  for (const auto& entry : held) CHECK((entry.second >= 180 && entry.second <= 198));
}

TEST_CASE("statistics: the interval of a mean is Student's") {
  const Estimate estimate = Estimate::of(std::vector<double>{10, 12, 14, 16, 18});
  CHECK(estimate.deviation == near(std::sqrt(10)));
  CHECK(estimate.interval().high == near(14 + 2.776445 * std::sqrt(2), 1e-7));

  const Interval of_equal_runs = Estimate::of(std::vector<double>{5, 5}).interval();
  CHECK(of_equal_runs.low == 5);
  CHECK(of_equal_runs.high == 5);
}

TEST_CASE("statistics: a ratio to something that may be zero has no interval") {
  const Estimate steady = Estimate::of(std::vector<double>{10, 10.1, 9.9});
  CHECK_FALSE(ratio_interval(steady, Estimate::of(std::vector<double>{-1, 3, 0})));
  CHECK(ratio_interval(steady, steady).value().high > 1);
}

TEST_CASE("statistics: outliers and drift are flagged and plain noise seldom is") {
  CHECK(find_outliers(std::vector<double>{100, 101, 99, 130, 100, 102}) == std::vector<std::size_t>{3});
  CHECK(find_drift(std::vector<double>{100, 102.1, 103.9, 106, 108.1, 109.9}).value() == near(0.095, 0.01));
  CHECK_FALSE(find_drift(std::vector<double>{100, 100.01, 100.02, 100.03, 100.04}));

  sim::Random random(1);
  int alarms = 0;
  for (int experiment = 0; experiment < 500; ++experiment) {
    std::vector<double> joules(10);
    for (double& value : joules) value = 100 + 3 * random.noise();
    alarms += !find_outliers(joules).empty() || find_drift(joules) ? 1 : 0;
  }
  CHECK(alarms < 25);
}

}  // namespace powermeter::test
