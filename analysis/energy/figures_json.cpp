#include "analysis/energy/figures_json.hpp"

#include <cmath>

#include <fmt/core.h>

#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

void add_line_figures(Json& json, const LineFigures& figures, bool has_idle) {
  add_energy(json, figures);
  json["peak_watts"] = json_number(figures.peak_watts);
  if (!has_idle) return;
  json["net_joules"] = json_number(figures.net_joules);
  json["idle_watts"] = json_number(figures.idle_watts);
}

}  // namespace

std::string format_figure(double value, int digits) {
  return std::isfinite(value) ? fmt::format("{:.{}g}", value + 0.0, digits) : "";
}

Json json_number(double value, int digits) {
  const std::optional<double> rounded = parse_number(format_figure(value, digits));
  return rounded ? Json(*rounded) : Json();
}

std::string json_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

void add_energy(Json& json, const LineFigures& figures) {
  json["joules"] = json_number(figures.joules);
  json["mean_watts"] = json_number(figures.mean_watts);
  json["coverage"] = json_number(figures.coverage);
  json["estimated"] = json_number(figures.estimated);
}

Json json_percentiles(const std::optional<Percentiles>& percentiles) {
  Json list = Json::array();
  for (const double watts : percentiles.value_or(Percentiles{}))
    list.push_back(percentiles ? json_number(watts) : Json());
  return list;
}

void add_figures(Json& json, const Figures& figures, std::span<const MeterNames> meters, bool has_idle) {
  json["seconds"] = json_number(figures.seconds);
  add_line_figures(json, figures.total, has_idle);
  json["energy_delay_product"] = json_number(figures.energy_delay());
  const std::vector<std::string> names = full_line_names(meters);
  auto name = names.begin();
  for (std::size_t index = 0; const MeterFigures& meter : figures.meters) {
    const MeterNames& own = meters[index++];
    if (meters.size() > 1) {
      Json& object = json["meters"].emplace_back(Json{{"name", own.meter}});
      add_line_figures(object, meter.sum, has_idle);
      object["share"] = json_number(meter.sum.joules / figures.total.joules);
    }
    for (std::size_t at = 0; const LineFigures& line : meter.lines) {
      Json& object = json["lines"].emplace_back(Json{{"name", *name++}});
      add_line_figures(object, line, has_idle);
      object["least_watts"] = json_number(line.least_watts);
      object["samples"] = line.samples;
      object["missing"] = line.missing;
      if (line.clipped > 0) object["clipped"] = line.clipped;
      object["percentiles"] = json_percentiles(line.percentiles);
      if (!own.places.empty() && !own.places[at].inside.empty()) object["inside"] = own.places[at].inside;
      if (!own.places.empty() && own.places[at].is_chip_estimate) object["chip_estimate"] = true;
      ++at;
    }
  }
}

void add_warnings(Json& json, std::span<const Warning> warnings) {
  json["warnings"] = Json::array();
  json["warning_codes"] = Json::array();
  for (const Warning& warning : warnings) {
    json[warning.is_note() ? "notes" : "warnings"].push_back(warning.text);
    if (!warning.is_note()) json["warning_codes"].push_back(warning.code);
  }
}

}  // namespace powermeter
