#include "tests/support/made_links.hpp"

#include <cmath>
#include <map>

#include <fmt/core.h>

#include "drivers/meters/devices.hpp"
#include "drivers/recording/description.hpp"
#include "drivers/stream/pipeline.hpp"
#include "firmware_sim/random.hpp"
#include "tests/support/model_bench.hpp"

namespace powermeter::test {
namespace {

constexpr double longest_link_seconds = 21;
constexpr double link_began_seconds = 1000;

const Recording& recording_of(const Device& device) {
  static std::map<const Device*, Recording> recordings;
  if (!recordings.contains(&device)) {
    const Table truth = Recording::of(device, 300).truth;
    const double period = (truth.rows[299][0] - truth.rows[199][0]) / 100;
    recordings[&device] = Recording::of(device, static_cast<std::size_t>(longest_link_seconds / period));
  }
  return recordings.at(&device);
}

struct Handover {
  double seconds;
  std::size_t end;  // In the bytes that were not lost.
};

class LinkPlayer {
 public:
  LinkPlayer(const MadeLink& link, bool wants_capture)
      : link_(link),
        recording_(recording_of(*link.device)),
        random_(link.seed),
        driver_(link.device->make_driver(recording_.setup.request)),
        pipeline_(recording_.setup, *driver_, [this](const Event& event) { outcome_.gaps.push_back(event); }) {
    if (wants_capture) outcome_.capture = "powermeter capture 1\n" + format_capture_header(recording_.setup) + "\n";
  }

  LinkOutcome play() {
    send();
    read();
    judge();
    return std::move(outcome_);
  }

 private:
  [[nodiscard]] std::size_t bytes_by(double seconds) const {
    const std::vector<double>& times = recording_.byte_seconds;
    return static_cast<std::size_t>(std::upper_bound(times.begin(), times.end(), seconds * link_.speed) -
                                    times.begin());
  }
  [[nodiscard]] double time_of_frame(std::size_t frame) const { return recording_.truth.rows[frame][0] / link_.speed; }

  void send() {
    const std::vector<std::vector<double>>& truth = recording_.truth.rows;
    while (time_of_frame(frames_) < link_.seconds) ++frames_;
    outcome_.period_seconds = (time_of_frame(frames_) - time_of_frame(0)) / static_cast<double>(frames_);
    const std::size_t frame_bytes = recording_.wire.size() / truth.size();
    const std::size_t size =
        link_.device->pacing == Pacing::by_arrival ? bytes_by(time_of_frame(frames_) - 0.5) : frames_ * frame_bytes;
    const std::size_t lost_from = bytes_by(link_.mute_at);
    const std::size_t lost = bytes_by(link_.mute_at + link_.mute_seconds) - lost_from;
    wire_ = recording_.wire.substr(0, size).erase(lost_from, lost);

    const double phase = random_.between(0, 1);
    double due = 0;
    double arrival = 0;
    for (std::size_t sent = 0; sent < size;) {
      const double oldest = recording_.byte_seconds[sent] / link_.speed;
      const auto next_multiple = [&](double seconds, double step) {
        return (std::ceil(seconds / step - phase) + phase) * step;
      };
      const double lump_ends = next_multiple(oldest + 1e-9, link_.packet_seconds);
      const std::size_t before = std::exchange(sent, std::min(bytes_by(lump_ends), size));
      if (before >= lost_from && sent <= lost_from + lost) continue;
      const double leaves = link_.batch_seconds > 0 ? next_multiple(lump_ends, link_.batch_seconds) : lump_ends;
      const double delay =
          random_.between(30e-6, 150e-6) - link_.mean_delay_seconds * std::log(1 - random_.between(0, 1));
      if (std::exchange(due, leaves) != leaves) arrival = std::max(arrival, leaves + delay);
      if (leaves >= link_.stall_at && link_.stall_seconds > 0)
        arrival =
            std::max(arrival, link_.stall_at + link_.stall_seconds + (leaves - link_.stall_at) / link_.catch_up_speed);
      if (handovers_.empty() || handovers_.back().seconds < arrival) handovers_.push_back({arrival, 0});
      handovers_.back().end = sent - std::min(lost, sent - std::min(sent, lost_from));
      outcome_.largest_delay_seconds = std::max(outcome_.largest_delay_seconds, arrival - oldest);
    }
  }

  /// As the live reader does: asleep while the clock allows it, and with a look at the port after a silence.
  void read() {
    double now = handovers_.front().seconds;
    const double sleep_time = std::min(0.096, 2048 * link_.seconds / static_cast<double>(wire_.size()));
    for (bool is_flowing = false; next_ < handovers_.size();) {
      if (link_.reader_sleeps && is_flowing && !pipeline_.wants_every_arrival())
        drain(Input::Kind::drained, now = std::min(now + sleep_time, handovers_.back().seconds));
      if (next_ == handovers_.size()) break;
      const double give_up = now + (!link_.reader_sleeps ? 1e9 : pipeline_.has_undecided_bytes() ? 0.03 : 0.1);
      is_flowing = handovers_[next_].seconds <= give_up;
      now = std::clamp(handovers_[next_].seconds, now, give_up);
      drain(is_flowing ? Input::Kind::fresh : Input::Kind::drained, now);
    }
    apply(Input::Kind::drained, now + 0.03, {});
    apply(Input::Kind::stopped, now + 0.03, {});
  }

