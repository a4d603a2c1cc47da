#include "drivers/meters/host/driver.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/stream/facts.hpp"
#include "drivers/stream/polled_driver.hpp"

namespace powermeter::host {
namespace {

using namespace std::chrono_literals;

// No chip takes this much, so such a step is a counter's reset and not its wrap.
constexpr double most_watts = 3000;

std::string key_of(std::string_view kind, std::size_t line) {
  return fmt::format("{} {:03}", kind, line);
}

/// Turns a sensor's readings into watts.
struct Channel {
  Sensor sensor;
  std::optional<double> joules{};
  Nanos read_at{};
  double watts = 0;

  /// A counter gives its mean since the last sound reading. Throws `Error`.
  double read(const Link& link, Nanos cycle) {
    const double value = sensor.read();
    if (!sensor.counts_joules) return value;
    const double seconds = to_seconds(link.now() - read_at);
    read_at += from_seconds(seconds);
    const std::optional<double> before = std::exchange(joules, value);
    if (!before) return std::nan("");
    const bool went_back = value < *before;
    const double mean = (value - *before + (went_back ? sensor.wraps_at : 0)) / seconds;
    if (mean < 0 || (sensor.wraps_at > 0 && mean * (went_back ? 1 : std::min(seconds, 1.0)) > most_watts))
      throw Error("its counter was reset");
    if (sensor.wraps_at == 0) return mean;
    // After a long pause the load may have been anything, and a suspend may have reset the counter.
    const bool is_late = seconds > to_seconds(cycle) + 1;
    if (is_late && went_back) throw Error("its counter was reset or has wrapped during a pause");
    if ((is_late ? most_watts : 1.5 * watts) * seconds >= sensor.wraps_at)
      throw Error("its counter may have wrapped unseen between two readings");
    return watts = mean;
  }

  /// Until half of a wrap.
  [[nodiscard]] Nanos longest_wait(Nanos cycle) const {
    return watts > 0 ? from_seconds(std::min(to_seconds(cycle), sensor.wraps_at / watts / 2)) : cycle;
  }
};

class SensorDriver final : public PolledDriver {
 public:
  SensorDriver(const Kind& kind, const Request& request)
      : PolledDriver(request.port),
        kind_(kind),
        facts_(parse_facts(request.report)),
        lines_(request.lines),
        cycle_(parse_cycle(request.options.at("cycle"), kind.shortest_cycle, 60s).value_or(kind.usual_cycle)) {}

  [[nodiscard]] WireFormat format() const override {
    return {lines_, 1, to_seconds(cycle_), {quantities.begin(), quantities.end()}};
  }

  std::string inquire(Link& /*link*/) override {
    const Sensors sensors = kind_.find();
    if (sensors.size() > most_lines)
      throw Error(fmt::format("this machine has more than the limit of {} sensors", most_lines));
    Facts facts;
    for (std::size_t line = 0; const Sensor& sensor : sensors) {
      facts[key_of(sensor.is_extra ? "extra" : "line", line++)] = sensor.name;
      if (!sensor.identity.empty()) facts[sensor.name] = sensor.identity;
    }
    return format_facts(facts);
  }

  [[nodiscard]] Inventory inventory() const override {
    Inventory inventory;
    std::vector<std::string> extras;
    for (int line = 0; line < most_lines; ++line) {
      const std::string name = name_of(line);
      if (name.empty()) continue;
      inventory.lines.push_back({line, name, std::nullopt});
      if (!facts_.contains(key_of("extra", static_cast<std::size_t>(line)))) continue;
      inventory.extras.push_back(line);
      if (std::ranges::count(lines_, line) == 0) extras.push_back(name);
    }
    if (!extras.empty())
      inventory.summary =
          "--lines can also choose " + join(extras, ", ", std::identity()) + ", which may overlap the other lines";
    return inventory;
  }

