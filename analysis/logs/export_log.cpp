#include "analysis/logs/export_log.hpp"

#include <fmt/format.h>
#include <powermeter/error.hpp>

#include "drivers/base/text.hpp"
#include "drivers/recording/csv_formatter.hpp"
#include "drivers/recording/event_format.hpp"

namespace powermeter {
namespace {

class LogExport {
 public:
  LogExport(const ReportRequest& request, const TextSink& write) : logs_(request), write_(write) {}

  WrittenLog run() {
    std::vector<Line> lines;
    for (const LogSet::Meter& meter : logs_.meters) {
      for (std::size_t at = 0; at < meter.names.lines.size(); ++at) {
        const bool is_by_device = logs_.meters.size() > 1 && meter.names.lines.size() == 1;
        const std::string& own = meter.names.lines[at];
        lines.push_back({0,
                         logs_.meters.size() == 1 ? own
                         : is_by_device           ? meter.names.meter
                                                  : meter.names.meter + "." + own,
                         {}});
        refuse_overlap(meter.names.places[at], lines.back().name);
      }
    }
    if (lines.size() > 256) throw InputError("that is over the limit of 256 lines in a log; choose with --lines");
    text_ = "time";
    for (const Line& line : lines) text_ += "," + csv_cell(line.name + "_W");
    if (logs_.meters.size() == 1 && !logs_.meters.front().source->is_stated()) {
      text_ += '\n';
      copy_rows(logs_.meters.front());
    } else {
      text_ += fmt::format(",{}{}\n", mean_seconds_column, cover_columns(lines));
      merge_slices(lines.size());
    }
    logs_.check_limits({logs_.begin(), end_});
    if (written_.rows_written == 0) throw InputError("--from and --to leave only a hole");
    write_(text_);
    written_.events = events_within(logs_, span_);
    written_.warnings = std::move(logs_.warnings);
    return std::move(written_);
  }

 private:
  /// A log cannot say what is declared of its lines, and would add them all up.
  void refuse_overlap(const LinePlace& place, const std::string& name) const {
    if ((place.may_overlap && logs_.meters.size() > 1) || (!place.inside.empty() && !place.is_inside_own_meter))
      throw InputError(
          fmt::format("{} may overlap with another meter, which one log cannot say; export one at a time, "
                      "or give --apart",
                      printable(name)));
  }

  void copy_rows(LogSet::Meter& meter) {
    for (const Slices* slices = nullptr; end_ < logs_.limits.to && (slices = logs_.read(meter)) != nullptr;) {
      if (meter.source->is_stated())
        throw InputError("these logs have full rows and then means; export each kind by itself");
      end_ = slices->span().to;
      slices->for_each(logs_.limits, [&](const Slice& slice) {
        if (slice.rows == 0) return;
        text_ += format_seconds(slice.span.to);
        for (std::size_t line = 0; line < slice.watts.size(); ++line) {
          text_ += ',';
          if (slice.cover(line).is_own) fmt::format_to(std::back_inserter(text_), "{}", slice.watts[line]);
        }
        text_ += '\n';
        end_row(slice.span);
      });
    }
  }

  /// Rows of several meters do not coincide. So a row is written wherever any of them ends, and states its own time.
  void merge_slices(std::size_t lines) {
    std::vector<SliceCursor> cursors;
    for (LogSet::Meter& meter : logs_.meters) cursors.emplace_back([this, &meter] { return logs_.read(meter); });
    for (Time from = logs_.begin(); from < logs_.limits.to; from = end_) {
      Time to = Time::max();
      for (SliceCursor& cursor : cursors) {
        if (const std::optional<Slice> slice = cursor.peek())
          to = std::min(to, slice->span.from > from ? slice->span.from : slice->span.to);
      }
      if (to == Time::max()) return;
      end_ = to;
      const Span span = overlap_of({from, to}, logs_.limits);
      MeterSums row(lines);
      row.micros = static_cast<double>(span.length().count());
      for (std::size_t meter = 0, first = 0; meter < cursors.size();
           first += logs_.meters[meter++].names.lines.size()) {
        const std::optional<Slice> slice = cursors[meter].peek();
        if (!slice || slice->span.from > from) continue;
        for (std::size_t line = 0; line < slice->watts.size(); ++line)
          row.lines[first + line].add(slice->watts[line], row.micros, slice->cover(line));
        if (slice->span.to == to) cursors[meter].pop();
      }
      if (span.is_empty() ||
          std::none_of(row.lines.begin(), row.lines.end(), [](const LineSum& line) { return line.counted() > 0; }))
        continue;
      text_ += format_seconds(span.to) + stated_cells(row, "," + format_seconds(span.length()));
      end_row(span);
    }
  }

  void end_row(const Span& span) {
    span_ = {std::min(span_.from, span.from), span.to};
    ++written_.rows_written;
    if (text_.size() >= 65536) write_(std::exchange(text_, {}));
  }

  LogSet logs_;
  const TextSink& write_;
  std::string text_;
  Span span_{Time::max(), Time::min()};
  Time end_ = Time::min();  // Of what has been read.
  WrittenLog written_;
};

}  // namespace

WrittenLog export_log(const ReportRequest& request, const TextSink& write) {
  return LogExport(request, write).run();
}

std::string stated_cells(const MeterSums& sums, std::string_view after_watts) {
  std::string text;
  for (const LineSum& line : sums.lines) text += line.counted() > 0 ? fmt::format(",{:.6f}", line.mean_watts()) : ",";
  text += after_watts;
  for (const LineSum& line : sums.lines)
    text += line.absent > 0 ? ",,"
                            : fmt::format(",{:.9g},{:.9g}", line.measured / sums.micros, line.estimated / sums.micros);
  return text + '\n';
}

std::string events_within(LogSet& logs, const Span& span) {
  std::string events;
  for (const Event& marker : logs.markers) {
    if (marker.edge == Event::Edge::none && marker.time >= span.from && marker.time <= span.to)
      events += format_event(marker);
  }
  for (const Sections::Section& section : logs.sections()) {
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
  for (const Event& fault : logs.faults) events += format_event(fault);
  for (Micros before{}; const auto& [time, lead] : logs.meters.front().clock.leads) {
    events += format_event({.type = Event::Type::clock_step, .time = time, .duration = lead - before});
    before = lead;
  }
  if (logs.clipped > 0) events += format_event("clipping", span.from, fmt::format(R"(,"clipped":{})", logs.clipped));
  return events;
}

}  // namespace powermeter
