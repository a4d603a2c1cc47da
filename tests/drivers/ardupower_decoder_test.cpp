#include <fmt/core.h>

#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/child.hpp"
#include "tests/support/pipeline_run.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::test {
namespace {

using namespace std::string_literals;
using Counts = std::vector<std::uint16_t>;

struct FaultyStream {
  std::string wire;
  Counts provable;  // Of the frames that are whole, and followed by a sync byte.
  std::size_t faults = 0;
};

/// One fault in every hundred frames, leaving out the two that framing cannot reveal.
FaultyStream make_faulty_stream(std::size_t frames, std::size_t lines) {
  sim::Random random(lines);
  FaultyStream stream;
  for (std::size_t made = 0; made < frames; made += 100, ++stream.faults) {
    std::vector<Counts> counts(100, Counts(lines));
    std::string stretch;
    for (Counts& frame : counts) {
      for (std::uint16_t& count : frame) count = static_cast<std::uint16_t>(random.below(1024));
      stretch += ardupower_frame(frame);
    }
    const std::size_t size = stretch.size() / 100;
    const std::size_t at = (10 + random.below(75)) * size + random.below(size);
    std::size_t first = (at - 1) / size;  // A fault at a sync byte takes the proof of the frame before.
    std::size_t last = first;
    if (random.below(3) == 0) {
      const auto byte = static_cast<char>(at % size == 1 ? random.byte() / 2 : random.byte());
      stretch.insert(at, 1, byte);
      // An added sync byte at a frame's end does no harm.
      if (at % size == 0 && (byte & 0x80) != 0) first = last + 1;
    } else {
      std::size_t lost = random.below(2) == 0 ? 1 : 1 + random.below(4 * size);
      if (lost % size == 0) ++lost;
      stretch.erase(at, lost);
      last = (at + lost - 1) / size;
    }
    stream.wire += stretch;
    for (std::size_t frame = 0; frame < counts.size(); ++frame) {
      if (frame < first || frame > last)
        stream.provable.insert(stream.provable.end(), counts[frame].begin(), counts[frame].end());
    }
  }
  return stream;
}

}  // namespace

TEST_CASE("ardupower decoder: cases") {
  struct Case {
    const char* name;
    std::string wire;
    Input::Kind end;
    Counts counts;
    std::uint64_t discarded;
  };
  const std::string a = "\xBC\x2C\x2A";  // 700 and 300
  const std::string b = "\x81\x02\x00"s;
  const auto ended = Input::Kind::ended;
  for (const Case& test : std::vector<Case>{
           {"two frames", a + b, ended, {700, 300, 1, 2}, 0},
           {"bit 6 of the third byte is unused", "\xBC\x2C\x6A", ended, {700, 300}, 0},
           {"bytes before the first sync byte are no loss", "\x2C\x2A" + b, ended, {1, 2}, 0},
           {"a lost byte", "\xBC\x2A" + b, ended, {1, 2}, 2},
           {"an added byte", "\xBC\x2C\x11\x2A" + b, ended, {1, 2}, 4},
           {"a lost sync byte", a + "\x02\x00"s + b, ended, {1, 2}, 5},
           {"a frame cut short by the end of a file", a + "\x81\x02", ended, {700, 300}, 2},
           {"a frame cut short by our own stop", a + "\x81\x02", Input::Kind::stopped, {700, 300}, 0},
           {"a frame that our stop left unproven", a + b, Input::Kind::stopped, {700, 300}, 0},
       }) {
    for (const std::size_t read_size : {1U, 2U, 100U}) {
      INFO(std::string(test.name), ", in reads of ", read_size);
      PipelineRun run(setup_of("ardupower", 2), 1.0);
      run.feed(
          test.wire, [&] { return read_size; }, test.end);
      CHECK(run.counts == test.counts);
      CHECK(run.pipeline.totals().bytes_discarded == test.discarded);
      CHECK(run.events.size() == (test.discarded > 0 ? 1 : 0));
    }
  }
}

