#include <cmath>
#include <filesystem>

#include <fmt/core.h>

#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"

namespace powermeter::test {
namespace {

/// Watts that jump to a new level about every three seconds.
class UnevenLoad {
 public:
  explicit UnevenLoad(sim::Random& random) {
    for (double seconds = -20; seconds < 400;)
      levels_.emplace_back(seconds += random.between(1, 5), random.between(100, 400));
  }

  [[nodiscard]] double mean(double from, double to) const {
    double joules = 0;
    for (double begins = -20; const auto& [ends, watts] : levels_)
      joules += watts * std::max(std::min(to, ends) - std::max(from, std::exchange(begins, ends)), 0.0);
    return joules / (to - from);
  }

 private:
  std::vector<std::pair<double, double>> levels_;
};

std::string log_of_watts(double from, double step, const std::function<double(double)>& watts, double to = 300) {
  return "time,power_W\n" +
         log_rows(from, to, step, [&](double seconds) { return fmt::format("{:.3f}", watts(seconds)); });
}

JsonObject crosscheck_of(const Arguments& arguments) {
  const Outcome outcome = run(program({"crosscheck", "--json", "-"}) + arguments);
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  return JsonObject::parse(outcome.out);
}

}  // namespace

TEST_CASE("crosscheck: a planted lag and slope and offset come back" * doctest::test_suite("plain")) {
  const TempDir dir;
  int held = 0;
  constexpr int rounds = sweep(120);
  for (int seed = 1; seed <= rounds; ++seed) {
    CAPTURE(seed);
    sim::Random random(static_cast<std::uint64_t>(seed));
    const UnevenLoad load(random);
    constexpr std::array<std::array<double, 2>, 6> periods{
        {{1, 1}, {1, 0.1}, {0.05, 1}, {0.1, 0.1}, {1, 0.5}, {0.1, 0.25}}};
    const double ours = periods.at(static_cast<std::size_t>(seed % 6))[0];
    const double theirs = periods.at(static_cast<std::size_t>(seed % 6))[1];
    const double lag = random.between(-4, 4);
    const double slope = random.between(0.5, 1.1);
    const double offset = random.between(-40, 20);
    const auto reference = [&](double time) { return load.mean(time - ours, time) + random.noise(); };
    const auto other = [&](double time) {
      return slope * load.mean(time - lag - theirs, time - lag) + offset + random.noise();
    };
    const JsonObject json = crosscheck_of({dir.write("a.csv", log_of_watts(0, ours, reference)),
                                           dir.write("b.csv", log_of_watts(random.between(0, 5), theirs, other))});
    CHECK(std::fabs(json.number("lag_seconds") - lag) < std::max(ours, theirs) / 2);
    CHECK(json.number("slope") == near(slope, 0.01));
    CHECK(std::fabs(json.number("offset_watts") - offset) < 2);
    CHECK(json.number("r2") > 0.9);
    CHECK(json.number("joules_ratio") == near(slope + offset / load.mean(0, 300), 0.005));
    CHECK(json.list("warnings").empty());
    held += json.number("intervals/slope/0") < slope && slope < json.number("intervals/slope/1") ? 1 : 0;
  }
  MESSAGE("the slope's interval held the truth ", held, " times of ", rounds);
  CHECK(held >= rounds * 8 / 10);
}

TEST_CASE("crosscheck: what cannot be told is not") {
  const TempDir dir;
  sim::Random random(1);
  const UnevenLoad load(random);
  const UnevenLoad unrelated(random);
  const auto log_of = [&](const std::string& name, const std::function<double(double)>& watts) {
    return dir.write(name, log_of_watts(0, 0.5, watts));
  };
  for (const double noise : {0.0, 1.0, 20.0}) {
    const JsonObject json = crosscheck_of({log_of("a.csv", [&](double) { return 200 + noise * random.noise(); }),
                                           log_of("b.csv", [&](double) { return 150 + noise * random.noise(); })});
    CHECK(json.list("warning_codes") == Arguments{noise < 2 ? "too_little_variation" : "no_relation"});
    for (const char* const figure : {"lag_seconds", "slope", "offset_watts", "r2"}) CHECK(json.text(figure) == "null");
    CHECK(json.number("joules_ratio") == near(0.75, 0.02));
  }
  const std::string varying = log_of("a.csv", [&](double time) { return load.mean(time - 0.5, time); });
  CHECK(crosscheck_of({varying, log_of("b.csv", [&](double time) { return unrelated.mean(time - 0.5, time); })})
            .text("slope") == "null");
  const std::string late = log_of("b.csv", [&](double time) { return load.mean(time - 15.5, time - 15); });
  CHECK(crosscheck_of({varying, late}).text("lag_seconds") == "null");
  CHECK(crosscheck_of({varying, late, "--max-lag", "20s"}).number("lag_seconds") == near(15, 0.001));

  const auto square = [](double time) { return std::fmod(time + 100.01, 4) < 2 ? 100.0 : 200.0; };
  const JsonObject repeating =
      crosscheck_of({log_of("a.csv", square), log_of("b.csv", [&](double time) { return square(time - 1); })});
  CHECK(repeating.number("lag_seconds") == near(1, 0.01));
  CHECK(repeating.list("warning_codes") == Arguments{"load_repeats"});

  const Outcome apart = run(program({"crosscheck", varying, dir.write("b.csv", log_of_watts(3600, 1, square, 3700))}));
  CHECK(apart.status == 2);
  check_contains(apart.err, "no time in common");
}

TEST_CASE("crosscheck: two lines of one log with a hole and a picture") {
  const TempDir dir;
  sim::Random random(2);
  const UnevenLoad load(random);
  const std::string log =
      dir.write("log.csv", "time,wall_W,<cpu>_W\n" + log_rows(0, 100, 0.5, [&](double time) {
                             const double watts = load.mean(time - 0.5, time);
                             return fmt::format("{:.3f},{}", watts,
                                                time > 40 && time < 60 ? "" : fmt::format("{:.3f}", 0.8 * watts - 30));
                           }));
  check_contains(run(program({"crosscheck", log, log})).err, "--reference-lines");
  for (int time = 0; time < 2; ++time) {
    const JsonObject json =
        crosscheck_of({log, log, "--reference-lines", "wall", "--other-lines", "<cpu>", "-o", dir / "both.svg"});
    CHECK(json.number("slope") == near(0.8, 1e-4));
    CHECK(json.number("seconds") == near(80.5, 0.02));
    check_contains(json.text("warnings/0"), "of the common time is compared");
  }
  check_contains(slurp(dir / "both.svg"), "(&lt;cpu&gt;)");
}

TEST_CASE("crosscheck: real pairs") {
  const std::string real = POWERMETER_SOURCE_DIR "/../shared/real/";
  if (!std::filesystem::exists(real)) {
    MESSAGE("SKIPPED: ../shared/real is not there");
    return;
  }
  const JsonObject genoa = crosscheck_of({real + "genoa/acpower.raw.txt", real + "genoa/turbostat.raw.txt"});
  CHECK(genoa.number("joules_ratio") == near((22827 / 115.75) / (34941 / 120.38), 0.02));
  CHECK(genoa.number("r2") > 0.9);

  // This GPU's sensor sees a quarter of the time, and the load beats against that.
  const TempDir dir;
  run(program({"stream", "--device", "pmd", real + "pmd-a100/PMD_data.bin", "-o", dir / "pmd.csv"}));
  run(program({"export", dir / "pmd.csv", "--start", "1689325966.982846", "-o", dir / "dated.csv"}));
  const JsonObject a100 =
      crosscheck_of({dir / "dated.csv", real + "pmd-a100/gpudata.csv", "--zone", "+01:00", "--watts", "power.draw"});
  CHECK(a100.number("reference/joules") == near(1155.8, 0.002));
  CHECK(a100.list("warning_codes") == Arguments{"no_relation"});
}

}  // namespace powermeter::test
