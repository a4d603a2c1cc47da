#include "analysis/fold.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "analysis/energy/distribution.hpp"
#include "analysis/energy/sections.hpp"
#include "analysis/logs/slices.hpp"
#include "drivers/core/input.hpp"
#include "drivers/core/text.hpp"
#include "drivers/recording/event_format.hpp"
#include "drivers/recording/folded.hpp"

namespace powermeter {
namespace {

/// One line's bands, and the one that it is in.
struct Bands {
  double lowest = 0;
  double width = 0;
  double margin = 0;  ///< How far past its band's edge a value must be to leave it.
  double low = std::nan("");
  int direction = 0;  ///< Of its move with the last value, if it moved.

  [[nodiscard]] bool holds(double watts) const {
    return std::isnan(watts) ? std::isnan(low) : watts >= low - margin && watts <= low + width + margin;
  }
  void enter(double watts) { low = lowest + width * std::floor((watts - lowest) / width); }
};

/// Calls `visit` with each slice that reaches into the limits, whole.
template <typename Visit>
void for_each_slice(LogSet& logs, Visit visit) {
  if (logs.meters.size() > 1) throw InputError("these are logs of several meters; fold one at a time");
  SliceReader reader(logs, logs.meters.front(), true);
  Span data{reader.peek().value().span.from, Time::min()};
  for (std::optional<Slice> slice; (slice = reader.peek()) && data.to < logs.limits.to; reader.pop()) {
    data.to = slice->span.to;
    if (slice->span.to > logs.limits.from && slice->span.from < logs.limits.to) visit(*slice);
  }
  logs.check_limits(data);
  reader.conclude();
}

std::vector<Bands> find_bands(LogSet& logs, int count) {
  struct Survey {
    double last = std::nan("");
    Distribution values;
    Distribution changes;
  };
  std::vector<Survey> lines(logs.meters.front().columns.size());
  for (Survey& line : lines) {
    line.values.coarsen();
    line.changes.coarsen();
  }
  for_each_slice(logs, [&](const Slice& slice) {
    for (std::size_t index = 0; Survey & line : lines) {
      const double watts = slice.watts[index++];
      if (std::isnan(watts)) continue;
      line.values.add(watts);
      if (!std::isnan(line.last)) line.changes.add(std::fabs(watts - line.last));
      line.last = watts;
    }
  });
  std::vector<Bands> bands;
  for (const Survey& line : lines) {
    // Most changes from row to row are noise. Of normal noise, this is four and a half deviations.
    const double noise = line.changes.count() > 0 ? 3 * line.changes.percentile(70) : 0;
    // A spike must not widen them, so they go on beyond the range.
    const double least = line.values.count() > 0 ? line.values.percentile(1) : 0;
    const double most = line.values.count() > 0 ? line.values.percentile(99) : 0;
    const double width = std::max({(most - least) / count, noise, 1e-9});
    bands.push_back({least, width, std::max(width / 4, noise)});
  }
  return bands;
}

class Folder {
 public:
  Folder(std::vector<Bands> bands, const LogSet& logs, const std::function<void(std::string_view)>& write)
      : bands_(std::move(bands)),
        markers_(logs.markers),
        end_(logs.limits.to),
        write_(write),
        microjoules_(bands_.size()) {
    text_ = fmt::format("time,{},{}", folded_seconds_column, folded_rows_column);
    for (const Line& line : logs.meters.front().chosen.lines) text_ += "," + csv_cell(line.name + "_W");
    text_ += '\n';
  }

  void add(const Slice& slice) {
    // The energy rule treats the first value after a hole apart, and the edge of a section or the window should cut
    // only one value.
    bool stands_alone = outcome_.rows_read++ == 0 || slice.span.from != open_.to || slice.span.to >= end_;
    for (; !markers_.empty() && markers_.front().time <= slice.span.to; markers_ = markers_.subspan(1))
      stands_alone = stands_alone || markers_.front().edge != Event::Edge::none;
    bool has_moved = false;
    bool has_turned = false;
    for (std::size_t line = 0; line < bands_.size(); ++line) {
      Bands& bands = bands_[line];
      const double watts = slice.watts[line];
      const int before = std::exchange(bands.direction, bands.holds(watts) ? 0 : watts > bands.low ? 1 : -1);
      if (bands.direction == 0) continue;
      has_moved = true;
      has_turned = has_turned || before == -bands.direction || std::isnan(watts);
      stands_alone = stands_alone || std::isnan(bands.low);
      bands.enter(watts);
    }
    // One value that straddles a change only passes through its band. A spike turns back.
    const bool has_passed_through = rows_ == 1 && !has_turned;
    if ((has_moved && !has_passed_through) || stands_alone || rows_ == most_rows_in_a_fold ||
        slice.span.to - open_.from > std::chrono::days(30)) {
      end_row();
    }
    if (rows_++ == 0) open_.from = slice.span.from;
    open_.to = slice.span.to;
    const auto length = static_cast<double>((slice.span.to - slice.span.from).count());
    for (std::size_t line = 0; line < bands_.size(); ++line) microjoules_[line] += slice.watts[line] * length;
    if (stands_alone) end_row();
  }