  void drain(Input::Kind kind, double& now) {
    while (next_ < handovers_.size() && handovers_[next_].seconds <= now) ++next_;
    const std::size_t end = next_ > 0 ? handovers_[next_ - 1].end : 0;
    do {
      const std::size_t size = std::min(end - read_, link_.read_bytes);
      apply(std::exchange(kind, Input::Kind::drained), now, std::string_view(wire_).substr(read_, size));
      read_ += size;
      now += 20e-6;
    } while (read_ < end);
  }

  void apply(Input::Kind kind, double seconds, std::string_view bytes) {
    const Nanos time = from_seconds(link_began_seconds + seconds);
    std::copy(bytes.begin(), bytes.end(), pipeline_.space().begin());
    pipeline_.apply({kind, time, pipeline_.space().first(bytes.size())});
    if (pipeline_.take(rows_)) times_.insert(times_.end(), rows_.times.begin(), rows_.times.end());
    if (outcome_.capture.empty()) return;
    outcome_.capture += static_cast<char>(kind);
    append_little_endian(outcome_.capture, static_cast<std::uint64_t>(time.count()), 8);
    append_little_endian(outcome_.capture, bytes.size(), 4);
    outcome_.capture += bytes;
  }

  /// Rows before the loss are counted from the first frame, and those after it from the last.
  void judge() {
    outcome_.rows_missing = static_cast<std::int64_t>(frames_) - std::ssize(times_);
    for (std::size_t row = 0; row < times_.size(); ++row) {
      const bool is_after = link_.mute_seconds > 0 &&
                            time_of_frame(row + frames_ - times_.size()) > link_.mute_at + link_.mute_seconds - 0.005;
      const double truth = time_of_frame(is_after ? row + frames_ - times_.size() : row);
      const double seconds = seconds_between({}, times_[row]) - link_began_seconds;
      // Next to the loss, either count may be the right one.
      const bool is_beside =
          link_.mute_seconds > 0 && std::fabs(time_of_frame(row) - link_.mute_at) < 0.01 + 2 * outcome_.period_seconds;
      if (!is_beside) outcome_.worst_error_seconds = std::max(outcome_.worst_error_seconds, std::fabs(seconds - truth));
    }
  }

  const MadeLink& link_;
  const Recording& recording_;
  sim::Random random_;
  LinkOutcome outcome_;
  std::unique_ptr<Driver> driver_;
  Pipeline pipeline_;
  std::size_t frames_ = 0;
  std::string wire_;
  std::vector<Handover> handovers_;
  std::size_t next_ = 0;
  std::size_t read_ = 0;
  Rows rows_;
  std::vector<Time> times_;
};

}  // namespace

MadeLink MadeLink::of(std::uint64_t seed) {
  sim::Random random(~seed);
  const auto one_of = [&](std::initializer_list<double> choices) {
    return choices.begin()[random.below(choices.size())];
  };
  std::vector<const Device*> started;
  for (const Device& device : devices()) {
    if (device.pacing != Pacing::by_asking && !device.only_talks) started.push_back(&device);
  }
  MadeLink link{.device = started[seed % started.size()], .seed = seed};
  link.speed = 1 + one_of({1e-4, 0.002, 0.02}) * random.between(-1, 1);
  link.packet_seconds = one_of({0.001, 0.004});
  const std::size_t kind = random.below(4);
  if (kind < 2) link.batch_seconds = kind == 0 ? random.between(0.016, 0.2) : one_of({0.016, 0.05, 0.1, 0.1024, 0.2});
  link.mean_delay_seconds = kind < 2 ? one_of({0, 0.0005}) : kind == 2 ? 0.003 : 0.02;
  link.read_bytes = random.below(2) == 0 ? 4095 : 100000;
  link.reader_sleeps = random.below(2) == 0;
  link.seconds = random.between(5, 19);
  return link;
}

MadeLink MadeLink::stalling(std::uint64_t seed) {
  sim::Random random(seed);
  MadeLink link = of(seed);
  link.batch_seconds = 0;
  link.mean_delay_seconds = 0.0003;
  link.seconds = 10;
  link.stall_at = random.between(0, random.below(2) == 0 ? 0.3 : 4);
  link.stall_seconds = random.between(0.01, random.below(2) == 0 ? 0.2 : 1.5);
  link.catch_up_speed = 1 + std::exp(random.between(-0.5, 5));
  return link;
}

MadeLink MadeLink::with_loss(double lost_seconds) const {
  // There must be a frame on each side.
  const double margin = device->pacing == Pacing::by_arrival ? 1.1 : 0.1;
  MadeLink link = *this;
  link.mute_at = sim::Random(seed).between(margin, seconds - lost_seconds - margin - 0.2);
  link.mute_seconds = lost_seconds;
  return link;
}

std::string MadeLink::describe() const {
  return fmt::format(
      "seed {}: {} at speed {:.5f}, packets of {} s, batches of {:.4f} s, delays of {} s, reads of {}{}, {:.1f} s",
      seed, device->name, speed, packet_seconds, batch_seconds, mean_delay_seconds, read_bytes,
      reader_sleeps ? ", sleeping" : "", seconds);
}

LinkOutcome play(const MadeLink& link, bool wants_capture) {
  return LinkPlayer(link, wants_capture).play();
}

}  // namespace powermeter::test
