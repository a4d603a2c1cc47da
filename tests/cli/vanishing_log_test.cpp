// What others do to a log while it is written, and between two runs.

#include <csignal>
#include <filesystem>

#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/simulated_meter.hpp"

namespace powermeter::test {
namespace {

std::vector<JsonObject> removals_in(const std::string& events) {
  std::vector<JsonObject> gaps = load_events(events, "gap");
  std::erase_if(gaps, [](const JsonObject& gap) { return gap.text("cause") != "log_removed"; });
  return gaps;
}

}  // namespace

TEST_SUITE_BEGIN("threads");

TEST_CASE("vanishing log: it goes on under its name and the loss is reported") {
  struct Case {
    const char* name;
    const char* mischief;
    const char* told;
  };
  const SimulatedMeter meter("lmg450");
  for (const Case& test :
       {Case{"a.csv", "rm $0", "was removed"}, Case{"b.csv", ": >$0", "was truncated"},
        Case{"c.csv", "mv $0 $0.1; touch $0", "was moved"}, Case{"d.csv.zst", ": >$0", "was truncated"},
        Case{"e.csv", "truncate -s 50 $0", "e.csv.found1"},
        Case{"f.csv", "echo mine >$0.new; mv $0.new $0", "was replaced"}}) {
    INFO(std::string(test.mischief));
    const std::string log = meter.dir() / test.name;
    const std::string events = log + ".events.jsonl";
    const auto rows = [&] { return run({"zstdcat", "-f", log}).out; };
    Child child(meter.stream({"-o", log, "--strict"}));
    wait_until("rows", [&] { return rows().size() > 200; });
    REQUIRE(run({"sh", "-c", test.mischief, log}).status == 0);
    wait_until("new rows", [&] { return !removals_in(events).empty() && rows().size() > 200; });
    const Outcome outcome = child.stop(SIGTERM);
    CHECK(outcome.status == 3);
    check_contains(outcome.err, test.told);

    const Table table = Table::parse(rows());
    const JsonObject summary = load_events(events, "summary").at(0);
    CHECK(table.header.starts_with("time,"));
    CHECK(summary.number("rows") == table.rows.size());
    CHECK(summary.number("frames") == summary.number("rows") + removals_in(events).at(0).number("rows_dropped"));
    check_contains(run(program({"report", log})).err, test.told);
  }
  CHECK(slurp(meter.dir() / "f.csv.found1") == "mine\n");
}

TEST_CASE("vanishing log: a run's command may remove its whole folder") {
  const SimulatedMeter meter("lmg450", {"--load", "constant:10"});
  const std::string folder = meter.dir() / "out";
  std::filesystem::create_directory(folder);
  const Outcome outcome =
      run(meter.run({"-o", folder + "/log.csv", "--strict", "--", "sh", "-c", "rm -r $0; sleep 1", folder}));
  CHECK(outcome.status == 3);
  CHECK(meter.results().number("joules") == near(40 * meter.results().number("seconds"), 0.001));
  CHECK(meter.results().number("frames_lost") == 0);
  const std::string events = folder + "/log.csv.events.jsonl";
  CHECK(load_events(events).at(0).text("type") == "start");
  CHECK(removals_in(events).size() == 2);
  CHECK(load_events(events, "summary").at(0).number("rows") == Table::load(folder + "/log.csv").rows.size());
}

TEST_CASE("vanishing log: parts and a capture go on when the working folder is removed") {
  const SimulatedMeter meter("lmg450");
  const std::string folder = meter.dir() / "out";
  std::filesystem::create_directory(folder);
  Child child(Arguments{"env", "-C", folder} +
              meter.stream({"-o", "a.csv", "--rotate", "0.5s", "--capture", "c", "--strict"}));
  wait_until("rows", [&] { return slurp(folder + "/a.part0001.csv").size() > 100 && !slurp(folder + "/c").empty(); });
  child.signal(SIGSTOP);
  std::filesystem::remove_all(folder);
  child.signal(SIGCONT);
  wait_until("later parts", [&] { return !slurp(folder + "/a.part0004.csv").empty(); });
  const Outcome outcome = child.stop(SIGTERM);
  CHECK(outcome.status == 3);
  check_contains(outcome.err, "/out/c was removed");
  CHECK(load_events(folder + "/a.csv.events.jsonl", "summary").at(0).number("gaps") == 3);
  CHECK(Table::parse(run(program({"stream", folder + "/c"})).out).rows.size() > 10);
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("plain");

TEST_CASE("vanishing log: it is noticed while no row comes") {
  const SimulatedMeter meter("lmg450");
  Child child(meter.stream_to_log({"--every", "1h", "--strict"}));
  wait_until("the start", [&] { return !load_events(meter.events()).empty(); });
  std::filesystem::remove(meter.log());
  std::filesystem::resize_file(meter.events(), 0);
  wait_until("both", [&] { return removals_in(meter.events()).size() == 2; });
  CHECK(slurp(meter.log()).starts_with("time,"));
  CHECK(child.stop(SIGTERM).status == 3);
}

TEST_CASE("vanishing log: a name that another logger has taken is left to it") {
  const SimulatedMeter meter("lmg450");
  const SimulatedMeter other("lmg450");
  Child first(meter.stream_to_log());
  meter.wait_for_more_rows(1);
  first.signal(SIGSTOP);
  std::filesystem::remove(meter.log());
  Child second(other.stream({"-o", meter.log(), "--events", other.events(), "--strict"}));
  meter.wait_for_more_rows(1);
  first.signal(SIGCONT);
  const Outcome outcome = first.wait();
  CHECK(outcome.status == 1);
  check_contains(outcome.err, "is being written by powermeter");
  CHECK(second.stop(SIGTERM).status == 0);
}

TEST_CASE("append: the time in which no logger ran is a gap") {
  const SimulatedMeter meter("lmg450");
  for (int runs = 0; runs < 2; ++runs)
    CHECK(run(meter.stream_to_log({"--count", "5", "--append", "--strict"})).status == 0);
  const Table log = Table::load(meter.log());
  const std::vector<JsonObject> gaps = load_events(meter.events(), "gap");
  REQUIRE(gaps.size() == 1);
  const double seconds = log.rows[5][0] - log.rows[4][0];
  CHECK(gaps[0].number("time") == log.rows[4][0]);
  CHECK(gaps[0].number("seconds") == near(seconds, 1e-5));
  CHECK(gaps[0].number("frames_lost") == std::round(seconds / 0.05) - 1);
  CHECK(report_of({meter.log()}).number("frames_lost") == gaps[0].number("frames_lost"));
}

TEST_SUITE_END();

}  // namespace powermeter::test