  FoldOutcome finish() {
    end_row();
    write_(text_);
    return outcome_;
  }

 private:
  void end_row() {
    if (rows_ == 0) return;
    text_ += fmt::format("{},{},{}", format_seconds(open_.to), format_seconds(open_.to - open_.from),
                         std::exchange(rows_, 0));
    for (double& sum : microjoules_) {
      const double watts = std::exchange(sum, 0) / static_cast<double>((open_.to - open_.from).count());
      text_ += std::isnan(watts) ? "," : fmt::format(",{:.6f}", watts);
    }
    text_ += '\n';
    ++outcome_.rows_written;
    if (text_.size() > 65536) write_(std::exchange(text_, {}));
  }

  std::vector<Bands> bands_;
  std::span<const Event> markers_;
  Time end_;
  const std::function<void(std::string_view)>& write_;
  Span open_{};
  std::int64_t rows_ = 0;
  std::vector<double> microjoules_;
  std::string text_;
  FoldOutcome outcome_;
};

std::string events_within(const LogSet& logs, const Span& span) {
  std::string events;
  Sections sections;
  for (const Event& marker : logs.markers) {
    sections.follow(marker);
    if (marker.edge == Event::Edge::none && marker.time >= span.from && marker.time <= span.to)
      events += format_event(marker);
  }
  for (const Sections::Section& section : sections.all()) {
    for (const Span& part : clip(section.spans, logs.limits)) {
      Event edge{.type = Event::Type::marker, .time = part.from, .message = section.name, .edge = Event::Edge::begin};
      events += format_event(edge);
      edge.time = part.to;
      edge.edge = Event::Edge::end;
      if (part.to != Time::max()) events += format_event(edge);
    }
  }
  for (const Loss& loss : logs.losses) {
    if (!loss.touches(span.from, span.to)) continue;
    events += format_event(
        {.type = Event::Type::gap, .time = loss.from, .duration = loss.to - loss.from, .frames_lost = loss.frames});
  }
  for (const Event& flaw : logs.flaws) events += format_event(flaw);
  if (logs.clipped > 0) events += format_event("clipping", span.from, fmt::format(R"(,"clipped":{})", logs.clipped));
  return events;
}

}  // namespace

FoldOutcome fold_log(const ReportRequest& request, const FoldOptions& options,
                     const std::function<void(std::string_view)>& write) {
  if (!options.band_watts && !std::all_of(request.logs.begin(), request.logs.end(), can_read_twice))
    throw InputError("finding each line's range needs a file and not a pipe; give --band-watts");
  LogSet logs(request);
  std::vector<Bands> bands;
  if (logs.can_be_read_twice()) {
    LogSet survey(request);
    bands = find_bands(survey, options.bands);
    logs.meters.front().period = survey.meters.front().period;
  }
  if (options.band_watts) bands.clear();
  const double width = options.band_watts.value_or(1);
  bands.resize(logs.meters.front().columns.size(), {0, width, width / 4});
  Folder folder(std::move(bands), logs, write);
  Span span{Time::max(), Time::min()};
  const std::chrono::microseconds period = SliceReader::period_of(logs.meters.front());
  std::chrono::microseconds holes{};
  for_each_slice(logs, [&](Slice slice) {
    if (span.from == Time::max()) {
      // The first row tells the period, also if the window begins at one that is longer or shorter.
      span.to = span.from = std::min(slice.span.from, slice.span.to - period);
      folder.add({{span.from, span.to += period}, slice.watts});
      slice.span.from = span.to;
    }
    holes += slice.span.from - std::exchange(span.to, slice.span.to);
    if (slice.span.from < slice.span.to) folder.add(slice);
  });
  if (!logs.can_be_read_twice()) logs.reopen_if_misjudged();
  if (holes.count() > 0) logs.warn(fmt::format("the log has holes of {:.3f} s in all, which stay", to_seconds(holes)));
  if (span.from > span.to) throw InputError("--from and --to leave only a hole");
  FoldOutcome outcome = folder.finish();
  outcome.events = events_within(logs, span);
  outcome.warnings = std::move(logs.warnings);
  return outcome;
}

}  // namespace powermeter
