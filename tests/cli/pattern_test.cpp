// `learn`, and `check --pattern`.

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"

namespace powermeter::test {
namespace {

/// Loads from 0 to 1, each with its seconds.
using Phases = std::vector<std::pair<double, double>>;

struct Rendition {
  double idle_watts = 100;
  double range_watts = 200;
  double slowness = 1;
  double jitter = 0;
};

std::string log_of_phases(const Phases& phases, const Rendition& as, sim::Random& random) {
  std::string log = "time,node_W\n";
  double from = 0;
  for (const std::pair<double, double>& phase : phases) {
    const double to =
        from + std::round(phase.second * as.slowness * random.between(1 - as.jitter, 1 + as.jitter) * 4) / 4;
    log += log_rows(from, to, 0.25, [&](double /*now*/) {
      return fmt::format("{:.3f}", as.idle_watts + as.range_watts * (phase.first + 0.015 * random.noise()));
    });
    from = to;
  }
  return log;
}

}  // namespace

TEST_CASE("pattern: one that is learnt is found at other watts and speeds and in nothing else") {
  const TempDir dir;
  sim::Random random(4);
  const Phases checkpoint_phases{{1, 60}, {0.1, 8}, {0.6, 20}, {0.25, 12}, {1, 60}};
  const std::string pattern = dir / "checkpoint.pattern";
  const Outcome learnt =
      run(program({"learn", dir.write("seen.csv", log_of_phases(checkpoint_phases, {}, random)), "--from", "30s",
                   "--to", "130s", "--advice", "Write less; compress", "-o", pattern}));
  REQUIRE_MESSAGE(learnt.status == 0, learnt.err);
  const std::string text = slurp(pattern);
  CHECK_MESSAGE(std::count(text.begin(), text.end(), '\n') == 9, text);
  check_contains(text, "[checkpoint]\nline = each line\nadvice = Write less; compress\nstart = ");

  Arguments matching;
  Arguments others;
  const std::vector<Phases> unlike{{{1, 60}, {0.1, 40}, {1, 60}},
                                   {{1, 60}, {0.25, 12}, {0.6, 20}, {0.75, 8}, {1, 60}},
                                   {{1, 60}, {0.1, 8}, {1, 20}, {0.1, 12}, {1, 60}},
                                   {{1, 60}, {0.1, 40}, {0.6, 5}, {0.25, 12}, {1, 60}},
                                   {{0.5, 2000}}};
  for (std::size_t round = 0; round < 20; ++round) {
    const double idle_watts = std::exp(random.between(1, 8));
    const Rendition as{idle_watts, idle_watts * random.between(0.5, 6),
                       std::exp(random.between(std::log(0.25), std::log(8))), 0.15};
    matching.push_back(dir.write(fmt::format("like{}.csv", round), log_of_phases(checkpoint_phases, as, random)));
    others.push_back(
        dir.write(fmt::format("unlike{}.csv", round), log_of_phases(unlike[round % unlike.size()], as, random)));
  }
  const auto find_in = [&](const Arguments& logs) {
    return JsonObject::parse(run(program({"check", "--pattern", pattern, "--json", "-"}) + logs).out);
  };
  Arguments found = find_in(matching).list("findings", "log");
  std::sort(found.begin(), found.end());
  std::sort(matching.begin(), matching.end());
  CHECK(found == matching);
  CHECK(find_in(others).list("findings", "log").empty());

  const JsonObject own = find_in({dir / "seen.csv"});
  CHECK(own.number("findings/0/from") - log_epoch == near(60, 0.02));
  CHECK(own.number("findings/0/to") - log_epoch == near(100, 0.02));
  CHECK(own.number("findings/0/severity") > 0.8);
  CHECK(own.text("findings/0/advice") == "Write less; compress");
}

TEST_CASE("pattern: brief dips in a long window are learnt as they are") {
  const TempDir dir;
  sim::Random random(4);
  Phases dips{{1, 100}};
  while (dips.size() < 61) dips.insert(dips.end(), {{0, 20}, {1, 100}});
  const std::string text = run(program({"learn", dir.write("dips.csv", log_of_phases(dips, {}, random))})).out;
  CHECK(std::count(text.begin(), text.end(), '\n') == 3 + 61);
}

TEST_CASE("pattern: a window with nothing to learn is refused and a hole is no situation") {
  const TempDir dir;
  sim::Random random(4);
  const std::string flat = dir.write("flat.csv", log_of_phases({{0.5, 500}}, {}, random));
  const std::string holed =
      dir.write("holed.csv", "time,gpu_W\n" + log_rows(0, 60, 1, "400") + log_rows(100, 160, 1, "400"));
  check_contains(run(program({"learn", flat})).err, "needs two clear changes of power");
  check_contains(run(program({"learn", holed})).err, "the window has a hole");
  check_contains(run(program({"check", holed, "--pattern", POWERMETER_SOURCE_DIR "/tests/samples/dip-1.pattern"})).out,
                 "None");
}

}  // namespace powermeter::test
