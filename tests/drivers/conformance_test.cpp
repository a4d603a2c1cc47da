// What every row of the table of meters must do.

#include <cmath>
#include <csignal>

#include <fmt/core.h>

#include "drivers/meters/devices.hpp"
#include "drivers/stream/quantities.hpp"
#include "drivers/transport/pseudo_terminal.hpp"
#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/model_bench.hpp"
#include "tests/support/pipeline_run.hpp"
#include "tests/support/simulated_meter.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::test {
namespace {

void for_each_device(const std::function<void(const Device&)>& check) {
  for (const Device& device : devices()) {
    if (device.port.is_host) continue;
    SUBCASE(std::string(device.name).c_str()) {
      check(device);
    }
  }
}

/// Those whose bytes stand by themselves.
void for_each_stream(const std::function<void(const Device&)>& check) {
  for_each_device([&](const Device& device) {
    if (device.pacing != Pacing::by_asking) check(device);
  });
}

bool is_slow(const Device& device) {
  return device.rate == "1";
}

/// A busy host would lose frames of the fastest meter, and its truth would be large.
Arguments gentle_pace(const Device& device) {
  return device.pacing == Pacing::by_stamps && !device.only_talks ? Arguments{"--speed", "0.1"} : Arguments{};
}

/// How many rows are the truth's, in its order. It stops at the first that is not.
std::size_t true_rows(const PipelineRun& run, const Table& truth) {
  const std::size_t columns = truth.rows.front().size() - 1;
  const auto is_close = [](double a, double b) { return std::fabs(a - b) < 1e-9; };
  std::size_t rows = 0;
  for (const std::vector<double>& frame : truth.rows) {
    if (rows < run.times.size() && std::equal(frame.begin() + 1, frame.end(), &run.values[rows * columns], is_close))
      ++rows;
  }
  return rows;
}

}  // namespace

TEST_CASE("conformance: any split of the bytes gives every frame") {
  for_each_stream([](const Device& device) {
    const Recording recording = Recording::of(device, 500);
    for (const std::size_t largest_read : {1U, 7U, 300U, 60000U}) {
      sim::Random random(largest_read);
      PipelineRun run(recording.setup, device.pacing == Pacing::by_stamps ? 0.0 : 1.0);
      run.feed(recording.wire, [&] { return 1 + random.below(largest_read); });
      CHECK(run.times.size() == recording.truth.rows.size());
      CHECK(true_rows(run, recording.truth) == recording.truth.rows.size());
      CHECK(run.events.empty());
    }
  });
}

TEST_CASE("conformance: damage gives no wrong row and is accounted for") {
  for_each_stream([](const Device& device) {
    constexpr std::size_t faults = 100;
    const Recording recording = Recording::of(device, 2100);
    const std::size_t frames = recording.truth.rows.size();
    const std::size_t frame_bytes = recording.wire.size() / frames;
    sim::Random random(1);
    std::string wire = recording.wire;
    for (std::size_t fault = faults; fault > 0; --fault) {
      const std::size_t at = 20 * fault * frame_bytes + random.below(frame_bytes);
      fault % 2 == 0 ? wire.erase(at, frame_bytes / 2 + 1) : wire.insert(at, "\1\2\3");
    }
    PipelineRun run(recording.setup, device.pacing == Pacing::by_stamps ? 0.0 : 1.0);
    run.feed(wire, [&] { return 1 + random.below(100); });
    const Totals& totals = run.pipeline.totals();
    CHECK(true_rows(run, recording.truth) == run.times.size());
    // A sketch also prints lines that nobody asked for, and damage to those costs nothing.
    CHECK((device.name == "text" ? totals.gaps >= faults / 3 && totals.gaps <= faults : totals.gaps == faults));
    CHECK(totals.frames >= frames - (device.pacing == Pacing::by_stamps ? 4 : 2) * faults);
    CHECK(totals.frames + totals.frames_lost >= frames - faults / 2);
    CHECK(totals.frames + totals.frames_lost <= frames + faults / 2);
  });
}