TEST_CASE("ardupower decoder: faults give no wrong row and cost no provable frame") {
  for (std::size_t lines = 1; lines <= 16; ++lines) {
    const FaultyStream stream =
        make_faulty_stream(lines == 1 || lines == 5 || lines == 16 ? sweep(200000) : 5000, lines);
    for (const std::size_t longest_read : {64U, 60000U}) {
      INFO(lines, " lines, in reads of up to ", longest_read);
      sim::Random random(longest_read);
      PipelineRun run(setup_of("ardupower", lines), 1.0);
      run.feed(stream.wire, [&] { return 1 + random.below(longest_read); });
      CHECK(run.counts == stream.provable);
      CHECK(run.pipeline.totals().resyncs == stream.faults);
    }
  }
}

TEST_CASE("ardupower decoder: a burst of noise is one gap and invents next to no row" * doctest::test_suite("plain")) {
  for (std::size_t lines = 1; lines <= 16; ++lines) {
    INFO(lines, " lines");
    const std::size_t bursts = 2000;
    const Counts counts(lines, 777);
    std::string clean;
    for (int frame = 0; frame < 40; ++frame) clean += ardupower_frame(counts);
    sim::Random random(lines);
    std::string wire;
    for (std::size_t burst = 0; burst < bursts; ++burst)
      wire += with_noise(clean, clean.size() / 2 + random.below(clean.size() / 40), random);
    PipelineRun run(setup_of("ardupower", lines), 1.0);
    run.feed(wire, [&] { return 1 + random.below(100); });
    std::size_t wrong_rows = 0;
    for (std::size_t cell = 0; cell < run.counts.size(); cell += lines)
      wrong_rows += std::equal(counts.begin(), counts.end(), &run.counts[cell]) ? 0U : 1U;
    MESSAGE("wrong rows: ", wrong_rows);
    CHECK(wrong_rows <= bursts / 100);
    CHECK(static_cast<double>(run.events.size()) == near(static_cast<double>(bursts), 0.006));
    // The frame that it falls in, and 16 bytes on each side.
    CHECK(run.times.size() * clean.size() / 40 >= bursts * (clean.size() - 32 - 4 * clean.size() / 40));
  }
}

TEST_CASE("ardupower decoder: a damaged frame keeps its place in time and is counted") {
  std::string wire = ardupower_frames(5, 16);
  PipelineRun run(setup_of("ardupower", 16), 0.25);
  run.feed(wire.erase(2 * 24 + 7, 1), [] { return 1000; });
  using std::chrono::milliseconds;
  CHECK(run.times == std::vector{Time(), Time(milliseconds(250)), Time(milliseconds(750)), Time(milliseconds(1000))});
  REQUIRE(run.events.size() == 1);
  CHECK(run.events[0].cause == Event::Cause::damage);
  CHECK(run.events[0].time == Time(milliseconds(250)));
  CHECK(run.events[0].duration == milliseconds(500));
  CHECK(run.events[0].frames_lost == 1);
}

TEST_CASE("ardupower decoder: the reference captures give their counts") {
  for (const std::string& folder : reference_folders()) {
    for (const int lines : {1, 5, 16}) {
      const std::string stem = fmt::format("{}/ardupower-{}", folder, lines);
      INFO(stem);
      const Outcome outcome = run(program(
          {"stream", "--device", "ardupower", stem + ".bin", "--lines", fmt::format("0-{}", lines - 1), "--strict"}));
      REQUIRE(outcome.status == 0);
      Table decoded = Table::parse(outcome.out);
      for (std::vector<double>& row : decoded.rows) row.erase(row.begin());
      CHECK(decoded.rows.size() == 300);
      CHECK(decoded.rows == Table::load(stem + ".counts.csv").rows);
    }
  }
}

}  // namespace powermeter::test
