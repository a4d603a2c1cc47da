#include "analysis/logs/log_report.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "analysis/energy/account.hpp"
#include "analysis/logs/logged_runs.hpp"
#include "analysis/logs/read_ahead.hpp"
#include "analysis/results/event_warnings.hpp"
#include "analysis/results/method.hpp"
#include "analysis/results/quality_warnings.hpp"

namespace powermeter {
namespace {

class LogPass {
 public:
  explicit LogPass(const ReportRequest& request) : request_(request), logs_(request) {}

  LogReport run() {
    for (LogSet::Meter& log : logs_.meters) {
      report_.results.meters.push_back(log.names);
      accounts_.emplace_back(log.names.lines.size());
    }
    choose_windows();
    for (std::size_t meter = 0; meter < accounts_.size(); ++meter) read(meter);
    return finish();
  }

 private:
  /// The whole comes first, then the sections, the baseline, and an experiment's runs and baselines. Its blocks follow
  /// each baseline.
  struct Window {
    std::vector<Span> spans;
    std::vector<std::optional<MeterFigures>> meters{};
  };

  void choose_windows() {
    windows_.push_back({{logs_.limits}});
    for (const Sections::Section& section : logs_.sections()) {
      std::vector<Span> spans = clip(section.spans, logs_.limits);
      if (spans.empty()) continue;
      report_.timeline.sections.push_back({section.name, {}});
      windows_.push_back({std::move(spans)});
    }
    Time from = Time::min();
    for (const LogSet::Meter& meter : logs_.meters) {
      from = std::max(from, meter.source->first_slices().span().from);
      period_ = std::max(period_, to_seconds(meter.source->usual_interval()));
    }
    const auto add = [&](const Span& span, bool is_baseline) {
      windows_.push_back({{span}});
      for (const Span& block : is_baseline ? Baseline::blocks_of(span, period_) : std::vector<Span>())
        windows_.push_back({{block}});
    };
    if (request_.idle) add({from, from + *request_.idle}, true);
    runs_ = find_logged_runs(logs_.markers, logs_.limits);
    for (const LoggedRun& run : runs_) add(run.span, run.is_baseline());
    for (Window& window : windows_) window.meters.resize(accounts_.size());
  }

  void read(std::size_t meter) {
    EnergyAccount& account = accounts_[meter];
    std::multimap<Time, std::size_t> by_end;
    for (std::size_t id = 0; id < windows_.size(); ++id) {
      account.add_spans(id, windows_[id].spans);
      if (id > 0) by_end.emplace(windows_[id].spans.back().to, id);
    }
    const std::size_t lines = logs_.meters[meter].chosen.lines.size();
    PlotTrace* const trace =
        request_.wants_traces ? &report_.timeline.traces.emplace_back(lines, logs_.limits) : nullptr;
    read_ahead([&] { return logs_.read(logs_.meters[meter]); },
               [&](const Slices& slices) {
                 account.add(slices);
                 if (trace != nullptr) trace->add(slices);
                 end_ = std::max(end_, slices.span().to);
                 // A section that is over gives its memory back.
                 for (; !by_end.empty() && by_end.begin()->first <= slices.span().to; by_end.erase(by_end.begin())) {
                   const std::size_t id = by_end.begin()->second;
                   windows_[id].meters[meter] = account.take(id, total_seconds(windows_[id].spans));
                 }
               });
    // So that a thousand nodes do not all hold their values at once.
    if (request_.from && request_.to) windows_[0].meters[meter] = account.take(0, total_seconds(windows_[0].spans));
  }

  [[nodiscard]] Span whole_span() const {
    logs_.check_limits({logs_.begin(), end_});
    return {request_.from ? logs_.limits.from : logs_.begin(), request_.to ? logs_.limits.to : end_};
  }

  Figures take(std::size_t id, const Span& whole) {
    Window& window = windows_[id];
    if (id == 0) window.spans = {whole};
    if (Span& last = window.spans.back(); last.to == Time::max()) last.to = std::max(last.from, whole.to);
    const double seconds = total_seconds(window.spans);
    std::vector<MeterFigures> meters;
    for (std::optional<MeterFigures>& taken : window.meters)
      meters.push_back(taken ? std::move(*taken) : accounts_[meters.size()].take(id, seconds));
    Figures figures = Figures::of(std::move(meters), seconds, report_.results.meters);
    if (window.spans.front().from < means_until_) forget_extremes(figures);
    return figures;
  }

  /// Both take the windows from `id` on.
  Baseline take_baseline(std::size_t& id, const Span& whole) {
    const Span span = windows_[id].spans.front();
    Figures idle = take(id++, whole);
    std::vector<Figures> blocks(Baseline::blocks_of(span, period_).size());
    for (Figures& block : blocks) block = take(id++, whole);
    return Baseline::of(span, std::move(idle), blocks);
  }

