#include "analysis/logs/line_choice.hpp"

#include <set>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/text.hpp"
#include "drivers/calibration/lines.hpp"

namespace powermeter {
namespace {

/// Nothing unless the meter has all that `item` names.
std::set<std::size_t> columns_named(std::string_view item, const std::vector<Line>& lines) {
  const std::optional<LineRange> range = parse_line_range(item);
  std::set<std::size_t> columns;
  for (std::size_t column = 0; column < lines.size(); ++column) {
    const Line& line = lines[column];
    if (line.quantity != Quantity::watts) continue;
    if (range ? line.number >= range->first && line.number <= range->last : line.name == item) columns.insert(column);
  }
  if (range && static_cast<int>(columns.size()) <= range->last - range->first) columns.clear();
  return columns;
}

std::string describe_offer(const std::vector<OfferedLines>& meters) {
  std::string names;
  for (const OfferedLines& meter : meters) {
    for (const Line& line : meter.lines) {
      if (line.quantity != Quantity::watts) continue;
      names += fmt::format("{}{}{} ({})", names.empty() ? "" : ", ",
                           meters.size() > 1 ? printable(meter.meter) + "." : "", printable(line.name), line.number);
    }
  }
  return names;
}

}  // namespace

MeterNames OfferedLines::names_of(const std::vector<std::size_t>& columns) const {
  MeterNames names{meter, {}};
  for (const std::size_t column : columns) names.lines.push_back(lines[column].name);
  return names;
}

std::vector<std::vector<std::size_t>> choose_lines(std::string_view list, const std::vector<OfferedLines>& meters,
                                                   std::string_view option) {
  std::vector<std::set<std::size_t>> picked(meters.size());
  const auto pick = [&](std::string_view item) {
    bool is_found = false;
    for (std::size_t index = 0; index < meters.size(); ++index) {
      const OfferedLines& meter = meters[index];
      std::set<std::size_t> columns = columns_named(item, meter.lines);
      if (item.starts_with(meter.meter + "."))
        columns.merge(columns_named(item.substr(meter.meter.size() + 1), meter.lines));
      if (list.empty() || (columns.empty() && meters.size() > 1 && item == meter.meter)) {
        for (std::size_t column = 0; column < meter.lines.size(); ++column) {
          if (meter.lines[column].quantity == Quantity::watts) columns.insert(column);
        }
      }
      is_found = is_found || !columns.empty();
      picked[index].merge(columns);
    }
    return is_found;
  };
  // A name may hold commas.
  if (!pick(list)) {
    for (const std::string_view item : split(list, ',')) {
      if (pick(item)) continue;
      throw InputError(
          fmt::format("{}: '{}' is not among the lines: {}", option, printable(item), describe_offer(meters)));
    }
  }
  std::vector<std::vector<std::size_t>> columns;
  columns.reserve(picked.size());
  for (const std::set<std::size_t>& set : picked) columns.emplace_back(set.begin(), set.end());
  return columns;
}

}  // namespace powermeter
