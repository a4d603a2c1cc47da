#include "drivers/meters/text/fields.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/text.hpp"

namespace powermeter::text {
namespace {

constexpr std::size_t most_fields = 64;
constexpr std::size_t watts_place = 0;
constexpr std::size_t volts_place = 1;
constexpr std::size_t amperes_place = 2;

/// A field joins the latest line of its name that lacks its quantity.
void add_to_line(Fields& all, const std::string& name) {
  const auto quantity = static_cast<std::size_t>(all.fields.back().unit.quantity);
  const auto found =
      std::find_if(all.lines.rbegin(), all.lines.rend(), [&](const Fields::Source& line) { return line.name == name; });
  Fields::Source& line =
      found != all.lines.rend() && !found->fields.at(quantity) ? *found : all.lines.emplace_back(Fields::Source{name});
  line.fields.at(quantity) = all.fields.size() - 1;
}

/// "[NAME:]UNIT" or "[NAME:]LABEL=UNIT".
void add_field(Fields& all, std::string_view item) {
  const std::size_t equals = item.rfind('=');
  std::string_view label = equals == std::string_view::npos ? "" : trim(item.substr(0, equals));
  std::string_view unit = trim(item.substr(equals + 1));
  std::string_view& named = equals == std::string_view::npos ? unit : label;
  if (label.ends_with(':')) label.remove_suffix(1);
  const std::size_t colon = named.find(':');
  const std::string name(colon == std::string_view::npos ? "" : trim(named.substr(0, colon)));
  named = trim(named.substr(colon + 1));
  const std::optional<Unit> parsed = parse_unit(unit);
  if (!parsed)
    throw InputError(
        fmt::format("--fields: '{}' is no unit; use uW, mW, W or kW, the same with V or A, or - to skip a number",
                    printable(unit)));
  const std::string words = words_of(without_unit(label).first);
  if ((equals != std::string_view::npos) == words.empty())
    throw InputError(fmt::format("--fields: '{}' lacks its label", printable(item)));
  if (!words.empty() && all.rows.back().numbers > 0) all.rows.emplace_back();
  all.fields.push_back({words, all.rows.size() - 1, all.rows.back().numbers++, *parsed, std::string(unit)});
  add_to_line(all, name);
}

/// Volts that have no name may serve several currents.
void complete_lines(Fields& all) {
  const auto is_bus = [](const Fields::Source& line) {
    return line.name.empty() && !line.fields[watts_place] && !line.fields[amperes_place];
  };
  const auto bus = std::ranges::find_if(
      all.lines, [](const Fields::Source& line) { return line.name.empty() && line.fields[volts_place]; });
  const bool is_one_bus = std::ranges::count_if(all.lines, [](const Fields::Source& line) {
                            return line.fields[volts_place].has_value();
                          }) == 1;
  const std::optional<std::size_t> volts =
      is_one_bus && bus != all.lines.end() ? bus->fields[volts_place] : std::nullopt;
  if (volts && all.lines.size() > 1) std::erase_if(all.lines, is_bus);
  for (Fields::Source& line : all.lines) {
    if (!line.fields[volts_place]) line.fields[volts_place] = volts;
    const std::optional<std::size_t> watts = line.fields[watts_place];
    if (!watts && !(line.fields[volts_place] && line.fields[amperes_place]))
      throw InputError("--fields: a line needs watts, or both volts and amperes");
    if (watts && line.name.empty()) line.name = all.fields[*watts].label;
  }
}

}  // namespace

Fields Fields::parse(std::string_view text) {
  Fields all;
  if (trim(text).empty()) return all;
  std::size_t items = 0;
  for (const std::string_view row : split(text, ';')) {
    all.rows.emplace_back();
    for (const std::string_view item : split(row, ',')) {
      if (++items > most_fields) throw InputError(fmt::format("--fields: that is over the limit of {}", most_fields));
      const std::optional<double> key = parse_number(item);
      if (key) all.rows.back().keys.emplace_back(all.rows.back().numbers, *key);
      key || item == "-" ? static_cast<void>(++all.rows.back().numbers) : add_field(all, item);
    }
  }
  if (all.fields.empty()) throw InputError("--fields: every number is skipped");
  const auto labelled = static_cast<std::size_t>(
      std::ranges::count_if(all.fields, [](const Field& field) { return !field.label.empty(); }));
  if (labelled != 0 && labelled != items) throw InputError("--fields: go either by position or by label");
  if (labelled == 0 && all.rows.size() > 1 &&
      std::ranges::any_of(all.rows, [](const Row& row) { return row.keys.empty(); }))
    throw InputError(
        "--fields: each of several rows needs a number that tells it from the others, as in '1,-,a:mW;2,-,b:mW'");
  complete_lines(all);
  return all;
}

}  // namespace powermeter::text
