#include "bindings/sections/energy_curve.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <thread>

#include <fmt/core.h>

#include "analysis/energy/figures.hpp"
#include "drivers/base/directory.hpp"
#include "drivers/recording/event_format.hpp"
#include "drivers/recording/run_folder.hpp"

namespace powermeter::sections {
namespace {

using namespace std::chrono_literals;
using service::DaemonClient;

/// Waits for the rows up to `end`, as long as they are to be expected.
void await_rows(const std::string& path, Time end, Micros period) {
  const Nanos deadline =
      std::min<Nanos>(end.time_since_epoch(), boot_time()) + 3 * period + DaemonClient::timeout_in_a_job;
  const UniqueFd file = open_input(path);
  while (time_of_last_row(file.get(), path) < end && boot_time() < deadline) std::this_thread::sleep_for(20ms);
}

EnergyCurve open_run(const std::string& folder, const Span& window, Nanos from) {
  EnergyCurve curve(from);
  for (const std::filesystem::path& path : list_directory(folder)) {
    const std::string name = path.stem();
    const std::vector<std::string_view> parts = split(name, '.');
    if (path.extension() != run_folder::rows_suffix || parts.size() != 3) continue;
    const auto lines = static_cast<std::size_t>(std::clamp(parse_number(parts[1]).value_or(1), 1.0, 256.0));
    const Micros period = to_micros(std::clamp(parse_number(parts[2]).value_or(1) / 1e6, 1e-6, 1e6));
    const std::string marks = first_line_of(std::filesystem::path(path).replace_extension(run_folder::summed_suffix));
    if (marks == run_folder::no_total)
      throw Error("the meters of the `powermeter run` around it may overlap; give it --inside or --apart");
    std::vector<std::size_t> summed;
    for (std::size_t line = 0; line < lines; ++line) {
      if (line >= marks.size() || marks[line] == '1') summed.push_back(line);
    }
    if (summed.empty()) continue;
    await_rows(path, window.to, period);
    TextSlices slices = read_slices(path, lines, period, window.from);
    slices.keep_only(summed);
    curve.add_meter(std::move(slices), summed.size());
    curve.period = std::max<Nanos>(curve.period, period);
  }
  if (curve.period == 0ns) throw Error("the `powermeter run` around it has ended, or is on another machine");
  return curve;
}

EnergyCurve open_daemon(const MeterChoice& meter, const Span& window, Nanos from) {
  struct Download {
    Flag never;
    std::optional<DaemonClient> daemon;
  };
  const auto download = std::make_shared<Download>();
  const service::MeterAddress address = service::MeterAddress::parse(meter.daemon);
  const service::MeterInfo info = DaemonClient(address, download->never, DaemonClient::timeout_in_a_job).info();
  DaemonClient& daemon =
      download->daemon.emplace(address, download->never, DaemonClient::timeout_in_a_job + info.delay);
  const service::WindowFacts facts = daemon.facts(window, meter.lines);

  EnergyCurve curve(from);
  TextSlices slices = daemon.slices(facts, meter.lines);
  slices.keep_only(facts.summed);
  curve.add_meter([download, read = std::move(slices)]() mutable { return read(); }, facts.summed.size());
  curve.period = facts.period;
  curve.warnings = facts.warnings;
  for (const Line& line : facts.lines) curve.lines.push_back(line.name);
  curve.has_little_room = !info.has_store;
  if (!info.has_store && info.rows && info.rows->from > window.from + 1s)
    curve.warnings.push_back({"no_store", "the daemon keeps only its last minutes; start it with --store"});
  return curve;
}

}  // namespace

void EnergyCurve::add_meter(std::function<const Slices*()> read, std::size_t line_count) {
  meters_.push_back({SliceCursor(std::move(read)), line_count, sum_count_, time_});
  sum_count_ += line_count + 2;
}

EnergyCurve EnergyCurve::open(const MeterChoice& meter, Nanos from, Nanos to) {
  const Span window{to_time(from), to_time(to) + 1us};
  return meter.daemon.empty() ? open_run(meter.run_folder, window, from) : open_daemon(meter, window, from);
}

const EnergyCurve::Point& EnergyCurve::at(Nanos time) {
  std::shared_ptr<Sums> flawed;
  for (Meter& meter : meters_) {
    if (time <= meter.plain_until) {
      point_.joules += meter.watts * to_seconds(time - time_);
    } else {
      advance(meter, time, flawed);
    }
  }
  if (flawed) point_.flawed = std::move(flawed);
  time_ = time;
  return point_;
}

void EnergyCurve::advance(Meter& meter, Nanos until, std::shared_ptr<Sums>& flawed) {
  for (Nanos from = time_; from < until;) {
    std::optional<Slice> slice = meter.slices.peek();
    for (; slice && slice->span.to.time_since_epoch() <= from; slice = meter.slices.peek()) meter.slices.pop();
    const bool is_beyond_rows = !slice || slice->span.from.time_since_epoch() > from;
    const Nanos end = !slice ? until : (is_beyond_rows ? slice->span.from : slice->span.to).time_since_epoch();
    const double seconds = to_seconds(std::min(end, until) - from);
    from = end;
    meter.watts = is_beyond_rows ? std::nan("") : slice->total_watts();
    if (!std::isnan(meter.watts)) point_.joules += meter.watts * seconds;
    if (!is_beyond_rows && slice->covers.empty()) {
      meter.plain_until = end;
      continue;
    }
    if (!flawed) flawed = point_.flawed ? std::make_shared<Sums>(*point_.flawed) : std::make_shared<Sums>(sum_count_);
    EnergySum* const sums = &(*flawed)[meter.first_sum];
    sums[meter.lines + 1].add(0, 1e6 * seconds);
    if (is_beyond_rows) continue;
    for (std::size_t line = 0; line < meter.lines; ++line) sums[line].add(0, 1e6 * seconds, slice->cover(line));
    sums[meter.lines].add(0, 1e6 * seconds, slice->total_cover());
  }
}

Cost EnergyCurve::cost_of(Nanos time, double joules, const Sums& flawed) const {
  Cost cost{to_seconds(time), joules, joules / to_seconds(time)};
  if (flawed.empty() || time == 0ns) return cost;
  double counted_seconds = 0;
  for (const Meter& meter : meters_) {
    MeterSums sums(meter.lines);
    sums.micros = 1e6 * cost.seconds;
    const EnergySum plain{.measured = sums.micros - flawed[meter.first_sum + meter.lines + 1].measured};
    for (std::size_t line = 0; line <= meter.lines; ++line)
      (line < meter.lines ? sums.lines[line] : sums.total) += EnergySum(plain) += flawed[meter.first_sum + line];
    const MeterFigures figures = figures_of(sums, cost.seconds);
    cost.coverage = std::min(cost.coverage, figures.sum.coverage);
    cost.estimated = std::max(cost.estimated, figures.sum.estimated);
    for (const LineFigures& line : figures.lines)
      cost.has_holes = cost.has_holes || line.has_holes() || figures.sum.in_holes > 0;
    counted_seconds = std::max(counted_seconds, figures.sum.counted_seconds);
  }
  if (counted_seconds == 0) cost.joules = std::nan("");
  cost.mean_watts = cost.joules / counted_seconds;
  return cost;
}

void publish_markers(const MeterChoice& meter, std::span<const Event> markers) {
  if (!meter.daemon.empty()) {
    const Flag never;
    DaemonClient(service::MeterAddress::parse(meter.daemon), never, DaemonClient::timeout_in_a_job)
        .post_markers(markers);
    return;
  }
  std::string text;
  for (const Event& marker : markers) text += format_event(marker);
  replace_file(fmt::format("{}/{}-{}{}", meter.run_folder, ::getpid(), boot_time().count(), run_folder::markers_suffix),
               text, false);
}

}  // namespace powermeter::sections
