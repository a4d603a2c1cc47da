#include "analysis/results/result_reader.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "analysis/results/method.hpp"
#include "analysis/results/quality_warnings.hpp"
#include "drivers/base/file.hpp"
#include "drivers/base/json_depth.hpp"
#include "drivers/base/text.hpp"
#include "drivers/base/text_decoder.hpp"

namespace powermeter {
namespace {

constexpr std::size_t largest_result_bytes = 1'000'000'000;

double figure_in(const Json& json, const char* key, double otherwise = std::nan("")) {
  const double figure = json.contains(key) && !json[key].is_null() ? json[key].get<double>() : otherwise;
  if (std::fabs(figure) > 1e18) throw InputError(fmt::format("'{}' is beyond belief", key));
  return figure;
}

std::uint64_t count_under(const Json& json, const char* key) {
  return static_cast<std::uint64_t>(std::max(figure_in(json, key, 0), 0.0));
}

Time time_under(const Json& json, const char* key) {
  return Time(to_micros(std::clamp(json.at(key).get<double>(), -1e11, 1e11)));
}

LineFigures line_figures_in(const Json& json, double seconds) {
  LineFigures line{.joules = json.at("joules").is_null() ? std::nan("") : figure_in(json, "joules"),
                   .mean_watts = figure_in(json, "mean_watts"),
                   .coverage = figure_in(json, "coverage", 0),
                   .estimated = figure_in(json, "estimated", 0),
                   .net_joules = figure_in(json, "net_joules"),
                   .idle_watts = figure_in(json, "idle_watts"),
                   .least_watts = figure_in(json, "least_watts"),
                   .peak_watts = figure_in(json, "peak_watts"),
                   .samples = count_under(json, "samples"),
                   .missing = count_under(json, "missing"),
                   .clipped = count_under(json, "clipped")};
  // A total counts while any line does, which only its mean tells.
  const double counted = std::fmax(line.coverage + line.estimated, line.joules / line.mean_watts / seconds);
  line.in_holes = counted > 1 - 1e-8 ? 0 : 1 - counted;
  line.counted_seconds = (1 - line.in_holes) * seconds;
  if (json.contains("percentiles") && json["percentiles"].at(0).is_number())
    line.percentiles = json["percentiles"].get<Percentiles>();
  return line;
}

std::vector<MeterNames> names_in_result(const Json& json) {
  std::vector<MeterNames> meters;
  for (const Json& meter : json.value("meters", Json::array())) meters.push_back({meter.at("name"), {}});
  const bool has_several = meters.size() > 1;
  if (!has_several) meters = {{}};
  std::size_t meter = 0;
  for (const Json& line : json.at("lines")) {
    const std::string name = line.at("name");
    const auto is_of = [&](std::size_t at) { return at < meters.size() && name.starts_with(meters[at].meter + "."); };
    if (has_several && !meters[meter].lines.empty() && is_of(meter + 1) &&
        (!is_of(meter) || meters[meter + 1].meter.size() > meters[meter].meter.size()))
      ++meter;
    if (has_several && !is_of(meter)) throw InputError(fmt::format("the line '{}' is of no meter", printable(name)));
    meters[meter].lines.push_back(name.substr(has_several ? meters[meter].meter.size() + 1 : 0));
    meters[meter].places.push_back(
        {.inside = line.value("inside", ""), .is_chip_estimate = line.value("chip_estimate", false)});
  }
  if (meters.back().lines.empty()) throw InputError("a meter has no lines");
  return meters;
}

Figures figures_in(const Json& json, const std::vector<MeterNames>& names) {
  const double seconds = figure_in(json, "seconds", -1);
  if (seconds < 0) throw InputError("a run lacks its seconds");
  Figures figures{seconds, {}, line_figures_in(json, seconds)};
  figures.total.samples = ~std::uint64_t{0};
  for (std::size_t line = 0; const MeterNames& own : names) {
    MeterFigures meter{
        {}, names.size() > 1 ? line_figures_in(json.at("meters").at(figures.meters.size()), seconds) : figures.total};
    while (meter.lines.size() < own.lines.size()) {
      meter.lines.push_back(line_figures_in(json.at("lines").at(line++), seconds));
      figures.total.samples = std::min(figures.total.samples, meter.lines.back().samples);
    }
    figures.meters.push_back(std::move(meter));
  }
  return figures;
}

Measurement run_in(const Json& json, const std::vector<MeterNames>& names) {
  Measurement run{{time_under(json, "from"), time_under(json, "to")}, figures_in(json, names)};
  for (const Json& section : json.at("sections"))
    run.sections.push_back({section.at("name"), count_under(section, "count"), figures_in(section, names)});
  for (const Json& marker : json.at("markers"))
    run.markers.push_back(
        {.type = Event::Type::marker, .time = time_under(marker, "time"), .message = marker.at("label")});
  run.frames_lost = count_under(json, "frames_lost");
  run.exit_status = json.value("exit_status", 0);
  run.doubts = json.value("doubts", std::set<std::string>());
  return run;
}

Series series_in(const Json& json, const std::vector<MeterNames>& names, const std::string& source) {
  Series series{json.value("name", source), json.value("command", "")};
  const Json parameters = json.value("parameters", Json::object());
  for (const auto& parameter : parameters.items()) series.parameters.emplace_back(parameter.key(), parameter.value());
  if (!json.contains("runs")) return series.runs = {run_in(json, names)}, series;
  for (const Json& run : json["runs"]) series.runs.push_back(run_in(run, names));
  if (series.runs.empty()) throw InputError("a command has no runs");
  return series;
}

Results results_in(const Json& json, const std::string& source) {
  Results results{names_in_result(json), {}, {}, json.contains("runs"), {}};
  if (!json.contains("commands")) results.series.push_back(series_in(json, results.meters, source));
  for (const Json& command : json.value("commands", Json::array()))
    results.series.push_back(series_in(command, results.meters, source));
  if (results.series.empty()) throw InputError("it has no commands");
  if (json.contains("idle_seconds")) {
    // Release 0.1 did not say how many blocks there were, and mostly had ten.
    const Variance variance{std::pow(figure_in(json, "idle_watts_error", 0), 2),
                            std::max(figure_in(json, "idle_blocks", 10) - 1, 1.0)};
    results.idle = {{}, {figure_in(json, "idle_seconds")}, variance};
  }
  const Json codes = json.value("warning_codes", Json::array());
  for (std::size_t at = 0; const Json& text : json.at("warnings")) {
    const std::string code = at < codes.size() ? codes[at++].get<std::string>() : "saved";
    results.warnings.push_back({code, printable(text.get<std::string>(), 2000), fails_strict_by_code(code)});
  }
  for (const Json& daemon : json.value("daemons", Json::array()))
    results.daemons.push_back({daemon.at("port"),
                               {to_micros(figure_in(daemon, "clock_offset_seconds", 0)),
                                to_micros(figure_in(daemon, "round_trip_seconds", 0))}});
  results.method = json.value("method", Json());
  results.planned_runs = count_under(json, "planned_runs");
  return results;
}

}  // namespace

bool is_result_file(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error) || path.ends_with(".jsonl")) return false;
  const std::string start = read_at(open_input(path).get(), 0, 64, path);
  const std::size_t first = start.find_first_not_of(std::string_view(" \t\r\n\0\xEF\xBB\xBF\xFF\xFE", 10));
  return first != std::string::npos && (start[first] == '{' || path.ends_with(".json"));
}

