#include "analysis/logs/log_report.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "analysis/energy/account.hpp"
#include "analysis/results/doubts.hpp"
#include "analysis/results/flaws.hpp"
#include "drivers/core/text.hpp"

namespace powermeter {
namespace {

constexpr std::uint64_t rows_for_a_period = 100000;

class LogPass {
 public:
  using Periods = std::vector<std::chrono::microseconds>;

  /// `periods` are those of an earlier pass, or empty.
  LogPass(const ReportRequest& request, Periods periods)
      : request_(request), logs_(request), periods_(std::move(periods)) {}

  /// After `run`: whether holes were judged on a period that the later rows overturned.
  [[nodiscard]] bool needs_another_pass() const { return needs_another_pass_; }
  [[nodiscard]] const Periods& periods() const { return periods_; }

  LogReport run() {
    for (LogSet::Meter& log : logs_.meters) {
      MeterNames& names = report_.results.meters.emplace_back(MeterNames{log.chosen.meter, {}});
      for (const Line& line : log.chosen.lines) names.lines.push_back(line.name);
      const auto period =
          meters_.size() < periods_.size() ? std::optional(periods_[meters_.size()]) : log.source->stated_period();
      meters_.push_back({&log, EnergyAccount(log.columns, log.source->max_count(), period)});
    }
    choose_windows();
    for (LoggedMeter& meter : meters_) read(meter);
    return finish();
  }

 private:
  struct LoggedMeter {
    LogSet::Meter* log;
    EnergyAccount account;
    Span extent{};
  };

  /// The whole comes first, then the sections, then the baseline and its blocks.
  struct Window {
    std::vector<Span> spans;
    std::vector<std::optional<MeterFigures>> meters{};
  };

  void choose_windows() {
    windows_.push_back({{logs_.limits}});
    Sections sections;
    for (const Event& marker : logs_.markers) sections.follow(marker);
    sections.missing_ends({});
    for (std::string& text : sections.warnings()) logs_.warn(std::move(text));
    for (const Sections::Section& section : sections.all()) {
      std::vector<Span> spans = clip(section.spans, logs_.limits);
      if (spans.empty()) continue;
      report_.timeline.sections.push_back({section.name, {}});
      windows_.push_back({std::move(spans)});
    }
    if (request_.idle) {
      Time from = Time::min();
      double period = 0;
      for (const LoggedMeter& meter : meters_) {
        from = std::max(from, meter.log->source->first_row());
        period = std::max(period, meter.log->source->rough_period_seconds());
      }
      const Span idle{from, from + *request_.idle};
      windows_.push_back({{idle}});
      for (const Span& block : Baseline::blocks_of(idle, period)) windows_.push_back({{block}});
    }
    for (Window& window : windows_) window.meters.resize(meters_.size());
  }

  void read(LoggedMeter& meter) {
    const auto index = static_cast<std::size_t>(&meter - meters_.data());
    std::multimap<Time, std::size_t> by_end;
    for (std::size_t id = 0; id < windows_.size(); ++id) {
      for (const Span& span : windows_[id].spans) {
        meter.account.begin_span(id, span.from);
        meter.account.end_span(id, span.to);
      }
      if (id > 0) by_end.emplace(windows_[id].spans.back().to, id);
    }
    Trace* const trace =
        request_.wants_traces ? &report_.timeline.traces.emplace_back(meter.log->columns, logs_.limits) : nullptr;
    while (const std::optional<Batch> batch = meter.log->source->read()) {
      meter.account.add(*batch);
      if (trace != nullptr) trace->add(*batch);
      // A section that is over gives its memory back, once there are rows enough to know the period.
      for (; meter.account.rows() > rows_for_a_period && !by_end.empty() &&
             meter.account.has_passed(by_end.begin()->first);
           by_end.erase(by_end.begin())) {
        const std::size_t id = by_end.begin()->second;
        windows_[id].meters[index] = meter.account.take(id, total_seconds(windows_[id].spans));
      }
      logs_.show_progress();
    }
    finish_reading(meter);
    if (trace != nullptr) trace->set_period(meter.account.period());
  }

  void finish_reading(LoggedMeter& meter) {
    if (!meter.account.finish()) {
      needs_another_pass_ = logs_.can_be_read_twice();
      logs_.warn_of_misjudged_holes();
    }
    if (periods_.size() < meters_.size()) periods_.push_back(meter.account.period());
    logs_.check_row_count(*meter.log, meter.account.rows());
    const std::optional<Span> extent = meter.account.extent();
    if (!extent) meter.log->refuse_single_row();
    meter.extent = *extent;
  }

