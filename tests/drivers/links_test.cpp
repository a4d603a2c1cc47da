// Links that delay bytes and lose none, and the same with a true loss.

#include <filesystem>

#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/made_links.hpp"
#include "tests/support/pipeline_run.hpp"
#include "tests/support/simulated_meter.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::test {
namespace {

/// An unoptimised build would spend minutes on the frames of the fast meters.
bool is_affordable(const MadeLink& link) {
  return POWERMETER_OPTIMISED != 0 || link.device->pacing != Pacing::by_stamps;
}

}  // namespace

TEST_CASE("links: delay gives no gap and no time beyond it") {
  for (std::uint64_t seed = 1; seed <= sweep(1000); ++seed) {
    const MadeLink link = MadeLink::of(seed);
    if (!is_affordable(link)) continue;
    INFO(link.describe());
    const LinkOutcome outcome = play(link);
    CHECK(outcome.gaps.empty());
    CHECK(outcome.rows_missing == 0);
    CHECK(outcome.worst_error_seconds <= outcome.bound_seconds());
  }
}

TEST_CASE("links: a stall all but never gives a gap however slowly the link catches up") {
  int links_with_gaps = 0;
  for (std::uint64_t seed = 1; seed <= sweep(300); ++seed) {
    const MadeLink link = MadeLink::stalling(seed);
    if (!is_affordable(link)) continue;
    INFO(link.describe());
    const LinkOutcome outcome = play(link);
    links_with_gaps += outcome.gaps.empty() ? 0 : 1;
    CHECK(outcome.rows_missing == 0);
    CHECK(outcome.worst_error_seconds <= outcome.bound_seconds());
  }
  CHECK(links_with_gaps <= sweep(300) / 100);
}

TEST_CASE("links: a loss of a second is found behind any delay") {
  for (std::uint64_t seed = 1; seed <= sweep(500); ++seed) {
    const MadeLink link = MadeLink::of(seed).with_loss(1);
    if (!is_affordable(link)) continue;
    INFO(link.describe());
    const LinkOutcome outcome = play(link);
    REQUIRE(outcome.gaps.size() == 1);
    CHECK(std::fabs(static_cast<double>(outcome.gaps[0].frames_lost) * outcome.period_seconds - 1) <=
          3 * outcome.bound_seconds());
    CHECK(outcome.worst_error_seconds <= outcome.bound_seconds());
  }
}

TEST_CASE("links: losses that recur from the very start are not taken for the pace") {
  constexpr double period = 24 * 10 / 117647.0;
  for (const int kept : {31, 96, 200}) {
    PipelineRun run(setup_of("ardupower", 16));
    const int frames = 16 * (kept + 22) + kept;
    for (int frame = 0; frame < frames; ++frame) {
      if (frame % (kept + 22) < kept)
        run.apply(Input::Kind::fresh, ardupower_frames(1, 16), std::ceil(frame * period * 1000) / 1000);
    }
    run.apply(Input::Kind::stopped, {}, frames * period);
    const Totals& totals = run.pipeline.totals();
    CHECK(totals.gaps == 16);
    CHECK(static_cast<double>(totals.frames + totals.frames_lost) == near(frames, 0.003));
  }
}

TEST_CASE("links: a slow meter's few arrivals still show a loss") {
  for (std::uint64_t seed = 1; seed <= sweep(300); ++seed) {
    INFO("seed ", seed);
    sim::Random random(seed);
    Setup setup = setup_of("lmg450", 4);
    setup.request.options["cycle"] = "0.5";
    PipelineRun run(setup);
    const double batch = random.between(0.016, 0.2);
    const std::size_t first_lost = 2 + random.below(25);
    for (std::size_t frame = 0; frame < 36; ++frame) {
      if (frame == first_lost || frame == first_lost + 1) continue;
      run.apply(Input::Kind::fresh, lmg_frame(std::array{1.F, 2.F, 3.F, 4.F}),
                std::ceil(static_cast<double>(frame) / 2 / batch) * batch);
    }
    run.apply(Input::Kind::stopped, {}, 17.8);
    REQUIRE(run.events.size() == 1);
    CHECK(run.events[0].time == run.times.at(first_lost - 1));
  }
}

