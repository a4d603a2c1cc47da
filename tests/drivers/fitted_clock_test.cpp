#include "drivers/timing/fitted_clock.hpp"

#include <array>
#include <cmath>
#include <functional>

#include "analysis/results/percentile.hpp"
#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/pipeline_run.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::test {
namespace {

constexpr double board_byte_seconds = 10 / 117647.0;

/// A meter, a USB bridge, a kernel buffer and a sleeping reader, in made-up time. Each frame carries its number.
struct Scene {
  std::string device = "ardupower";
  std::size_t lines = 16;
  double speed = 1;
  double packet_seconds = 0.004;
  double busy_share = 0;  // Of wake-ups that come up to 4 ms late.
  double seconds = 10;
  double stop_at = 1e9;  // The reader is stopped for a while.
  double stop_seconds = 0;
  double hold_at = 1e9;  // The bridge keeps bytes back for a while.
  double hold_seconds = 0;
  std::size_t fault_at_byte = 0;
  std::size_t lost_bytes = 0;
  std::size_t added_bytes = 0;
  std::size_t read_bytes = 4095;
  std::uint64_t seed = 1;
  std::function<double(double)> shift = [](double /*cycle*/) {
    return 0.0;
  };                     // Of an LMG's frame, from its steady time.
  double slow_at = 1e9;  // The link takes 48 ms longer for half a second.
};

struct Verdict {
  std::vector<double> errors;
  std::size_t wrong_rows = 0;
  std::int64_t truly_lost = 0;
  Totals totals;
  std::vector<Event> events;

  double p99() { return percentile(errors, 99); }
  double worst() { return percentile(errors, 100); }
  [[nodiscard]] std::int64_t miscount() const {
    return std::abs(static_cast<std::int64_t>(totals.frames_lost) - truly_lost);
  }
};

class Stage {
 public:
  explicit Stage(const Scene& scene)
      : scene_(scene),
        is_lmg_(scene.device == "lmg450"),
        run_(setup_of(scene.device, scene.lines)),
        random_(scene.seed) {}

  Verdict play() {
    double now = 0;
    bool has_stopped = false;
    bool is_flowing = true;
    while (now < scene_.seconds) {
      if (now >= scene_.stop_at && !std::exchange(has_stopped, true)) {
        read(now += scene_.stop_seconds, Input::Kind::drained);
      } else if (is_flowing && !run_.pipeline.wants_every_arrival()) {
        read(now += is_lmg_ ? 0.075 : 0.095, Input::Kind::drained);
      }
      const double give_up = now + 0.1;
      do {
        now = (std::floor(now / scene_.packet_seconds + 1e-6) + 1) * scene_.packet_seconds;
        deliver(now);
      } while (kernel_.empty() && now < give_up);
      now +=
          random_.between(30e-6, 150e-6) + (random_.between(0, 1) < scene_.busy_share ? random_.between(0, 0.004) : 0);
      is_flowing = !kernel_.empty();
      read(now, is_flowing ? Input::Kind::fresh : Input::Kind::drained);
    }
    run_.apply(Input::Kind::stopped, {}, now);
    return judge();
  }

 private:
  [[nodiscard]] std::vector<std::uint16_t> counts_of(std::size_t number) const {
    std::vector<std::uint16_t> counts(scene_.lines);
    for (std::size_t line = 0; line < counts.size(); ++line) {
      counts[line] = static_cast<std::uint16_t>((line == 1 ? number / 1024 : number * (2 * line + 1)) % 1024);
    }
    return counts;
  }

  [[nodiscard]] double byte_seconds() const { return (is_lmg_ ? 10 / 57600.0 : board_byte_seconds) / scene_.speed; }
  [[nodiscard]] std::size_t frame_bytes() const { return run_.driver->format().frame_bytes; }

  [[nodiscard]] double time_of_byte(std::size_t index) const {
    if (!is_lmg_) return static_cast<double>(index + 1) * byte_seconds();
    const std::size_t frame = index / 24;
    return static_cast<double>(frame + 1) * 0.050015 / scene_.speed + scene_.shift(static_cast<double>(frame)) +
           static_cast<double>(index % 24 + 1) * byte_seconds();
  }