  Results take_experiment(std::size_t& id, const Span& whole) {
    Results all{report_.results.meters, {}, {}, true, {}, {}, {}, report_.results.method};
    std::optional<Baseline> idle;
    for (const LoggedRun& logged : runs_) {
      if (logged.is_baseline()) {
        idle = take_baseline(id, whole);
        continue;
      }
      const std::string name = logged.command().empty() ? "the command" : logged.command();
      Results one{{},
                  {{name, name, {}, {{logged.span, take(id++, whole), {}, {}, 0, logged.exit_status, logged.doubts}}}},
                  idle,
                  true,
                  {}};
      for (const Loss& loss : logs_.losses)
        one.series[0].runs[0].frames_lost += loss.frames_within(logged.span.from, logged.span.to);
      one.subtract_idle();
      all.add_runs(std::move(one));
    }
    for (Warning& warning : quality_warnings(all, "the run", true)) {
      // The log as a whole has its own warnings of what was lost.
      if (warning.code != "too_short" && warning.code != "frames_lost") logs_.warn(std::move(warning));
    }
    return all;
  }

  LogReport finish() {
    Timeline& timeline = report_.timeline;
    Results& results = report_.results;
    const Span whole = timeline.span = whole_span();
    means_until_ = logs_.means_until();
    if (whole.from < means_until_) logs_.warn(means_warning(means_until_));
    Measurement run{whole, take(0, whole)};
    std::size_t id = 1;
    for (Sections::Section& section : timeline.sections) {
      run.sections.push_back({section.name, windows_[id].spans.size(), take(id, whole)});
      section.spans = std::move(windows_[id++].spans);
    }
    if (request_.idle) results.idle = take_baseline(id, whole);
    Json meters = Json::array();
    for (const LogSet::Meter& meter : logs_.meters)
      meters.push_back(describe_meter_for_method(meter.names.meter, Json::parse(meter.start_event, nullptr, false)));
    results.method = begin_method(whole.from, std::move(meters));
    if (!runs_.empty()) report_.experiment = take_experiment(id, whole);
    std::copy_if(logs_.markers.begin(), logs_.markers.end(), std::back_inserter(run.markers), [&](const Event& marker) {
      return marker.edge == Event::Edge::none && marker.time >= logs_.limits.from && marker.time <= logs_.limits.to;
    });
    for (const Loss& loss : logs_.losses) {
      // With no --to, an outage that the log ends in counts too.
      if (!loss.touches(whole.from, whole.to)) continue;
      timeline.gaps.push_back({{loss.from, loss.to}, loss.frames_within(whole.from, logs_.limits.to)});
      run.frames_lost += timeline.gaps.back().frames_lost;
    }
    std::vector<Span> holes;
    for (const EnergyAccount& account : accounts_) {
      for (const Span& hole : clip(account.holes(), whole)) holes.push_back(hole);
    }
    for (const Span& hole : holes) timeline.gaps.push_back({hole});
    timeline.join_gaps();
    warn_of_holes(holes);

    results.warnings = std::move(logs_.warnings);
    for (Warning& warning : event_warnings(logs_.faults, whole)) results.warnings.push_back(std::move(warning));
    results.series.push_back({logs_.title()});
    results.series.front().runs.push_back(std::move(run));
    results.subtract_idle();
    const bool is_cut = request_.from || request_.to;
    for (Warning& warning : quality_warnings(results, is_cut ? "the window" : "the log", is_cut))
      results.warnings.push_back(std::move(warning));
    return std::move(report_);
  }

  void warn_of_holes(const std::vector<Span>& holes) {
    const auto is_shorter = [](const Span& a, const Span& b) { return a.to - a.from < b.to - b.from; };
    const auto longest = std::max_element(holes.begin(), holes.end(), is_shorter);
    if (longest == holes.end()) return;
    logs_.warn({"hole",
                fmt::format("there is a hole of {:.3f} s from {}{}", seconds_between(longest->from, longest->to),
                            format_time(longest->from), holes.size() > 1 ? ", among others" : ""),
                true});
  }

  const ReportRequest& request_;
  LogSet logs_;
  std::vector<EnergyAccount> accounts_;
  Time end_ = Time::min();
  Time means_until_ = Time::min();
  double period_ = 0;
  std::vector<LoggedRun> runs_;
  std::vector<Window> windows_;
  LogReport report_;
};

}  // namespace

LogReport report_on_logs(const ReportRequest& request) {
  return LogPass(request).run();
}

}  // namespace powermeter
