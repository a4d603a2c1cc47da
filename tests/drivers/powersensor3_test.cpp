#include <fcntl.h>

#include <cmath>
#include <csignal>

#include "drivers/meters/devices.hpp"
#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/model_bench.hpp"
#include "tests/support/pipeline_run.hpp"
#include "tests/support/simulated_meter.hpp"

namespace powermeter::test {
namespace {

constexpr std::size_t stamped_frame_bytes = 18;

/// Hands over what was sent in each millisecond, a little late. Frames from `first_lost` on are left out.
void feed_in_real_time(PipelineRun& run, const Recording& recording, std::size_t first_lost, std::size_t bytes_lost) {
  sim::Random random(bytes_lost);
  const std::size_t lost_from = first_lost * stamped_frame_bytes + 5;
  std::string packet;
  double due = 0.001;
  for (std::size_t at = 0; at < recording.wire.size(); ++at) {
    if (recording.truth.rows[at / stamped_frame_bytes][0] > due) {
      run.apply(packet.empty() ? Input::Kind::drained : Input::Kind::fresh, packet,
                1000 + due + random.between(0, 0.0003));
      packet.clear();
      due += 0.001;
    }
    if (at < lost_from || at >= lost_from + bytes_lost) packet += recording.wire[at];
  }
  run.apply(Input::Kind::stopped, {}, 1000 + due);
}

}  // namespace

TEST_CASE("powersensor3: the stamps give a short gap and the host's clock a long one") {
  for (const char* const board : {"f411", "f401", "f407"}) {
    const Recording recording = Recording::of(find_device("powersensor3"), 24000, {{"board", board}});
    for (const std::size_t bytes_lost : {0U, 1U, 18U, 7U * 18, 20U * 18, 25U * 18, 1000U, 4000U * 18, 40001U}) {
      CAPTURE(std::string(board));
      CAPTURE(bytes_lost);
      PipelineRun run(recording.setup);
      feed_in_real_time(run, recording, 10000, bytes_lost);
      std::size_t frame = 0;
      double worst_error = 0;
      for (std::size_t row = 0; row < run.times.size(); ++row, ++frame) {
        const auto is_it = [&](std::size_t column) {
          return std::fabs(recording.truth.rows.at(frame)[1 + column] - run.values[4 * row + column]) < 1e-9;
        };
        while (!is_it(0) || !is_it(1) || !is_it(2) || !is_it(3)) ++frame;
        worst_error = std::max(worst_error,
                               std::fabs(seconds_between({}, run.times[row]) - 1000 - recording.truth.rows[frame][0]));
      }
      CHECK(worst_error < 0.0003);
      CHECK(run.pipeline.totals().gaps == (bytes_lost > 0 ? 1 : 0));
      const auto skipped = static_cast<double>(frame - run.times.size());
      CHECK(std::fabs(static_cast<double>(run.pipeline.totals().frames_lost) - skipped) <= 1 + skipped / 500);
    }
  }
}

TEST_CASE("powersensor3: a spliced frame is dropped unless nearly whole turns were lost") {
  const Recording recording = Recording::of(find_device("powersensor3"), 200);
  for (std::size_t lost = 1; lost <= 100; ++lost) {
    PipelineRun run(recording.setup, 0.0);
    run.feed(std::string(recording.wire).erase(50 * stamped_frame_bytes + 7, lost * stamped_frame_bytes),
             [] { return 64; });
    CHECK_MESSAGE((run.times.size() + lost + 1 == recording.truth.rows.size()) == (lost != 41 && lost != 82), lost);
  }
}

TEST_CASE("powersensor3: every single lost frame is found on every board") {
  for (const char* const board : {"f411", "f401", "f407"}) {
    const Recording recording = Recording::of(find_device("powersensor3"), 4100, {{"board", board}});
    // A line that falls quiet just there leaves no next stamp to check the frame before by.
    for (const bool pauses : {false, true}) {
      CAPTURE(std::string(board));
      PipelineRun run(recording.setup, 0.0);
      for (std::size_t frame = 0; frame < 4060; frame += 20) {
        const auto seconds = static_cast<double>(frame);
        run.apply(Input::Kind::drained, recording.wire.substr(frame * stamped_frame_bytes, 19 * stamped_frame_bytes),
                  seconds);
        if (pauses) run.apply(Input::Kind::drained, {}, seconds + 1);
      }
      run.apply(Input::Kind::ended);
      CHECK(run.pipeline.totals().gaps == 202);
      CHECK(run.pipeline.totals().frames + run.pipeline.totals().frames_lost == 4059);
    }
  }
}

TEST_CASE("powersensor3: jitter is no loss") {
  Recording recording = Recording::of(find_device("powersensor3"), 2000);
  sim::Random random(1);
  for (std::size_t frame = 0; frame < 2000; ++frame) {
    const std::size_t stamp = (50 * frame + random.below(frame < 1000 ? 4 : 12)) % 1024;
    recording.wire.replace(frame * stamped_frame_bytes, 2,
                           {static_cast<char>(0xF0 + stamp / 64), static_cast<char>(0x40 + stamp % 64)});
  }
  PipelineRun run(recording.setup, 0.0);
  run.feed(recording.wire.substr(0, 2000 * stamped_frame_bytes), [] { return 64; });
  CHECK(run.events.at(0).time > run.times[990]);
  CHECK(run.events.size() <= 6);  // It had to learn that the jitter grew.
}

TEST_CASE("powersensor3: a file is timed by its stamps and may end in the stop sign") {
  const TempDir dir;
  const Recording recording =
      Recording::of(find_device("powersensor3"), 100, {{"board", "f401"}, {"pairs", "off,gpu,off,on"}});
  const std::string wire = recording.wire.substr(0, 91 * stamped_frame_bytes) + "\xFF\x3F\xFF\x3F";
  const Arguments stream = program({"stream", "--device", "powersensor3", "--strict"});
  const Outcome outcome = run(stream + Arguments{dir.write("whole.bin", recording.setup.request.report + wire)});
  CHECK(outcome.status == 0);
  const Table log = Table::parse(outcome.out);
  CHECK(log.header == "time,gpu_W,line3_W");
  REQUIRE(log.rows.size() == 91);
  CHECK(log.rows[90][0] == near(0.005, 3e-4));
  check_contains(run(stream + Arguments{dir.write("frames.bin", wire)}).err, "does not begin with the report");
}

TEST_CASE("powersensor3: a firmware with another pace is followed") {
  const Recording recording = Recording::of(find_device("powersensor3"), 400);
  std::string every_fourth;
  for (std::size_t frame = 0; frame < 400; frame += 4)
    every_fourth += recording.wire.substr(frame * stamped_frame_bytes, stamped_frame_bytes);
  PipelineRun run(recording.setup, 0.0);
  run.feed(every_fourth, [] { return 50; });
  REQUIRE(run.times.size() == 100);
  CHECK(run.times[1] - run.times[0] == std::chrono::microseconds(200));
}

TEST_SUITE_BEGIN("threads");

TEST_CASE("powersensor3: a hardware marker comes back in a frame") {
  SimulatedMeter meter("powersensor3", {"--speed", "0.1"});
  Child stream(meter.stream_to_log());
  meter.wait_for_more_rows(1);
  CHECK(run(program({"mark", "plain"})).status == 0);
  CHECK(run(program({"mark", "--hardware", "kernel"})).status == 0);
  wait_until("the markers", [&] { return load_events(meter.events(), "marker").size() == 3; });
  CHECK(stream.stop(SIGTERM).status == 0);
  CHECK(meter.final_state() == "stopped");

  const std::vector<JsonObject> markers = load_events(meter.events(), "marker");
  CHECK(markers[2].text("hardware") == "true");
  CHECK(markers[2].number("time") > markers[1].number("time"));
  const Table log = Table::load(meter.log());
  CHECK(std::any_of(log.rows.begin(), log.rows.end(),
                    [&](const auto& row) { return row[0] == markers[2].number("time"); }));
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("live");

TEST_CASE("powersensor3: it is recovered from the middle of its records and shows clipping") {
  SimulatedMeter meter("powersensor3", {"--speed", "0.1", "--load", "constant:400", "--pairs", "on,off,off,off"});
  {
    const UniqueFd port = open_output(meter.port(), O_NOCTTY);
    REQUIRE(write_all(port.get(), "R"));
    sleep_seconds(0.1);
  }
  const Outcome outcome =
      run(meter.run({"--strict", "--", "sh", "-c", "$0 mark --hardware k; sleep 0.2", program({})[0]}));
  CHECK(outcome.status == 3);
  check_contains(outcome.err, "clipped samples on line0");
  CHECK(meter.results().list("markers", "label") == Arguments{"k", "hardware"});
  CHECK(meter.final_state() == "stopped");
}

TEST_SUITE_END();

}  // namespace powermeter::test
