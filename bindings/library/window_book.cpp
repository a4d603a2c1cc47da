#include "bindings/library/window_book.hpp"

#include <fmt/core.h>

#include "analysis/energy/figures_json.hpp"
#include "analysis/results/event_warnings.hpp"
#include "analysis/results/quality_warnings.hpp"
#include "drivers/meters/devices.hpp"
#include "drivers/recording/event_format.hpp"

namespace powermeter {
namespace {

std::string meter_name(const Options& options) {
  return options.meter.empty() ? "meter" : options.meter;
}

DeclaredOverlap declared_in(const Options& options) {
  DeclaredOverlap declared{.are_all_apart = options.apart};
  if (!options.inside.empty()) declared.inside.push_back({"*", options.inside});
  return declared;
}

}  // namespace

WindowBook::WindowBook(const Schema& schema, const Options& options, bool is_live, Time passed)
    : passed_(passed),
      schema_(schema),
      columns_(choose_lines({}, {{meter_name(options), schema.columns}})),
      overlap_(find_overlap({{.meter = meter_name(options), .lines = schema.columns, .reach = reach_of(schema.device)}},
                            columns_, declared_in(options))),
      rule_({.lines = columns_.front().size(),
             .summed_lines = overlap_.meters.front().summed_lines(),
             .max_count = schema.max_count,
             .lone_row_period = schema.period(),
             .is_live = is_live}),
      account_(columns_.front().size()) {
  for (const std::string& text : schema.warnings) overlap_.warnings.push_back({"sensor", text});
}

void WindowBook::note(const Edge& edge) {
  if (edge.time < passed_) throw InputError("the rows of that time have passed; give a window before they come");
  edges_.push_back(edge);
}

WindowBook::Id WindowBook::begin(std::optional<Time> from, const std::function<Time()>& now) {
  const std::lock_guard lock(edges_mutex_);
  note({last_id_ + 1, from ? *from : std::max(now(), passed_)});
  return ++last_id_;
}

void WindowBook::end(Id id, std::optional<Time> to, const std::function<Time()>& now) {
  const std::lock_guard lock(edges_mutex_);
  note({id, to ? *to : std::max(now(), passed_), true});
}

void WindowBook::drop(Id id) {
  const std::lock_guard lock(edges_mutex_);
  dropped_.push_back(id);
}

void WindowBook::apply_edges(Time passed) {
  std::unique_lock lock(edges_mutex_);
  passed_ = std::max(passed_, passed);
  const std::vector<Edge> edges = std::exchange(edges_, {});
  const std::vector<Id> dropped = std::exchange(dropped_, {});
  lock.unlock();
  for (const Edge& edge : edges) {
    Span& span = windows_.try_emplace(edge.id, Entry{{edge.time, Time::max()}}).first->second.span;
    if (edge.is_end) unfinished_.emplace(span.to = std::max(edge.time, span.from), edge.id);
    edge.is_end ? account_.end_span(edge.id, span.to) : account_.begin_span(edge.id, span.from);
  }
  for (const Id id : dropped) {
    if (windows_.erase(id) > 0) account_.take(id, 0);
  }
}

/// At once, since the account has room for the values of only so many windows.
void WindowBook::finish_settled() {
  for (; !unfinished_.empty() && unfinished_.begin()->first <= settled_; unfinished_.erase(unfinished_.begin())) {
    const auto window = windows_.find(unfinished_.begin()->second);
    if (window == windows_.end()) continue;
    Span& span = window->second.span;
    // Those of a whole recording.
    if (span.from == Time::min()) span.from = std::min(rows_.value_or(Span{}).from, span.to);
    if (span.to == Time::max()) span.to = std::max(rows_.value_or(Span{}).to, span.from);
    window->second.figures = account_.take(window->first, seconds_between(span.from, span.to));
  }
}

void WindowBook::add_slices(const Slices& slices) {
  if (slices.size() == 0) return;
  apply_edges(slices.span().to);
  account_.add(slices);
  rows_ = {rows_.value_or(slices.span()).from, slices.span().to};
  settled_ = std::max(settled_, slices.span().to);
  finish_settled();
  if (windows_.empty()) {
    std::erase_if(losses_, [&](const Loss& loss) { return loss.to < settled_; });
    std::erase_if(faults_, [&](const Event& fault) { return fault.time + fault.duration < settled_; });
  }
  changed_.notify_all();
}

void WindowBook::add(const Batch& batch) {
  const std::lock_guard lock(mutex_);
  logged_.resize(batch.values.size());
  std::ranges::transform(batch.values, logged_.begin(),
                         [&](double value) { return is_overrange(value) ? value : schema_.as_logged(value); });
  add_slices(rule_.add({batch.columns, batch.times, batch.counts, logged_}, columns_.front()));
}

void WindowBook::add(const Event& event) {
  const std::lock_guard lock(mutex_);
  if (event.type == Event::Type::notice && !event.message.starts_with("warning: "))
    add_if_new(overlap_.warnings, {"log_note", event.message});
  if (is_loss(event)) losses_.push_back(Loss::of(event));
  if (is_data_fault(event)) faults_.push_back(event);
}

void WindowBook::settle(Time time, const std::string& failure) {
  const std::lock_guard lock(mutex_);
  add_slices(rule_.flush());
  settled_ = std::max(settled_, time);
  if (!failure.empty()) failure_ = failure;
  changed_.notify_all();
}

std::optional<Energy> WindowBook::take(Id id, Nanos patience) {
  std::unique_lock lock(mutex_);
  apply_edges(Time::min());
  if (!changed_.wait_for(lock, patience, [&] { return settled_ >= windows_.at(id).span.to; })) return std::nullopt;
  finish_settled();
  Entry window = std::move(windows_.extract(id).mapped());
  return describe(window.span, std::move(window.figures).value());
}

Energy WindowBook::describe(const Span& span, MeterFigures figures) const {
  Measurement run{span, Figures::of({std::move(figures)}, seconds_between(span.from, span.to), overlap_.meters)};
  for (const Loss& loss : losses_) run.frames_lost += loss.frames_within(span.from, span.to);
  const Results results{overlap_.meters, {{.name = {}, .runs = {run}}}, {}, false, {}};
  std::vector<Warning> warnings = overlap_.warnings;
  // A window of a whole recording ends with its last row.
  if (!failure_.empty() && (run.figures.total.coverage < 1 || span.to >= rows_.value_or(span).to))
    warnings.push_back({"failed", failure_, true});
  for (Warning& warning : event_warnings(faults_, span)) warnings.push_back(std::move(warning));
  for (Warning& warning : quality_warnings(results, "the window", true)) warnings.push_back(std::move(warning));

  const auto public_figures = [](const LineFigures& line, const std::string& name) {
    return LineEnergy{name, line.joules, line.mean_watts, line.peak_watts, line.coverage, line.estimated};
  };
  Energy energy{public_figures(run.figures.total, {}), span.from, span.to, run.figures.seconds, run.frames_lost};
  for (const LineFigures& line : run.figures.meters.front().lines)
    energy.lines.push_back(public_figures(line, overlap_.meters.front().lines[energy.lines.size()]));
  for (const Warning& warning : warnings) {
    if (!warning.is_note()) energy.warnings.push_back(warning.text);
  }
  Json json{{"from", json_time(span.from)}, {"to", json_time(span.to)}};
  add_figures(json, run.figures, overlap_.meters);
  json.update({{"percentiles", json_percentiles(run.figures.total.percentiles)},
               {"frames_lost", run.frames_lost},
               {"clipped", run.figures.total.clipped}});
  add_warnings(json, warnings);
  energy.json = json_text(json, -1);
  return energy;
}

}  // namespace powermeter
