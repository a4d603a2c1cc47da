#include "analysis/render/crosscheck_formats.hpp"

#include <fmt/core.h>

#include "analysis/energy/figures_json.hpp"
#include "analysis/render/uncertain.hpp"
#include "drivers/base/amounts.hpp"
#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

struct NamedFigure {
  const char* key;
  const char* title;
  std::string_view unit;
  Crosscheck::Figure Crosscheck::*figure;
};

constexpr std::array<NamedFigure, 5> crosscheck_figures{{{"lag_seconds", "Lag", " s", &Crosscheck::lag},
                                                         {"slope", "Slope", "", &Crosscheck::slope},
                                                         {"offset_watts", "Offset", " W", &Crosscheck::offset},
                                                         {"r2", "r2", "", &Crosscheck::r2},
                                                         {"joules_ratio", "Ratio of joules", "", &Crosscheck::ratio}}};

}  // namespace

ResultTable crosscheck_table(const Crosscheck& check) {
  ResultTable table{ResultTable::Kind::headline,
                    fmt::format("{} against {}{}, with 95% intervals", printable(check.other, 200),
                                printable(check.reference, 200), check.is_simulated ? " (simulated)" : "")};
  for (const NamedFigure& named : crosscheck_figures) {
    const Crosscheck::Figure& figure = check.*named.figure;
    const double reach = figure.interval ? (figure.interval->high - figure.interval->low) / 2 : 0;
    const auto show = [&](double value) { return rounded_for(value, reach, 4); };
    std::string text = std::isnan(figure.value) ? "cannot be told" : show(figure.value).append(named.unit);
    if (figure.interval) text += fmt::format("  ({} to {})", show(figure.interval->low), show(figure.interval->high));
    table.rows.push_back({named.title, text});
  }
  const LineFit fit(check.pairs);
  table.rows.push_back({"Compared", fmt::format("{} against {}, in {} of {} in all", with_unit(fit.other_joules(), "J"),
                                                with_unit(fit.reference_joules(), "J"),
                                                count_of(check.pairs.size(), "pair"), with_unit(fit.seconds(), "s"))});
  return table;
}

std::string crosscheck_json(const Crosscheck& check) {
  Json json;
  Json intervals;
  for (const NamedFigure& named : crosscheck_figures) {
    const Crosscheck::Figure& figure = check.*named.figure;
    json[named.key] = json_number(figure.value);
    intervals[named.key] =
        figure.interval ? Json{json_number(figure.interval->low), json_number(figure.interval->high)} : Json();
  }
  const LineFit fit(check.pairs);
  json.update({{"intervals", intervals},
               {"reference", {{"name", check.reference}, {"joules", json_number(fit.reference_joules())}}},
               {"other", {{"name", check.other}, {"joules", json_number(fit.other_joules())}}},
               {"seconds", json_number(fit.seconds())},
               {"pairs", check.pairs.size()},
               {"simulated", check.is_simulated}});
  add_warnings(json, check.warnings);
  return json_text(json);
}

}  // namespace powermeter