  void deliver(double now) {
    if (now >= scene_.hold_at && now < scene_.hold_at + scene_.hold_seconds) return;
    if (now >= scene_.slow_at && now < scene_.slow_at + 0.5) now -= 0.048;
    for (const double due = std::floor(now / scene_.packet_seconds + 1e-6) * scene_.packet_seconds;
         time_of_byte(sent_) <= due; ++sent_) {
      if (sent_ % frame_bytes() == 0) {
        const auto number = static_cast<float>(frame_number_++);
        frame_ = is_lmg_ ? lmg_frame(std::array{number, number, number, number})
                         : ardupower_frame(counts_of(frame_number_ - 1));
      }
      if (sent_ == scene_.fault_at_byte) kernel_.append(scene_.added_bytes, '\x55');
      const bool is_lost = sent_ >= scene_.fault_at_byte && sent_ < scene_.fault_at_byte + scene_.lost_bytes;
      if (!is_lost && kernel_.size() < 20000) kernel_ += frame_[sent_ % frame_bytes()];
    }
  }

  void read(double now, Input::Kind kind) {
    deliver(now);
    do {
      run_.apply(std::exchange(kind, Input::Kind::drained), std::string_view(kernel_).substr(0, scene_.read_bytes),
                 now);
      kernel_.erase(0, scene_.read_bytes);
    } while (!kernel_.empty());
  }

  Verdict judge() {
    Verdict verdict{{}, 0, 0, run_.pipeline.totals(), run_.events};
    std::size_t number = 0;
    for (std::size_t row = 0; row < run_.times.size(); ++row) {
      REQUIRE((row == 0 || run_.times[row] > run_.times[row - 1]));
      const std::size_t cell = row * scene_.lines;
      const std::size_t claimed =
          is_lmg_ ? static_cast<std::size_t>(run_.values[cell]) : run_.counts[cell] + 1024U * run_.counts[cell + 1];
      const std::vector<std::uint16_t> expected = counts_of(claimed);
      if (is_lmg_ ? run_.values[cell] != run_.values[cell + 3]
                  : !std::equal(expected.begin(), expected.end(), &run_.counts[cell])) {
        ++verdict.wrong_rows;
        continue;
      }
      number = claimed;
      verdict.errors.push_back(
          std::fabs(to_seconds(run_.times[row].time_since_epoch()) - time_of_byte((number + 1) * frame_bytes() - 1)));
    }
    verdict.truly_lost = static_cast<std::int64_t>(number + 1 - run_.times.size());
    return verdict;
  }

  Scene scene_;
  bool is_lmg_;
  PipelineRun run_;
  sim::Random random_;
  std::size_t sent_ = 0;
  std::size_t frame_number_ = 0;
  std::string frame_;
  std::string kernel_;
};

}  // namespace

TEST_CASE("clock: packets and a crystal that is off leave the times true and report no gap") {
  for (const double packet_seconds : {0.001, 0.004, 0.016}) {
    for (const double speed : {0.98, 1.0, 1.02}) {
      for (std::uint64_t seed = 1; seed <= sweep(3); ++seed) {
        INFO("packets of ", packet_seconds, ", speed ", speed, ", seed ", seed);
        Verdict verdict =
            Stage({.speed = speed, .packet_seconds = packet_seconds, .busy_share = 0.3, .seed = seed}).play();
        CHECK(verdict.worst() < 0.0005);
        CHECK(verdict.events.empty());
        CHECK(verdict.truly_lost == 0);
      }
    }
  }
}

TEST_CASE("clock: the LMG is timed from the part of a frame that comes first") {
  Verdict usual = Stage({.device = "lmg450", .lines = 4}).play();
  CHECK(usual.worst() < 0.0005);
  CHECK(usual.events.empty());
  Verdict coarse =
      Stage({.device = "lmg450", .lines = 4, .speed = 1.02, .packet_seconds = 0.016, .seconds = 60}).play();
  // Only one frame in four is split by a packet this long, so the fit takes a while to find one.
  CHECK(coarse.worst() < 0.016);
  CHECK(percentile(coarse.errors, 97) < 0.001);
  CHECK(coarse.events.empty());
}

