#include <cmath>

#include <fmt/core.h>

#include "drivers/make_setup.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/pipeline_run.hpp"

namespace powermeter::test {
namespace {

using namespace std::string_literals;

std::string packet_of(std::string_view watts) {
  return fmt::format("#d,-,18,{},1187,9,0.5,,0,0,_,_,_,_,_,_,97,0,0,600,1;\r\n", watts);
}

Setup plug_setup() {
  return setup_from_options({.device = "wattsup", .quantities = "V,W"}, {}, {});
}

}  // namespace

TEST_CASE("wattsup: tenths and missing fields among replies and stray bytes") {
  PipelineRun run(plug_setup(), 1.0);
  run.feed("8,0;\r\n" + packet_of("1234") + "\0\0#n,-,1,ok;\n"s + packet_of("_") + packet_of(" 5"), [] { return 9; });
  REQUIRE(run.values.size() == 6);
  CHECK(run.values[0] == 123.4);
  CHECK(run.values[1] == 118.7);
  CHECK(std::isnan(run.values[2]));
  CHECK(run.values[4] == 0.5);
  CHECK(run.events.empty());

  for (const std::string& broken : {packet_of("12,34"), packet_of(""), packet_of("12x4"), packet_of("12341187"),
                                    packet_of("1").replace(1, 1, "e"), packet_of("1").substr(1)}) {
    CAPTURE(broken);
    PipelineRun damaged(plug_setup(), 1.0);
    damaged.feed(packet_of("1") + broken + packet_of("2"), [] { return 9; });
    CHECK(damaged.times.size() == 2);
    CHECK(damaged.pipeline.totals().frames_lost == 1);
  }
}

TEST_CASE("wattsup: rows are timed by arrival and a missing one is a gap") {
  PipelineRun run(plug_setup());
  for (const double seconds : {100.0, 101.2, 101.9, 104.9, 105.9})
    run.apply(Input::Kind::fresh, packet_of("1") + std::string(50, '\0'), seconds);
  // Three that were held up and come one by one, and then noise that took no time.
  for (const double seconds : {109.70, 109.71, 109.72}) run.apply(Input::Kind::fresh, packet_of("1"), seconds);
  run.apply(Input::Kind::fresh, packet_of("1"), 109.9);
  run.apply(Input::Kind::fresh, std::string(70, 'x') + packet_of("1"), 110.9);
  const std::vector<double> expected{100, 101.2, 101.9, 104.9, 105.9, 106.9, 107.9, 108.9, 109.9, 110.9};
  REQUIRE(run.times.size() == expected.size());
  for (std::size_t row = 0; row < expected.size(); ++row)
    CHECK(seconds_between({}, run.times[row]) == near(expected[row], 1e-5));
  REQUIRE(run.events.size() == 2);
  CHECK(run.events[0].frames_lost == 2);
  CHECK(run.events[1].frames_lost == 0);
}

}  // namespace powermeter::test
