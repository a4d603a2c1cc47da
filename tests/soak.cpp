// Long trials of the built program: soak [--virtual] faults|kills|days N [SEED]

#include <fcntl.h>

#include <array>
#include <atomic>
#include <cmath>
#include <csignal>
#include <thread>

#include <fmt/core.h>

#include "drivers/base/host_clock.hpp"
#include "firmware_sim/random.hpp"
#include "tests/support/simulated_meter.hpp"
#include "tests/support/virtual_clock.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::test {
namespace {

constexpr double period_seconds = 24 * 10 / 117647.06;

void require(bool condition, const std::string& message) {
  if (!condition) throw std::runtime_error(message);
}

/// Reads a pipe to its end, except while it is told to block.
class Consumer {
 public:
  explicit Consumer(int fd)
      : thread_([this, fd] {
          std::array<std::uint8_t, 4096> piece{};
          while (const std::size_t size = read_some(fd, piece, "the pipe")) {
            text_ += as_text(Bytes(piece).first(size));
            bytes_ += size;
            while (is_blocked_) sleep_seconds(0.01);
          }
        }) {}

  void block(double seconds) {
    is_blocked_ = true;
    sleep_seconds(seconds);
    is_blocked_ = false;
  }

  /// Waits for more than the queue holds, so the newest rows are flowing.
  void wait_for_rows() const {
    const std::size_t wanted = bytes_ + 50000;
    wait_until("rows", [&] { return bytes_ > wanted; });
  }

  std::string finish() {
    thread_.join();
    return text_;
  }