TEST_CASE("clock: a stall that overflows the kernel is one gap of the right size") {
  // Steps of 4 ms move the splice through a frame, and onto the place where framing cannot see it.
  for (int shift = 0; shift < sweep(30); ++shift) {
    for (const std::size_t lines : {2U, 16U}) {
      INFO(lines, " lines, shift ", shift);
      Verdict verdict =
          Stage({.lines = lines, .busy_share = 0.2, .seconds = 5, .stop_at = 1, .stop_seconds = 2.5 + 0.004 * shift})
              .play();
      CHECK(verdict.wrong_rows == 0);
      CHECK(verdict.worst() < 0.0005);
      CHECK(verdict.truly_lost > 300);
      CHECK(verdict.miscount() <= 1);
      CHECK(verdict.events.size() == 1);
    }
  }
}

TEST_CASE("clock: the first drains after the start do not tilt the fit") {
  constexpr double period = 24 * board_byte_seconds;
  FittedClock clock({.nominal_period_seconds = period});
  for (int packet = 1; packet < 200; packet += clock.wants_every_arrival() ? 1 : 24) {
    const double position = packet * 0.004 / period;
    const bool has_slept = !clock.wants_every_arrival();
    const double now = packet * 0.004 + (has_slept ? 0.001 : 0);
    clock.observe({position, now, has_slept ? Delivery::drained : Delivery::fresh});
    while (const std::optional<FrameTiming> timing = clock.next_timing(static_cast<FrameNumber>(position), now, false))
      CHECK(timing->period_seconds == near(period, 1e-4));
  }
}

TEST_CASE("clock: a stall in the first quarter second does not tilt the fit") {
  for (const double stop_at : {0.005, 0.05, 0.15, 0.24}) {
    INFO("stopped at ", stop_at);
    Verdict verdict = Stage({.seconds = 5, .stop_at = stop_at, .stop_seconds = 2.5}).play();
    CHECK(verdict.wrong_rows == 0);
    CHECK(verdict.worst() < 0.002);
    CHECK(verdict.miscount() <= 1);
  }
}

TEST_CASE("clock: a delay with no loss is no gap") {
  for (const Scene& scene : {Scene{.stop_at = 2, .stop_seconds = 1.2}, Scene{.hold_at = 2, .hold_seconds = 0.05},
                             Scene{.hold_at = 2, .hold_seconds = 1.5},
                             Scene{.device = "lmg450", .lines = 4, .stop_at = 2, .stop_seconds = 2.5},
                             Scene{.device = "lmg450", .lines = 4, .hold_at = 2, .hold_seconds = 0.53}}) {
    Verdict verdict = Stage(scene).play();
    CHECK(verdict.events.empty());
    CHECK(verdict.truly_lost == 0);
    CHECK(verdict.worst() < 0.0005);
  }
}

TEST_CASE("clock: lost and added bytes are counted in frames and leave later times true") {
  for (const std::size_t at : {1500U, 30000U, 30007U, 30500U, 31000U}) {
    for (const auto& [lost, added] : std::array<std::pair<std::size_t, std::size_t>, 7>{
             {{1, 0}, {50, 0}, {700, 0}, {4800, 0}, {10001, 0}, {0, 1}, {0, 100}}}) {
      const Scene scene{.seconds = 5, .fault_at_byte = at, .lost_bytes = lost, .added_bytes = added};
      INFO("at byte ", at, ": ", scene.lost_bytes, " lost, ", scene.added_bytes, " added");
      Verdict verdict = Stage(scene).play();
      CHECK(verdict.wrong_rows == 0);
      CHECK(verdict.miscount() == 0);
      CHECK(verdict.worst() < 0.0005);
      CHECK(verdict.events.size() == 1);
    }
  }
}

TEST_CASE("clock: noise soon after the start on a busy host is one gap and does not tilt the fit") {
  for (std::size_t seed = 1; seed <= sweep(30); ++seed) {
    INFO("seed ", seed);
    Verdict verdict = Stage({.busy_share = 0.3,
                             .seconds = 4,
                             .fault_at_byte = 5000 + 137 * (seed % 60),
                             .added_bytes = 12 + seed % 50,
                             .seed = seed})
                          .play();
    CHECK(verdict.miscount() == 0);
    CHECK(verdict.events.size() == 1);
    CHECK(verdict.worst() < 0.0005);
  }
}

TEST_CASE("clock: a damaged frame is counted even if the fit was a little late") {
  constexpr double period = 24 * board_byte_seconds;
  FittedClock clock({.nominal_period_seconds = period});
  for (int packet = 1; packet < 1000; ++packet) {
    const double position = packet * 0.004 / period;
    const double now = packet * 0.004 + (packet < 500 ? 0.0013 : 0);
    if (packet == 500) clock.note_damage(static_cast<FrameNumber>(position) - 1, 1);
    clock.observe({position, now, Delivery::fresh});
    while (const std::optional<FrameTiming> timing =
               clock.next_timing(static_cast<FrameNumber>(position), now, false)) {
      REQUIRE(timing->frames_missed == 0);
    }
  }
}

