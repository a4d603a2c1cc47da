#include <csignal>

#include <fmt/core.h>

#include "drivers/base/host_clock.hpp"
#include "drivers/stream/input.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/simulated_meter.hpp"

namespace powermeter::test {

TEST_CASE("mark: a thousand in a burst all arrive in order in real time" * doctest::test_suite("plain")) {
  const SimulatedMeter meter("ardupower");
  const Arguments burst{"sh", "-c", R"(for n in $(seq 1000); do "$0" mark $n || exit; done)", program({})[0]};
  REQUIRE(run(meter.run({"-o", meter.log(), "--"}) + burst).status == 0);
  Arguments numbers;
  for (int number = 1; number <= 1000; ++number) numbers.push_back(std::to_string(number));
  CHECK(meter.results().list("markers", "label") == numbers);
  CHECK(report_of({meter.log()}).list("markers", "label") == numbers);
}

TEST_SUITE_BEGIN("threads");

TEST_CASE("mark: sections under run have their own joules") {
  const SimulatedMeter meter("lmg450", {"--load", "constant:10"});
  const std::string script =
      fmt::format(R"("$0" mark --begin all; {}; sleep 0.4; "$0" mark --begin hot; sleep 0.6; "$0" mark --end)",
                  meter.injection("load constant:90"));
  const Outcome outcome = run(meter.run({"--lines", "0", "--", "sh", "-c", script, program({})[0]}));
  REQUIRE(outcome.status == 0);
  check_contains(outcome.err, "'all' was never ended");
  const JsonObject json = meter.results();
  CHECK(json.list("sections", "name") == Arguments{"all", "hot"});
  CHECK(json.number("sections/1/seconds") >= 0.6);
  CHECK(json.number("sections/1/joules") == near(90 * json.number("sections/1/seconds"), 0.001));
}

TEST_CASE("mark: beside a stream it is stamped when it is issued") {
  const SimulatedMeter meter("lmg450");
  Child stream(meter.stream_to_log());
  meter.wait_for_more_rows(1);
  const auto now = [] { return seconds_between({}, to_time(HostClock().now())); };
  stream.signal(SIGSTOP);
  const double before = now();
  CHECK(run(program({"mark", "say \"é\""})).status == 0);
  const double after = now();
  for (int more = 0; more < 20; ++more) CHECK(run(program({"mark", "queued"})).status == 0);
  sleep_seconds(0.3);
  stream.signal(SIGCONT);
  CHECK(stream.stop(SIGTERM).status == 0);

  CHECK(load_events(meter.events(), "marker").size() == 21);
  const JsonObject marker = load_events(meter.events(), "marker").at(0);
  CHECK(marker.text("label") == "say \"é\"");
  CHECK(marker.number("time") > before);
  CHECK(marker.number("time") < after);
}

TEST_SUITE_END();

TEST_CASE("mark: one that nothing takes is an error") {
  const Outcome outcome = run(program({"mark", "lost"}));
  CHECK(outcome.status == 1);
  check_contains(outcome.err, "nothing took the marker");
  CHECK(run(program({"mark", "--begin"})).status == 2);
  CHECK(run(program({"mark", "two\nlines"})).status == 2);
  CHECK(run(program({"mark", std::string(257, 'x')})).status == 2);
}

}  // namespace powermeter::test
