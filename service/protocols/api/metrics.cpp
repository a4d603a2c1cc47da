#include "service/protocols/api/metrics.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

namespace powermeter::service {
namespace {

using namespace std::chrono_literals;

// Well within the shortest usual scrape interval's time-out.
constexpr Nanos longest_scrape_wait = 800ms;
constexpr Nanos longest_disk_wait = 1s;

struct Family {
  std::string_view name;
  std::string_view help;
};

struct TotalFamily {
  Family family;
  std::uint64_t Totals::*count;
};

constexpr std::array<TotalFamily, 10> total_families{{
    {{"frames_total", "Valid frames."}, &Totals::frames},
    {{"frames_lost_total", "An estimate of the frames that never became valid ones."}, &Totals::frames_lost},
    {{"discarded_bytes_total", "Bytes that gave no frame."}, &Totals::bytes_discarded},
    {{"resyncs_total", "Gaps after which the frames had to be found again."}, &Totals::resyncs},
    {{"rows_dropped_total", "Valid frames that the daemon was too slow for."}, &Totals::rows_dropped},
    {{"clipped_readings_total", "Readings at either end of the converter's range, or overrange."}, &Totals::clipped},
    {{"impossible_values_total", "Values that cannot be true, and were left out."}, &Totals::impossible_values},
    {{"line_errors_total", "Framing errors and overruns on the serial line."}, &Totals::line_errors},
    {{"gaps_total", "Gaps of any cause."}, &Totals::gaps},
    {{"reconnects_total", "Outages that have ended."}, &Totals::reconnects},
}};

std::string label(std::string_view key, std::string_view value) {
  std::string text = std::string(key) + "=\"";
  for (const char letter : value) {
    if (letter == '\\' || letter == '"' || letter == '\n') text += '\\';
    text += letter == '\n' ? 'n' : letter;
  }
  return text + '"';
}

/// Keeps the samples of each family together, as the format demands.
class Exposition {
 public:
  template <typename Number>
  void add(const Family& family, const std::string& labels, Number value) {
    std::string& text = families_[family.name];
    if (text.empty()) {
      text = fmt::format("# HELP powermeter_{0} {1}\n# TYPE powermeter_{0} {2}\n", family.name, family.help,
                         family.name.ends_with("_total") ? "counter" : "gauge");
    }
    text += fmt::format("powermeter_{}{} {}\n", family.name, labels.empty() ? "" : "{" + labels + "}", value);
  }

  [[nodiscard]] std::string text() const {
    std::string all;
    for (const auto& [name, text] : families_) all += text;
    return all;
  }

 private:
  std::map<std::string_view, std::string> families_;
};

void add_lines(const ServedMeter& meter, const Metrics::LineReadings& readings, Exposition& page) {
  const auto& [lines, counters, recent] = readings;
  for (std::size_t line = 0; const EnergyCounter& counter : counters) {
    const std::string labels = label("meter", meter.name()) + "," + label("line", lines[line].name);
    page.add({"energy_joules_total", "The energy of every frame."}, labels, counter.joules);
    page.add({"negative_energy_joules_total", "Energy below zero, which the other counter cannot fall by."}, labels,
             counter.negative_joules);
    page.add({"measured_seconds_total", "The time that was measured."}, labels, counter.measured_seconds);
    page.add({"estimated_seconds_total", "The time that was bridged by a later value."}, labels,
             counter.estimated_seconds);
    const double watts = recent.lines[line++].mean_watts();
    if (!std::isnan(watts))
      page.add({"power_watts", "The mean over the last second."}, labels, fmt::format("{:.7g}", watts));
  }
}

void add_health(const ServedMeter& meter, bool has_disk_answered, Exposition& page) {
  const ServedMeter::Health health = meter.health();
  const std::string labels = label("meter", meter.name());
  page.add({"up", "Whether the meter is streaming."}, labels, health.state == ServedMeter::State::streaming ? 1 : 0);
  for (const auto& [family, count] : total_families) page.add(family, labels, health.totals.*count);
  if (const std::optional<Span> extent = meter.history().extent()) {
    page.add({"last_frame_timestamp_seconds", "The time of the newest row."}, labels, format_seconds(extent->to));
  }
  if (const Store* const store = meter.history().store()) {
    const Store::Health stored = store->health();
    page.add({"store_up", "Whether rows are being stored."}, labels,
             stored.failure.empty() && has_disk_answered ? 1 : 0);
    page.add({"store_bytes", "The size of the meter's logs."}, labels, stored.bytes);
    page.add({"store_rows_dropped_total", "Rows that could not be stored."}, labels, stored.rows_unstored);
  }
}

void add_pusher(const Pusher& pusher, Time time, Exposition& page) {
  const Pusher::Health health = pusher.health();
  const std::string labels = label("sink", pusher.kind());
  page.add({"push_up", "Whether the last push arrived."}, labels, health.failure.empty() ? 1 : 0);
  page.add({"push_lag_seconds", "The time since nothing was left to push."}, labels,
           std::max(seconds_between(health.caught_up, time), 0.0));
  page.add({"push_skipped_seconds_total", "Data that was gone before it could be pushed."}, labels,
           health.skipped_seconds);
  page.add({"push_rejected_batches_total", "Pushes of which the server rejected some points."}, labels,
           health.rejected_batches);
}

}  // namespace

/// A reading that is under way is shared, so that a disk that hangs costs only one thread.
std::shared_future<Metrics::LineReadings> Metrics::read_lines(const ServedMeter& meter, Time time) {
  const std::lock_guard lock(mutex_);
  MeterState& state = meters_.try_emplace(&meter, meter).first->second;
  if (state.latest.valid() && state.latest.wait_for(0s) != std::future_status::ready) return state.latest;
  return state.latest = std::async(std::launch::async, [&meter, &counters = state.counters, time] {
           const SchemaPtr schema = meter.health().schema;
           const std::vector<Line> lines = schema ? schema->lines() : std::vector<Line>();
           return LineReadings{lines, counters.read(time, lines), meter.recent(time, lines).sums};
         });
}

std::string Metrics::scrape() {
  const Time time = daemon_.now();
  const Nanos deadline = boot_time() + longest_scrape_wait;
  std::vector<std::pair<const ServedMeter*, std::shared_future<LineReadings>>> readings;
  for (const ServedMeter* const meter : daemon_.meters.served()) {
    meter->await(time, deadline - boot_time());
    readings.emplace_back(meter, read_lines(*meter, time));
  }
  Exposition page;
  const Nanos disk_deadline = boot_time() + longest_disk_wait;
  for (const auto& [meter, reading] : readings) {
    bool has_disk_answered = reading.wait_for(disk_deadline - boot_time()) == std::future_status::ready;
    try {
      if (has_disk_answered) add_lines(*meter, reading.get(), page);
    } catch (const Error&) {
      has_disk_answered = false;
    }
    add_health(*meter, has_disk_answered, page);
  }
  for (const Pusher& pusher : daemon_.pushers) add_pusher(pusher, time, page);
  for (const auto& [protocol, listener] : daemon_.listeners) {
    page.add({"connections", "Open connections."}, label("protocol", protocol), listener->connections());
    page.add({"connections_refused_total", "Connections past a limit, or from a host that is not allowed."},
             label("protocol", protocol), listener->refusals());
  }
  page.add({"clock_step_seconds", "How far the wall clock has been stepped away from the daemon's."}, {},
           daemon_.clock_step_seconds());
  page.add({"build_info", "The version."}, label("version", POWERMETER_VERSION), 1);
  return page.text();
}

}  // namespace powermeter::service