TEST_CASE("clock: lateness that crept up is a wrong slope and no loss") {
  constexpr double period = 24 * board_byte_seconds;
  FittedClock clock({.nominal_period_seconds = period});
  double error = 1;
  for (int packet = 1; packet < 2000; packet += clock.wants_every_arrival() ? 1 : 25) {
    // A link that becomes 2 ms quicker tilts a young fit.
    const double position = packet * 0.004 / period;
    const double now = packet * 0.004 + (packet < 200 ? 0.002 : 0);
    clock.observe({position, now, Delivery::fresh});
    while (const std::optional<FrameTiming> timing =
               clock.next_timing(static_cast<FrameNumber>(position), now, false)) {
      REQUIRE(timing->keep);
      error = std::fabs(timing->first_seconds - static_cast<double>(timing->first + 1) * period);
    }
  }
  CHECK(error < 0.0001);
}

TEST_CASE("clock: a loss of whole frames while we sleep is reported with its uncertainty") {
  Verdict verdict = Stage({.seconds = 5, .fault_at_byte = 30007, .lost_bytes = 48}).play();
  REQUIRE(verdict.events.size() == 1);
  const Event& gap = verdict.events[0];
  CHECK(gap.cause == Event::Cause::missing_bytes);
  CHECK(gap.frames_lost == 2);
  CHECK(std::fabs(to_seconds(gap.time.time_since_epoch()) - 30007 * board_byte_seconds) <= to_seconds(gap.uncertainty));
  CHECK(to_seconds(gap.uncertainty) < 0.11);
}

TEST_CASE("clock: LMG frames that vanish whole are found by the clock alone") {
  for (const std::size_t first : {40U, 41U}) {
    for (const std::size_t frames : {1U, 2U, 15U}) {
      INFO(frames, " frames from ", first);
      Verdict verdict =
          Stage({.device = "lmg450", .lines = 4, .fault_at_byte = 24 * first, .lost_bytes = 24 * frames}).play();
      REQUIRE(verdict.events.size() == 1);
      CHECK(verdict.events[0].frames_lost == frames);
      CHECK(verdict.worst() < 0.0005);
    }
  }
}

TEST_CASE("clock: an LMG frame that is spliced across a silence is dropped") {
  for (const std::size_t first : {40U, 41U}) {
    Verdict verdict =
        Stage({.device = "lmg450", .lines = 4, .fault_at_byte = 24 * first + 13, .lost_bytes = 24 * 8UL}).play();
    CHECK(verdict.wrong_rows == 0);
    CHECK(verdict.truly_lost == 9);
    CHECK(verdict.miscount() == 0);
    CHECK(verdict.worst() < 0.0005);
  }
}

TEST_CASE("clock: an LMG cycle that is tied to the mains gives no gap and is followed") {
  struct Case {
    const char* name;
    std::function<double(double)> shift;
    double usual_error;
  };
  for (const Case& test : std::vector<Case>{
           {"60 and 40 ms in turn", [](double cycle) { return 0.01 * std::fmod(cycle, 2); }, 0.011},
           {"40 and 60 ms in turn", [](double cycle) { return 0.01 * std::fmod(cycle + 1, 2); }, 0.011},
           {"always 60 ms", [](double cycle) { return 0.01 * cycle; }, 0.001},
           {"always 40 ms", [](double cycle) { return -0.01 * cycle; }, 0.001},
           {"from 50 to 60 ms", [](double cycle) { return 0.01 * std::max(cycle - 300, 0.0); }, 0.001},
           {"from 50 to 53 ms", [](double cycle) { return 0.003 * std::max(cycle - 300, 0.0); }, 0.001},
           {"one cycle 30 ms longer", [](double cycle) { return cycle > 300 ? 0.03 : 0; }, 0.001},
           {"the first frame late", [](double cycle) { return cycle == 0 ? 0.02 : 0; }, 0.001},
       }) {
    INFO(std::string(test.name));
    Verdict verdict = Stage({.device = "lmg450", .lines = 4, .seconds = 120, .shift = test.shift}).play();
    CHECK(verdict.events.size() == 0);
    CHECK(percentile(verdict.errors, 98) < test.usual_error);
  }
}

