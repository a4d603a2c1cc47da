#include "analysis/logs/fold.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "analysis/energy/distribution.hpp"
#include "drivers/base/text.hpp"
#include "drivers/recording/csv_formatter.hpp"
#include "drivers/recording/event_format.hpp"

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
  Span data{logs.begin(), Time::min()};
  for (const Slices* slices = nullptr;
       data.to < logs.limits.to && (slices = logs.read(logs.meters.front())) != nullptr;) {
    data.to = slices->span().to;
    slices->for_each(logs.limits, visit);
  }
  logs.check_limits(data);
}

std::vector<Bands> find_bands(LogSet& logs, int count) {
  struct Survey {
    double last = std::nan("");
    Distribution values{0};
    Distribution changes{0};
  };
  std::vector<Survey> lines(logs.meters.front().chosen.lines.size());
  for_each_slice(logs, [&](const Slice& slice) {
    for (std::size_t index = 0; Survey & line : lines) {
      const double watts = slice.watts[index];
      if (!slice.cover(index++).is_own) continue;
      line.values.add(watts, slice.rows);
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

class RowMerger {
 public:
  RowMerger(std::vector<Bands> bands, const LogSet& logs, const TextSink& write)
      : bands_(std::move(bands)),
        all_markers_(logs.markers),
        markers_(all_markers_),
        limits_(logs.limits),
        write_(write),
        open_(bands_.size()) {
    const std::vector<Line>& lines = logs.meters.front().chosen.lines;
    text_ = fmt::format("time,{},{}", folded_seconds_column, folded_rows_column);
    for (const Line& line : lines) text_ += "," + csv_cell(line.name + "_W");
    text_ += cover_columns(lines) + '\n';
  }

  void add(const Slice& slice) {
    if (slice.is_hole) return end_row();
    outcome_.rows_read += slice.rows;
    // The edge of a section or of the window should cut only one value.
    bool stands_alone = slice.span.from < limits_.from || slice.span.to > limits_.to;
    for (; !markers_.empty() && markers_.front().time <= slice.span.to; markers_ = markers_.subspan(1))
      stands_alone = stands_alone || markers_.front().edge != Event::Edge::none;

    bool has_turned = open_.has_other_columns_than(slice);
    bool has_moved = has_turned;
    for (std::size_t line = 0; line < bands_.size(); ++line) {
      Bands& bands = bands_[line];
      const double watts = slice.watts[line];
      const int before = bands.direction;
      bands.direction = bands.holds(watts) ? 0 : watts > bands.low ? 1 : -1;
      if (bands.direction == 0) continue;
      has_moved = true;
      // Where a line's values begin or end, so must a row, since its watts stand for all of its seconds.
      has_turned = has_turned || before == -bands.direction || std::isnan(watts) || std::isnan(bands.low);
      bands.enter(watts);
    }
    // One value that straddles a change only passes through its band. A spike turns back.
    const bool has_passed_through = open_.rows == 1 && !has_turned;
    if ((has_moved && !has_passed_through) || stands_alone || open_.rows + slice.rows > most_rows_in_a_fold ||
        slice.span.to - open_.span.from > std::chrono::days(30)) {
      end_row();
    }
    open_.add(slice);
    if (stands_alone) end_row();
  }

  WrittenLog finish() {
    end_row();
    write_(text_);
    return outcome_;
  }

 private:
  void end_row() {
    if (open_.micros == 0) return;
    text_ += fmt::format("{},{},{}", format_seconds(open_.span.to), format_seconds(open_.span.length()),
                         std::max<std::uint64_t>(open_.rows, 1));
    text_ += stated_cells(open_, {});
    ++outcome_.rows_written;
    open_ = MeterSums(bands_.size());
    if (text_.size() < 65536) return;
    write_(text_);
    text_.clear();
  }

  std::vector<Bands> bands_;
  std::vector<Event> all_markers_;  // Some tools write further ones among their rows.
  std::span<const Event> markers_;
  Span limits_;
  const TextSink& write_;
  MeterSums open_;
  std::string text_;
  WrittenLog outcome_;
};

}  // namespace

WrittenLog fold_log(const ReportRequest& request, const FoldOptions& options, const TextSink& write) {
  if (!options.band_watts && !std::all_of(request.logs.begin(), request.logs.end(), can_read_twice))
    throw InputError("finding each line's range needs a file and not a pipe; give --band-watts");
  LogSet logs(request);
  std::vector<Bands> bands;
  if (options.band_watts) {
    bands.assign(logs.meters.front().chosen.lines.size(), {0, *options.band_watts, *options.band_watts / 4});
  } else {
    LogSet survey(request);
    bands = find_bands(survey, options.bands);
  }

  RowMerger merger(std::move(bands), logs, write);
  Span span{Time::max(), Time::min()};
  double hole_seconds = 0;
  for_each_slice(logs, [&](const Slice& slice) {
    merger.add(slice);
    if (slice.is_hole) hole_seconds += seconds_between(slice.span.from, slice.span.to);
    if (!slice.is_hole) span = {std::min(span.from, slice.span.from), slice.span.to};
  });
  if (span.is_empty()) throw InputError("--from and --to leave only a hole");
  if (hole_seconds > 0)
    logs.warn({"hole", fmt::format("the log has holes of {:.3f} s in all, which stay", hole_seconds)});

  WrittenLog outcome = merger.finish();
  outcome.events = events_within(logs, span);
  outcome.warnings = std::move(logs.warnings);
  return outcome;
}

}  // namespace powermeter
