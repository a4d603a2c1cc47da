#include "analysis/render/result_formats.hpp"

#include <cmath>
#include <map>

#include <fmt/core.h>

#include "analysis/energy/figures_json.hpp"
#include "analysis/render/verdict_formats.hpp"
#include "drivers/base/host_clock.hpp"
#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

constexpr std::array<const char*, 3> measure_keys{"seconds", "joules", "net_joules"};

Json json_interval(const std::optional<Interval>& interval) {
  return interval ? Json::array({json_number(interval->low), json_number(interval->high)}) : Json();
}

class JsonWriter {
 public:
  explicit JsonWriter(const Results& results) : results_(results) {}

  [[nodiscard]] Json series(const Series& series, const Summary& summary) const {
    Json json = Json::object();
    if (!series.command.empty()) json = {{"name", series.name}, {"command", series.command}};
    for (const auto& [name, value] : series.parameters) json["parameters"][name] = value;
    if (!results_.has_runs) {
      add_run(json, series, series.runs.front());
      return json;
    }
    add_figures(json, summary.mean);
    json["energy_delay_product"] = json_number(summary.energy_delay);
    json["sections"] = sections(summary.sections);
    add_statistics(json, summary);
    for (const Measurement& run : series.runs) add_run(json["runs"].emplace_back(), series, run);
    for (Json& run : json["runs"]) run["outlier"] = false;
    for (const std::size_t index : summary.outliers) json["runs"][index]["outlier"] = true;
    return json;
  }

 private:
  void add_figures(Json& json, const Figures& figures) const {
    powermeter::add_figures(json, figures, results_.meters, results_.idle.has_value());
  }

  void add_run(Json& json, const Series& series, const Measurement& run) const {
    json["from"] = json_time(run.span.from);
    json["to"] = json_time(run.span.to);
    if (!series.command.empty()) json["exit_status"] = run.exit_status;
    add_figures(json, run.figures);
    json["frames_lost"] = run.frames_lost;
    if (!series.command.empty()) json["doubts"] = run.doubts;
    if (!series.command.empty()) json["clipped"] = run.figures.total.clipped;
    json["sections"] = sections(run.sections);
    Json& markers = json["markers"] = Json::array();
    for (const Event& marker : run.markers) {
      markers.push_back({{"label", marker.message}, {"time", json_time(marker.time)}});
    }
  }

  [[nodiscard]] Json sections(const std::vector<SectionFigures>& sections) const {
    Json list = Json::array();
    for (const SectionFigures& section : sections) {
      add_figures(list.emplace_back(Json{{"name", section.name}, {"count", section.count}}), section.figures);
    }
    return list;
  }

  static void add_statistics(Json& json, const Summary& summary) {
    for (const Measure measure : measures) {
      if (const std::optional<Estimate>& estimate = summary.estimates[measure]) {
        Interval interval = estimate->interval();
        if (measure != in_net_joules && estimate->least >= 0) interval.low = std::max(interval.low, 0.0);
        json["statistics"][measure_keys[measure]] = {{"mean", json_number(estimate->mean)},
                                                     {"deviation", json_number(estimate->deviation)},
                                                     {"interval", json_interval(interval)},
                                                     {"min", json_number(estimate->least)},
                                                     {"max", json_number(estimate->most)}};
      }
      if (summary.ratios[measure].value) json["ratios"][measure_keys[measure]] = ratio_json(summary.ratios[measure]);
    }
    json["drift"] = json_number(summary.drift.value_or(std::nan("")));
  }

  const Results& results_;
};

std::string csv_figures(const Figures& figures, const std::string& faults) {
  const LineFigures& total = figures.total;
  std::string cells;
  for (const double value :
       {figures.seconds, total.joules, total.net_joules, total.mean_watts, total.peak_watts, total.coverage}) {
    cells += "," + format_figure(value);
  }
  cells += faults;
  for (const MeterFigures& meter : figures.meters) {
    for (const LineFigures& line : meter.lines) cells += "," + format_figure(line.joules);
  }
  return cells + "," + format_figure(total.estimated) + "\n";
}