TEST_CASE("conformance: bursts of noise give next to no wrong row") {
  for_each_stream([](const Device& device) {
    constexpr std::size_t bursts = sweep(2000);
    const Recording recording = Recording::of(device, 20 * bursts + 60);
    const std::size_t stretch_bytes = 20 * (recording.wire.size() / recording.truth.rows.size());
    sim::Random random(1);
    std::string wire = recording.wire.substr(0, 2 * stretch_bytes);
    for (std::size_t burst = 0; burst < bursts; ++burst) {
      const std::string stretch = recording.wire.substr((2 + burst) * stretch_bytes, stretch_bytes);
      wire += with_noise(stretch, stretch_bytes / 2 + random.below(stretch_bytes / 20), random);
    }
    PipelineRun run(recording.setup, device.pacing == Pacing::by_stamps ? 0.0 : 1.0);
    run.feed(wire, [&] { return 1 + random.below(300); });
    const std::size_t columns = recording.setup.lines.size();
    std::size_t wrong_rows = 0;
    auto frame = recording.truth.rows.begin();
    for (std::size_t row = 0; row < run.times.size(); ++row) {
      const auto is_it = [&](const std::vector<double>& truth) {
        return std::equal(truth.begin() + 1, truth.end(), &run.values[row * columns],
                          [](double a, double b) { return std::fabs(a - b) < 1e-9; });
      };
      const auto end = frame + std::min<std::ptrdiff_t>(20, recording.truth.rows.end() - frame);
      const auto found = std::find_if(frame, end, is_it);
      if (found == end) ++wrong_rows;
      if (found != end) frame = found + 1;
    }
    CHECK(wrong_rows <= bursts / 100);
    CHECK(run.times.size() >= 12 * bursts);
  });
}

TEST_SUITE_BEGIN("live");