  [[nodiscard]] Span whole_span() const {
    Span data{Time::max(), Time::min()};
    for (const LoggedMeter& meter : meters_)
      data = {std::min(data.from, meter.extent.from), std::max(data.to, meter.extent.to)};
    logs_.check_limits(data);
    return {request_.from ? logs_.limits.from : data.from, request_.to ? logs_.limits.to : data.to};
  }

  Figures take(std::size_t id, const Span& whole) {
    Window& window = windows_[id];
    if (id == 0) window.spans = {whole};
    if (Span& last = window.spans.back(); last.to == Time::max()) last.to = std::max(last.from, whole.to);
    Figures figures{total_seconds(window.spans), {}, {}};
    for (std::size_t index = 0; std::optional<MeterFigures> & taken : window.meters) {
      figures.meters.push_back(taken ? std::move(*taken) : meters_[index].account.take(id, figures.seconds));
      ++index;
    }
    add_up(figures);
    return figures;
  }

  LogReport finish() {
    Timeline& timeline = report_.timeline;
    Results& results = report_.results;
    const Span whole = timeline.span = whole_span();
    Measurement run{whole, take(0, whole)};
    std::size_t id = 1;
    for (Sections::Section& section : timeline.sections) {
      run.sections.push_back({section.name, windows_[id].spans.size(), take(id, whole)});
      section.spans = std::move(windows_[id++].spans);
    }
    if (request_.idle) {
      const Span span = windows_[id].spans.front();
      Figures idle = take(id++, whole);
      std::vector<Figures> blocks;
      while (id < windows_.size()) blocks.push_back(take(id++, whole));
      results.idle = Baseline::of(span, std::move(idle), blocks);
    }
    std::copy_if(logs_.markers.begin(), logs_.markers.end(), std::back_inserter(run.markers), [&](const Event& marker) {
      return marker.edge == Event::Edge::none && marker.time >= logs_.limits.from && marker.time <= logs_.limits.to;
    });
    for (const Loss& loss : logs_.losses) {
      // With no --to, an outage that the log ends in counts too.
      if (!loss.touches(whole.from, whole.to)) continue;
      run.frames_lost += loss.frames_within(whole.from, logs_.limits.to);
      timeline.gaps.push_back({loss.from, loss.to});
    }
    std::vector<Span> holes;
    for (const LoggedMeter& meter : meters_) {
      for (const Span& hole : clip(meter.account.holes(), whole)) holes.push_back(hole);
    }
    timeline.gaps.insert(timeline.gaps.end(), holes.begin(), holes.end());
    warn_of_holes(holes);

    results.warnings = std::move(logs_.warnings);
    for (Warning& flaw : describe_flaws(logs_.flaws, whole)) results.warnings.push_back(std::move(flaw));
    results.series.push_back({logs_.title()});
    results.series.front().runs.push_back(std::move(run));
    results.subtract_idle();
    const bool is_cut = request_.from || request_.to;
    for (Warning& doubt : find_doubts(results, is_cut ? "the window" : "the log", is_cut))
      results.warnings.push_back(std::move(doubt));
    return std::move(report_);
  }

  void warn_of_holes(const std::vector<Span>& holes) {
    const auto is_shorter = [](const Span& a, const Span& b) { return a.to - a.from < b.to - b.from; };
    const auto longest = std::max_element(holes.begin(), holes.end(), is_shorter);
    if (longest == holes.end()) return;
    logs_.warn(fmt::format("there is a hole of {:.3f} s from {}{}", seconds_between(longest->from, longest->to),
                           format_time(longest->from), holes.size() > 1 ? ", among others" : ""),
               true);
  }

  const ReportRequest& request_;
  LogSet logs_;
  Periods periods_;
  bool needs_another_pass_ = false;
  std::vector<LoggedMeter> meters_;
  std::vector<Window> windows_;
  LogReport report_;
};

}  // namespace

LogReport report_on_logs(const ReportRequest& request) {
  LogPass first(request, {});
  LogReport report = first.run();
  return first.needs_another_pass() ? LogPass(request, first.periods()).run() : report;
}

}  // namespace powermeter
