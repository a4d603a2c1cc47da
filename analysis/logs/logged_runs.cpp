#include "analysis/logs/logged_runs.hpp"

#include <algorithm>
#include <optional>

#include "drivers/base/strings.hpp"

namespace powermeter {
namespace {

/// Such as "run 3" or "gzip: run 3".
bool is_run_label(std::string_view label) {
  const std::string_view stem = label.substr(0, label.find_last_not_of("0123456789") + 1);
  return stem.size() < label.size() && (stem == "run " || stem.ends_with(": run "));
}

}  // namespace

std::string LoggedRun::command() const {
  const std::size_t end = label.rfind(": run ");
  return end == std::string::npos ? "" : label.substr(0, end);
}

std::vector<LoggedRun> find_logged_runs(std::span<const Event> markers, const Span& limits) {
  std::vector<LoggedRun> runs;
  // One that was killed has no end.
  std::optional<LoggedRun> open;
  for (const Event& marker : markers) {
    const std::string& text = marker.message;
    if (marker.edge == Event::Edge::begin && (text == baseline_label || is_run_label(text)))
      open = {text, {marker.time, {}}};
    if (marker.edge == Event::Edge::end && open && text == open->label) {
      open->span.to = marker.time;
      // After a crash, a run is made again if its results were not yet saved.
      if (!open->is_baseline()) std::erase_if(runs, [&](const LoggedRun& run) { return run.label == text; });
      runs.push_back(std::exchange(open, std::nullopt).value());
    }
    if (marker.edge != Event::Edge::none || runs.empty() || !text.starts_with(runs.back().label)) continue;
    const std::string_view rest = std::string_view(text).substr(runs.back().label.size());
    if (rest.starts_with(status_suffix))
      runs.back().exit_status = parse_integer<int>(rest.substr(status_suffix.size())).value_or(0);
    if (rest.starts_with(doubt_suffix)) runs.back().doubts.emplace(rest.substr(doubt_suffix.size()));
    if (rest == left_out_suffix) runs.pop_back();
  }
  std::erase_if(runs, [&](const LoggedRun& run) {
    return run.span.is_empty() || run.span.from < limits.from || run.span.to > limits.to;
  });
  if (runs.size() < 2 || std::all_of(runs.begin(), runs.end(), std::mem_fn(&LoggedRun::is_baseline))) runs.clear();
  return runs;
}

}  // namespace powermeter