TEST_CASE("conformance: a meter that was left streaming is started and found again and stopped") {
  for_each_device([](const Device& device) {
    SimulatedMeter meter(std::string(device.name), Arguments{"--streaming", "--noise", "30"} + gentle_pace(device));
    const std::string capture = meter.dir() / "run.capture";
    Child child(meter.stream_to_log({"--capture", capture}));
    meter.wait_for_more_rows(1);
    meter.inject("unplug=0.2s");
    wait_until("the reconnection", [&] { return !load_events(meter.events(), "reconnect").empty(); });
    meter.wait_for_more_rows(1);
    CHECK(child.stop(SIGTERM).status == 0);
    CHECK(meter.final_state().starts_with(device.only_talks ? "printing" : "stopped"));

    CHECK(Match::of(Table::load(meter.log()), meter.truth(), is_slow(device) ? 0.25 : 0.1).wrong_row_times.empty());
    CHECK(load_events(meter.events(), "summary").at(0).number("reconnects") == 1);
    CHECK(run(program({"stream", capture})).out == slurp(meter.log()));
  });
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("plain");

TEST_CASE("conformance: run gives a known energy and logs every quantity") {
  for_each_device([](const Device& device) {
    const SimulatedMeter meter(std::string(device.name), Arguments{"--load", "constant:30"} + gentle_pace(device));
    const auto quantities = device.quantities.first(options_for(device).empty() ? device.quantities.size() : 1);
    const Outcome outcome = run(meter.run(
        {"--lines", "0", "--quantities", format_quantities(quantities), "-o", meter.log(), "--", "sleep", "1.5"}));
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    const JsonObject json = meter.results();
    CHECK(json.list("lines", "name") == Arguments{"line0"});
    CHECK(json.number("joules") == near(30 * json.number("seconds"), 0.002));
    CHECK(Table::load(meter.log()).rows.at(0).size() == 1 + quantities.size());
    CHECK(report_of({meter.log()}).number("sections/0/joules") == near(json.number("joules"), 1e-4));
  });
}

TEST_CASE("conformance: a minute of a slow meter gives every update once and its joules") {
  for_each_device([](const Device& device) {
    if (device.pacing != Pacing::by_asking && !device.only_talks) return;
    // Its crystal is off, so that its updates drift past any steady polling.
    SimulatedMeter meter(std::string(device.name), {"--noise", "50", "--speed", is_slow(device) ? "1.02" : "0.999"});
    const Outcome outcome = run(meter.stream_to_log({"--lines", "0", "--duration", "60s", "--strict"}));
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    const Table log = Table::load(meter.log());
    const Match match = Match::of(log, meter.truth(), is_slow(device) ? 0.25 : 0.02);
    CHECK(match.wrong_row_times.empty());
    CHECK(match.frames_skipped() == 0);
    REQUIRE(log.rows.back()[0] - log.rows.front()[0] > 58.5);
    const double from = log.rows.front()[0];
    const double to = log.rows.back()[0];
    const double truth = sums_between(meter.truth(), 1, from, to).joules;
    const double ours =
        report_of({meter.log(), "--from", fmt::format("{:.6f}", from), "--to", fmt::format("{:.6f}", to)})
            .number("joules");
    MESSAGE(log.rows.size(), " rows, and joules off by ", 100 * (ours / truth - 1), "%");
    CHECK(ours == near(truth, 0.001));
  });
}

TEST_CASE("conformance: with replies delayed or lost or damaged no row is wrong and every loss is reported") {
  for_each_device([](const Device& device) {
    if (device.pacing != Pacing::by_asking && !device.only_talks) return;
    Arguments faults{"--noise", "50", "--fault", "unplug=1.5s@35s"};
    for (const char* const fault :
         {"stall=0.25s/7s", "stall=1.4s/19s", "mute=0.3s/9s", "mute=1.6s/23s", "lose=9/6s", "noise=12/5s", "flip/4s"}) {
      // Nothing in plain text shows that a digit has turned into another.
      if (device.name != "text" || fault[0] == 's' || fault[0] == 'm') faults = faults + Arguments{"--fault", fault};
    }
    SimulatedMeter meter(std::string(device.name), faults);
    const Outcome outcome =
        Child(meter.stream_to_log({"--lines", "0", "--duration", "60s"})).wait(std::chrono::seconds(200));
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    const Table log = Table::load(meter.log());
    const Match match = Match::of(log, meter.truth(), is_slow(device) ? 0.6 : 0.09);
    std::vector<JsonObject> losses = load_events(meter.events(), "gap");
    // Where a loss and a delay come together, a meter with no clock leaves open which was first, and the gap says so.
    for (const double time : match.wrong_row_times) {
      CHECK(std::ranges::any_of(losses, [&](const JsonObject& gap) {
        return device.pacing == Pacing::by_arrival && gap.has("uncertainty_seconds") && time > gap.number("time") &&
               time < gap.number("time") + gap.number("seconds") + gap.number("uncertainty_seconds") + 0.01;
      }));
    }
    CHECK(match.frame_of_row.size() > match.frames_skipped());

    for (std::size_t row = 1; row < match.frame_of_row.size() && match.wrong_row_times.empty(); ++row) {
      const auto begins_there = [&](const JsonObject& gap) {
        return std::fabs(gap.number("time") - log.rows[row - 1][0]) < 1e-5;
      };
      const bool is_loss = match.frame_of_row[row] > match.frame_of_row[row - 1] + 1;
      CHECK_MESSAGE((!is_loss || std::ranges::any_of(losses, begins_there)), "after ",
                    log.rows[row - 1][0] - log.rows[0][0], " s");
    }
    const JsonObject summary = load_events(meter.events(), "summary").at(0);
    // Rows within a gap's uncertainty match no frame, but are not lost.
    const auto lost = static_cast<double>(match.frames_skipped() - match.wrong_row_times.size());
    MESSAGE(log.rows.size(), " rows, ", lost, " lost, ", summary.number("frames_lost"), " reported");
    CHECK(summary.number("reconnects") >= 1);
    CHECK(std::fabs(summary.number("frames_lost") - lost) <= 2 + 0.05 * lost);
  });
}

TEST_CASE("conformance: a wrong baud rate is one error within seconds") {
  for_each_device([](const Device& device) {
    if (device.pacing != Pacing::by_asking && !device.only_talks) return;
    const SimulatedMeter meter(std::string(device.name));
    const Outcome outcome = Child(meter.stream({"--baud", "19200"})).wait(std::chrono::seconds(8));
    CHECK(outcome.status == 1);
    CHECK(outcome.out.empty());
    CHECK(std::ranges::count(outcome.err, '\n') == 1);
    check_contains(outcome.err, "--baud");
  });
}

TEST_CASE("conformance: doctor and bench read it") {
  for_each_device([](const Device& device) {
    SimulatedMeter meter(std::string(device.name),
                         Arguments{"--load", "constant:30", "--noise", "0.4"} + gentle_pace(device));
    const Arguments duration{"--lines", "0", "--duration", is_slow(device) ? "2.5s" : "0.6s"};
    check_contains(run(meter.command("doctor") + duration).out, "line0 reads 30.0 W");
    const Outcome bench = run(meter.command("bench") + duration + Arguments{"--json", "-"});
    REQUIRE_MESSAGE(bench.status == 0, bench.err);
    const std::vector<std::vector<double>>& truth = meter.truth().rows;
    const double frames_per_second = 1 / (truth.back()[0] - truth[truth.size() - 2][0]);
    CHECK(JsonObject::parse(bench.out).number("results/0/frames_per_second") > 0.7 * frames_per_second);
    check_contains(run(program({"devices"})).out, fmt::format("\n{} ", device.name));
  });
}

TEST_CASE("conformance: a port that stays silent is an error") {
  std::vector<std::unique_ptr<Child>> readers;
  std::vector<PseudoTerminal> terminals;
  for (const Device& device : devices()) {
    if (device.port.is_host) continue;
    const PseudoTerminal& terminal = terminals.emplace_back(PseudoTerminal::create(device.port.baud));
    readers.push_back(
        std::make_unique<Child>(program({"stream", "--device", std::string(device.name), terminal.path})));
  }
  for (const std::unique_ptr<Child>& reader : readers) {
    const Outcome outcome = reader->wait();
    CHECK(outcome.status == 1);
    CHECK(outcome.out.empty());
    check_contains(outcome.err, "the port is silent");
  }
}

TEST_SUITE_END();

}  // namespace powermeter::test