TEST_CASE("clock: noise on an LMG's line is not taken for cycles") {
  for (const std::size_t added : {12U, 20U, 100U}) {
    for (const std::size_t at : {24U * 60, 24U * 61, 24U * 60 + 9}) {
      INFO(added, " bytes at ", at);
      Verdict verdict =
          Stage({.device = "lmg450", .lines = 4, .seconds = 30, .fault_at_byte = at, .added_bytes = added}).play();
      CHECK(verdict.events.size() == 1);
      CHECK(verdict.miscount() == 0);
      CHECK(verdict.worst() < 0.001);
    }
  }
}

TEST_CASE("clock: a link that is slower for a while has lost nothing") {
  Verdict verdict = Stage({.slow_at = 3}).play();
  CHECK(verdict.events.empty());
  CHECK(verdict.worst() < 0.0005);
}

TEST_CASE("clock: frames that are missing at the very end are a gap") {
  for (const Scene& scene : {Scene{.seconds = 5, .hold_at = 4, .hold_seconds = 9},
                             Scene{.device = "lmg450", .lines = 4, .seconds = 5, .hold_at = 4, .hold_seconds = 9}}) {
    const Verdict verdict = Stage(scene).play();
    REQUIRE(verdict.events.size() == 1);
    CHECK(to_seconds(verdict.events[0].duration) == doctest::Approx(1.05).epsilon(0.08));
  }
}

TEST_CASE("clock: a link that overflows while it catches up loses only what follows its backlog") {
  for (int shift = 0; shift < 6; ++shift) {
    Verdict verdict = Stage({.hold_at = 2, .hold_seconds = 1.9 + 0.004 * shift, .read_bytes = 2048}).play();
    CHECK(verdict.miscount() <= 1);
    CHECK(verdict.events.size() == 1);
    CHECK((verdict.worst() < 0.0005 || to_seconds(verdict.events.at(0).uncertainty) > 0));
    CHECK(percentile(verdict.errors, 99.9) < 0.0005);
  }
}

TEST_CASE("clock: a host that is late for a while by varying amounts has lost nothing") {
  constexpr double period = 24 * board_byte_seconds;
  FittedClock clock({.nominal_period_seconds = period});
  sim::Random random(1);
  for (int packet = 1; packet < 2000; ++packet) {
    const double position = packet * 0.004 / period;
    const double now = packet * 0.004 + (packet > 500 && packet < 800 ? random.between(0.0018, 0.0039) : 0.0001);
    clock.observe({position, now, Delivery::fresh});
    while (const std::optional<FrameTiming> timing =
               clock.next_timing(static_cast<FrameNumber>(position), now, false)) {
      REQUIRE(timing->keep);
    }
  }
  CHECK(!clock.wants_every_arrival());
}

TEST_CASE("clock: a week with a crystal that follows the day's warmth" * doctest::test_suite("plain")) {
  constexpr double period = 24 * board_byte_seconds;
  // The pace swings by 50 ppm either way, every hour.
  const auto true_time = [](double position) {
    const double steady = position * period;
    return steady + 50e-6 * 573 * std::sin(steady / 573);
  };
  FittedClock clock({.nominal_period_seconds = 1.0 / 480});
  sim::Random random(1);
  double worst = 0;
  bool is_unbroken = true;
  FrameNumber timed = 0;
  for (double position = 1; position * period < 7 * 86400;) {
    position += clock.wants_every_arrival() ? 1.96 : 47.06;
    const double now =
        true_time(position) + random.between(30e-6, 200e-6) + (random.below(10) == 0 ? random.between(0, 0.0039) : 0);
    clock.observe({position, now, Delivery::fresh});
    while (const std::optional<FrameTiming> timing =
               clock.next_timing(static_cast<FrameNumber>(position), now, false)) {
      is_unbroken = is_unbroken && timing->keep && timing->first == std::exchange(timed, timing->end);
      worst = std::max(worst, std::fabs(timing->first_seconds - true_time(static_cast<double>(timing->first + 1))));
    }
  }
  CHECK(is_unbroken);
  CHECK(timed > 296000000);
  CHECK(worst < 0.0005);
}

}  // namespace powermeter::test