TEST_CASE("links: whatever the arrivals the rows keep to the host's clock") {
  for (std::uint64_t seed = 1; seed <= sweep(200); ++seed) {
    INFO("seed ", seed);
    sim::Random random(seed);
    const bool is_lmg = seed % 2 == 0;
    PipelineRun run(is_lmg ? setup_of("lmg450", 4) : setup_of("ardupower", 16));
    const std::string frame = is_lmg ? lmg_frame(std::array{1.F, 2.F, 3.F, 4.F}) : ardupower_frames(1, 16);
    double now = 0;
    double pace = 1;
    while (now < 60) {
      if (random.below(100) == 0) pace = random.between(0.5, 2);
      const std::size_t frames = 1 + random.below(is_lmg ? 4 : 60);
      now += static_cast<double>(frames) * (is_lmg ? 0.05 : 0.002) * pace * random.between(0, 2);
      std::string bytes;
      while (bytes.size() < frames * frame.size()) bytes += frame;
      run.apply(Input::Kind::fresh, bytes, now);
      if (!run.times.empty()) REQUIRE(seconds_between({}, run.times.back()) < now + 0.001);
    }
    run.apply(Input::Kind::stopped, {}, now);
    CHECK(seconds_between({}, run.times.back()) > now - 2);
  }
}

TEST_CASE("links: captures behind batches give their right values") {
  const auto check = [&](const std::string& path, std::size_t rows, double seconds) {
    INFO(path);
    const Outcome outcome = run(program({"stream", path, "--strict"}));
    CHECK(outcome.status == 0);
    const Table log = Table::parse(outcome.out);
    CHECK(log.rows.size() == rows);
    CHECK(log.rows.back()[0] - log.rows.front()[0] == near(seconds, 0.001));
  };
  check(POWERMETER_SOURCE_DIR "/tests/samples/reference/lmg-batches.capture", 200, 9.95);
  // Its last frame has no sync byte after it to prove it.
  check(POWERMETER_SOURCE_DIR "/tests/samples/reference/ardupower-batches.capture", 2499, 5.096);

  const std::string recorded = POWERMETER_SOURCE_DIR "/../shared/faults/";
  if (!std::filesystem::exists(recorded)) return;
  check(recorded + "lmg-time-runs-fast.capture", 331, 16.5);
  check(recorded + "ardupower-false-gaps.capture", 12255, 25);
}

TEST_CASE("links: a meter that streams behind batches is not taken for stopped in real time" *
          doctest::test_suite("plain")) {
  for (const char* device : {"ardupower", "ardupower2", "lmg450", "pmd", "powersensor3"}) {
    INFO(std::string(device));
    const std::string speed = device[0] == 'p' ? "0.1" : "1";
    const SimulatedMeter meter(device, {"--streaming", "--fault", "batch=200ms", "--speed", speed});
    const Outcome outcome = run(meter.stream({"--lines", "0", "--count", "3", "--strict"}));
    CHECK_MESSAGE(outcome.status == 0, outcome.err);
  }
}

TEST_CASE("links: the simulator's batches and jitter cost nothing live" * doctest::test_suite("plain")) {
  for (const char* device : {"ardupower", "lmg450"}) {
    for (const char* fault : {"batch=150ms", "jitter=20ms"}) {
      INFO(std::string(device), " with ", std::string(fault));
      SimulatedMeter meter(device, {"--fault", fault, "--noise", "30", "--tcp", "127.0.0.1:0"});
      const Outcome outcome = run(meter.stream_to_log({"--duration", "2.5s", "--strict"}));
      CHECK_MESSAGE(outcome.status == 0, outcome.err);
      const Table log = Table::load(meter.log());
      const Match match = Match::of(log, meter.truth(), 0.2);
      CHECK(match.wrong_row_times.empty());
      CHECK(match.frames_skipped() == 0);
      CHECK(log.rows.back()[0] - log.rows.front()[0] > 2.44);
    }
  }
}

}  // namespace powermeter::test