 private:
  std::string text_;
  std::atomic<std::size_t> bytes_ = 0;
  std::atomic<bool> is_blocked_ = false;
  std::jthread thread_;
};

/// Each hole in the log must have events that give its size, and no event may be without a hole.
void check_accounts(const Table& log, const Table& truth, const std::vector<JsonObject>& events) {
  const Match match = Match::of(log, truth);
  require(match.wrong_row_times.empty(), fmt::format("{} rows are wrong", match.wrong_row_times.size()));
  double reported_in_all = 0;
  double worst_miscount = 0;
  double never_made = 0;
  auto event = events.begin() + 1;
  for (std::size_t row = 1; row < log.rows.size(); ++row) {
    double reported = 0;
    // A reconnection bears the time of the row after its hole, and a gap that of the row before.
    for (; event + 1 != events.end() &&
           event->number("time") < log.rows[row][0] + (event->text("type") == "reconnect" ? 1e-4 : -1e-4);
         ++event) {
      reported += event->number("frames_lost") + (event->has("rows_dropped") ? event->number("rows_dropped") : 0);
    }
    const std::size_t before = match.frame_of_row[row - 1];
    const std::size_t after = match.frame_of_row[row];
    const double missed = std::round((truth.rows[after][0] - truth.rows[before][0]) / period_seconds) - 1;
    require(
        (missed > 0) == (reported > 0) && std::fabs(reported - missed) <= 3,
        fmt::format("after {:.6f}, {} frames are missing and {} are reported", log.rows[row - 1][0], missed, reported));
    reported_in_all += reported;
    worst_miscount = std::max(worst_miscount, std::fabs(reported - missed));
    never_made += missed - static_cast<double>(after - before - 1);
  }
  const JsonObject& summary = events.back();
  require(summary.number("frames_lost") + summary.number("rows_dropped") == reported_in_all,
          "the summary differs from the events");
  require(summary.number("frames") - summary.number("rows_dropped") == static_cast<double>(log.rows.size()),
          "the summary differs from the rows");
  fmt::print(
      "  {} rows, all true, + {} reported lost; the simulator made {} and was down for {}\n"
      "  worst miscount of a gap: {} frames; worst time: {:.2f} ms off\n",
      log.rows.size(), reported_in_all, log.rows.size() + match.frames_skipped(), never_made, worst_miscount,
      1e3 * *std::max_element(match.time_errors.begin(), match.time_errors.end()));
}

void soak_link(bool is_tcp, int first_fault, int faults, sim::Random& random) {
  SimulatedMeter meter("ardupower", is_tcp ? Arguments{"--tcp", "127.0.0.1:0"} : Arguments{});
  Pipe pipe;
  ::fcntl(pipe.write_end.get(), F_SETPIPE_SZ, 4096);
  Consumer consumer(pipe.read_end.get());
  Child child(meter.stream({"--events", meter.events(), "--buffer", "0.5s"}),
              {.out = std::exchange(pipe.write_end, {}).get()});

  const auto seconds = [&](double least, double most) { return fmt::format("{:.3f}", random.between(least, most)); };
  const std::vector<std::function<void()>> kinds{
      [&] { meter.inject("lose"); },
      [&] { meter.inject("unplug=" + seconds(0.1, 1)); },
      [&] { meter.inject(fmt::format("add={}", 1 + random.below(60))); },
      [&] { consumer.block(random.between(1, 2)); },
      [&] { meter.inject("mute=" + seconds(0.3, 1.5)); },
      [&] { meter.inject("reboot"); },
      // Not a multiple of the frame size, which can splice a row unseen.
      [&] { meter.inject(fmt::format("lose={}", 24 * random.below(30) + 1 + random.below(23))); },
      [&] {
        child.signal(SIGSTOP);
        sleep_seconds(random.between(0.5, 2.8));
        child.signal(SIGCONT);
      },
      [&] { meter.inject("stall=" + seconds(0.05, 1)); },
      [&] { meter.inject("hang"); },
  };
  consumer.wait_for_rows();
  for (int fault = first_fault; fault < first_fault + faults; ++fault) {
    sleep_seconds(random.between(0, 0.1));
    kinds[static_cast<std::size_t>(fault) % kinds.size()]();
    consumer.wait_for_rows();
  }
  consumer.wait_for_rows();
  const Outcome outcome = child.stop(SIGTERM);
  require(outcome.status == 0, outcome.err);
  fmt::print("{} faults over {}:\n", faults, is_tcp ? "TCP" : "a pseudo-terminal");
  check_accounts(Table::parse(consumer.finish()), meter.truth(), load_events(meter.events()));
}

void soak_faults(int faults, sim::Random& random) {
  const int over_tcp = faults * 3 / 10;
  soak_link(false, 0, faults - over_tcp, random);
  soak_link(true, faults - over_tcp, over_tcp, random);
}

void soak_kills(int kills, sim::Random& random) {
  SimulatedMeter meter("ardupower");
  const std::array<std::pair<std::string, std::string>, 3> formats{
      {{".csv", "cat"}, {".csv.gz", "zcat"}, {".csv.zst", "zstdcat"}}};
  std::vector<Table> logs;
  double worst_seconds = 0;
  for (int kill = 0; kill < kills; ++kill) {
    const auto& [ending, reader] = formats[static_cast<std::size_t>(kill) % formats.size()];
    const std::string path = meter.dir() / fmt::format("{}{}", kill, ending);
    Child child(meter.stream({"-o", path}));
    wait_until("the start", [&] { return !load_events(path + ".events.jsonl").empty(); });
    sleep_seconds(random.between(0, 1.5));
    const double killed_at = to_seconds(HostClock().now());
    child.stop(SIGKILL);

    const Outcome text = run({reader, path});
    require(text.status == 0, text.err);
    const Table& log = logs.emplace_back(Table::parse(text.out));
    const double kept_until =
        log.rows.empty() ? load_events(path + ".events.jsonl")[0].number("time") : log.rows.back()[0];
    worst_seconds = std::max(worst_seconds, killed_at - kept_until);
  }
  for (const Table& log : logs) {
    const Match match = Match::of(log, meter.truth());
    require(match.wrong_row_times.empty() && match.frames_skipped() == 0, "a log differs from the truth");
  }
  fmt::print("{} kills: every log is whole and true, and lacks at most the last {:.3f} s\n", kills, worst_seconds);
  require(worst_seconds <= 0.5, "that is too much");
}

void soak_days(int days) {
  const TempDir dir;
  const std::string minute = damaged(ardupower_frames(2400, 16)) + ardupower_frames(27000, 16);
  const Arguments stream = program({"stream", "--device", "ardupower", "-", "--rate", "490", "--calibration",
                                    dir.write("table.csv", ardupower_table(16))});
  for (const Arguments& output : {Arguments{"-o", "/dev/null", "--events", "/dev/null"},
                                  Arguments{"-o", dir / "log.csv.zst", "--every", "1s", "--rotate", "1h"}}) {
    Pipe pipe;
    Child child(stream + output, {.in = std::exchange(pipe.read_end, {}).get()});
    const auto feed = [&](int minutes) {
      for (int fed = 0; fed < minutes; ++fed) require(write_all(pipe.write_end.get(), minute), "the program ended");
      sleep_seconds(0.3);
      return std::pair{child.peak_mebibytes(), child.open_descriptors()};
    };
    const auto hour = feed(60);
    const auto end = feed(days * 24 * 60 - 60);
    pipe.write_end.reset();
    const Outcome outcome = child.wait();
    fmt::print("{}  after an hour: {:.1f} MiB, {} descriptors; after {} days: {:.1f} MiB, {} descriptors\n",
               outcome.err.substr(outcome.err.rfind("powermeter: ")), hour.first, hour.second, days, end.first,
               end.second);
    require(outcome.status == 0 && end.first <= hour.first + 0.5 && end.second <= hour.second, "it grew");
  }
}

}  // namespace
}  // namespace powermeter::test

int main(int argc, char** argv) try {
  using namespace powermeter::test;
  const bool is_virtual = argc > 1 && std::string_view(argv[1]) == "--virtual";
  if (is_virtual) start_virtual_clock();
  const Arguments arguments(argv + (is_virtual ? 2 : 1), argv + argc);
  const std::string trial = arguments.size() >= 2 ? arguments[0] : "";
  require(trial == "faults" || trial == "kills" || trial == "days",
          "usage: soak [--virtual] faults|kills|days N [SEED]");
  const int count = std::stoi(arguments[1]);
  powermeter::sim::Random random(arguments.size() > 2 ? std::stoull(arguments[2]) : 1);
  trial == "faults" ? soak_faults(count, random) : trial == "kills" ? soak_kills(count, random) : soak_days(count);
  stop_virtual_clock();
  return 0;
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "soak: %s\n", error.what()));
  return 1;
}