  void start(Link& link) override {
    const Sensors sensors = kind_.find();
    channels_.clear();
    still_since_ = link.now();
    for (const int line : lines_) {
      const auto found = std::ranges::find(sensors, name_of(line), &Sensor::name);
      if (found == sensors.end()) throw Error(fmt::format("the sensor {} is gone", name_of(line)));
      channels_.push_back({*found});
    }
    read_all(link);
    // A first idea of the watts tells whether a counter could wrap unseen.
    if (std::ranges::any_of(channels_, [](const Channel& channel) { return channel.sensor.wraps_at > 0; })) {
      link.pause(2 * kind_.shortest_cycle);
      read_all(link);
    }
    given_until_ = newest_.time;
    intervals_.fill(cycle_);
  }

  void stop(Link& /*link*/) override { channels_.clear(); }

  bool poll(Link& link, Reading& reading) override {
    // The energy rule takes an interval for a loss if it is much longer than its neighbours. So after a short one, as
    // at the start of a run, they grow back slowly.
    const Nanos shortest = std::ranges::min(intervals_);
    if (given_until_ == newest_.time) {
      Nanos wait = shortest * 3 / 2;
      for (const Channel& channel : channels_) wait = std::min(wait, channel.longest_wait(cycle_));
      const Nanos due = given_until_ + std::max(wait, kind_.shortest_cycle / 2);
      if (!link.peek(1, due - link.now()).empty()) {
        link.pause(given_until_ + kind_.shortest_cycle - link.now());
        link.discard_until_quiet(0ns, 0ns);
      }
      read_all(link);
    }
    // A counter has missed nothing if it was read late, so its mean is given as rows of the usual length.
    const Nanos left = newest_.time - given_until_;
    const Nanos interval = left / (1 + left / std::min(cycle_ * 13 / 10, shortest * 17 / 10));
    std::shift_left(intervals_.begin(), intervals_.end(), 1);
    intervals_.back() = std::max(interval, kind_.shortest_cycle / 2);
    reading = newest_;
    reading.time = given_until_ += interval;
    for (std::size_t cell = 0; cell < channels_.size() && interval < left; ++cell) {
      if (channels_[cell].sensor.counts_joules) continue;
      reading.values[cell] = std::nan("");
      if (reading.trouble.empty()) reading.trouble = "a reading came late, so sensors with no counter have no value";
    }
    return true;
  }

 private:
  [[nodiscard]] std::string name_of(int line) const {
    for (const char* const kind : {"line", "extra"}) {
      if (const auto found = facts_.find(key_of(kind, static_cast<std::size_t>(line))); found != facts_.end())
        return found->second;
    }
    return {};
  }

  void read_all(const Link& link) {
    newest_.values.clear();
    newest_.trouble.clear();
    for (Channel& channel : channels_) {
      try {
        newest_.values.push_back(channel.read(link, cycle_));
      } catch (const Error& error) {
        newest_.values.push_back(std::nan(""));
        newest_.trouble += fmt::format("{}{} has no value: {}", newest_.trouble.empty() ? "" : "; ",
                                       channel.sensor.name, error.what());
      }
    }
    newest_.time = link.now();
    if (std::ranges::any_of(newest_.values, [](double watts) { return watts > 0; })) still_since_ = forever;
    if (newest_.time - 1s < still_since_ || !newest_.trouble.empty() || !channels_.front().sensor.counts_joules) return;
    std::ranges::fill(newest_.values, std::nan(""));
    newest_.trouble = "the counters have never moved, as in some virtual machines, so they have no values";
  }

  Kind kind_;
  Facts facts_;
  std::vector<int> lines_;
  Nanos cycle_;
  std::vector<Channel> channels_;
  Reading newest_;
  Nanos given_until_{};
  Nanos still_since_{};
  std::array<Nanos, 4> intervals_{};
};

}  // namespace

std::unique_ptr<Driver> make_driver(const Kind& kind, const Request& request) {
  return std::make_unique<SensorDriver>(kind, request);
}

}  // namespace powermeter::host