Json series_json(const Results& results, bool always_lists_commands) {
  const JsonWriter writer(results);
  const std::vector<Summary> summaries = summarise(results);
  Json json{{"format_version", result_format_version}};
  json.update(writer.series(results.series.front(), summaries.front()));
  for (std::size_t index = 0; index < summaries.size() && (summaries.size() > 1 || always_lists_commands); ++index)
    json["commands"].push_back(writer.series(results.series[index], summaries[index]));
  if (results.idle) {
    json["idle_seconds"] = json_number(results.idle->figures.seconds);
    json["idle_watts_error"] = json_number(std::sqrt(results.idle->of_watts.value));
    json["idle_blocks"] = std::llround(results.idle->of_watts.degrees_of_freedom + 1);
  }
  return json;
}

}  // namespace

Json ratio_json(const Ratio& ratio) {
  Json json{{"ratio", json_number(ratio.value.value_or(std::nan("")))}, {"interval", json_interval(ratio.interval)}};
  if (!ratio.withheld.empty()) json["withheld"] = ratio.withheld;
  return json;
}

std::string results_json(const Results& results, int indent, const Results* experiment) {
  Json json = series_json(results, false);
  if (experiment != nullptr) {
    const Json runs = series_json(*experiment, true);
    for (const char* const key :
         {"commands", "runs", "statistics", "idle_seconds", "idle_watts_error", "idle_blocks"}) {
      if (runs.contains(key) && !json.contains(key)) json[key] = runs[key];
    }
  }
  if (results.planned_runs > 0) json["planned_runs"] = results.planned_runs;
  json["method"] = results.method;
  for (const DaemonClock& daemon : results.daemons) {
    json["daemons"].push_back({{"port", daemon.port},
                               {"clock_offset_seconds", to_seconds(daemon.link.offset)},
                               {"round_trip_seconds", to_seconds(daemon.link.round_trip)}});
  }
  if (results.verdict) add_verdict(json, *results.verdict);
  add_warnings(json, results.warnings);
  return json_text(json, indent);
}

std::string results_csv(const Results& results) {
  std::string text = "name";
  std::vector<std::string> parameters;
  for (const Series& series : results.series) {
    for (const auto& parameter : series.parameters) {
      if (std::count(parameters.begin(), parameters.end(), parameter.first) == 0) parameters.push_back(parameter.first);
    }
  }
  for (const std::string& parameter : parameters) text += "," + csv_cell("param_" + parameter);
  text += ",run,exit_status,section,seconds,joules,net_joules,mean_watts,peak_watts,coverage,frames_lost,clipped";
  for (const std::string& name : full_line_names(results.meters)) text += "," + csv_cell(name + "_J");
  text += ",estimated\n";
  for (const Series& series : results.series) {
    std::string start = csv_cell(series.name);
    std::map<std::string, std::string> values(series.parameters.begin(), series.parameters.end());
    for (const std::string& parameter : parameters) start += "," + csv_cell(values[parameter]);
    for (std::size_t number = 1; const Measurement& run : series.runs) {
      const std::string cells =
          fmt::format("{},{},{},", start, number++, series.command.empty() ? "" : std::to_string(run.exit_status));
      // A log does not show which of its values clipped.
      const auto clipped = [&](const Figures& figures) {
        return series.command.empty() ? "" : std::to_string(figures.total.clipped);
      };
      text += cells + csv_figures(run.figures, fmt::format(",{},{}", run.frames_lost, clipped(run.figures)));
      for (const SectionFigures& section : run.sections)
        text += cells + csv_cell(section.name) + csv_figures(section.figures, ",," + clipped(section.figures));
    }
  }
  return text;
}

}  // namespace powermeter