Results parse_results(std::string_view bytes, const std::string& source) try {
  const Json json = Json::parse(shallow_json(bytes, 16));
  if (const double version = figure_in(json, "format_version", 1); version > result_format_version)
    throw InputError(fmt::format("it has the newer format {:g}; upgrade powermeter to read it", version),
                     "newer_format");
  if (!json.contains("energy_delay_product")) throw InputError("it is JSON of another kind");
  return results_in(json, source);
} catch (const Json::exception& error) {
  const std::string_view reason = error.what();
  throw InputError(fmt::format("{} is no result of `run` or `report`: {}", source,
                               printable(reason.substr(reason.find(']') + 2), 160)));
} catch (const InputError& error) {
  throw InputError(fmt::format(
      "{}{}: {}", source, error.code() == "newer_format" ? "" : " is no result of `run` or `report`", error.what()));
}

Results read_results(const std::string& path) {
  Results results = parse_results(decode_text(read_file(path, largest_result_bytes), path), path);
  std::error_code error;
  const std::string journal = std::filesystem::exists(journal_path_of(path), error)
                                  ? read_file(journal_path_of(path), largest_result_bytes)
                                  : "";
  // A last line with no end was torn.
  for (const std::string_view line : split(std::string_view(journal).substr(0, journal.rfind('\n') + 1), '\n')) {
    if (line.empty()) continue;
    Results later = parse_results(line, journal_path_of(path));
    // It may be that of an earlier file of this name, or already be in this one.
    const Json first_date = results.method.is_object() ? results.method.value("date", Json()) : Json();
    const bool is_ours = later.method.is_object() && later.method.value("continues", Json()) == first_date;
    if (!is_ours || later.series.front().runs.front().span.from < results.end()) continue;
    later.method = {};
    results.add_runs(std::move(later));
  }
  renew_quality_warnings(results);
  return results;
}

Results read_results_side_by_side(const std::vector<std::string>& paths) {
  if (paths.size() == 1) return read_results(paths.front());
  Results all;
  for (const std::string& path : paths) {
    Results results = read_results(path);
    if (all.series.empty()) all = {results.meters, {}, {}, true, {}, {}, {}, results.method};
    if (full_line_names(results.meters) != full_line_names(all.meters))
      throw InputError(
          fmt::format("{} has other lines than {}; `powermeter compare` takes their totals", path, paths.front()));
    if (const std::string difference = meter_difference(all.method, results.method); !difference.empty())
      all.warnings.push_back(
          {"method_differs", fmt::format("{} and {} were measured with {}", paths.front(), path, difference)});
    if (!all.series.empty()) all.add_method(results.method);
    for (Warning& warning : results.warnings)
      all.warnings.push_back({warning.code, path + ": " + warning.text, warning.fails_strict});
    for (Series& series : results.series) {
      // Each file has a baseline of its own, so net joules are not set side by side.
      for (Measurement& run : series.runs) run.figures.total.net_joules = std::nan("");
      const auto has_its_name = [&](const Series& other) { return other.name == series.name; };
      if (std::any_of(all.series.begin(), all.series.end(), has_its_name)) series.name += " (" + path + ")";
      all.series.push_back(std::move(series));
    }
  }
  return all;
}

}  // namespace powermeter
