#include "drivers/calibration/lines.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/stream/schema.hpp"

namespace powermeter {
namespace {

constexpr double most_watts = 1e8;

}  // namespace

std::string lines_of(const Device& device) {
  return fmt::format("the {} has {}", device.title,
                     device.line_count == 1 ? "only line 0" : fmt::format("lines 0 to {}", device.line_count - 1));
}

bool has_sane_range(const Calibration& calibration, const Device& device) {
  return std::fabs(calibration.watts(0)) < most_watts && std::fabs(calibration.watts(device.max_count)) < most_watts;
}

std::optional<std::string> describe_oddity(const Line& line, const Device& device) {
  if (!line.calibration || device.usual_slope == 0) return std::nullopt;
  const double slope = line.calibration->counts_per_ampere;
  const double zero_count = line.calibration->offset_amperes * slope;
  if (slope < device.usual_slope / 1.5 || slope > device.usual_slope * 1.5) {
    return fmt::format("{} has a slope of {:g} counts per ampere, where known boards have about {:g}", line.name, slope,
                       device.usual_slope);
  }
  if (is_usual_zero(zero_count, device)) return std::nullopt;
  return fmt::format("{} has no load at {:.0f} counts, where known boards have about {:g}", line.name, zero_count,
                     device.usual_zero_count);
}

bool is_usual_zero(double count, const Device& device) {
  return device.usual_zero_count == 0 || std::fabs(count - device.usual_zero_count) < device.usual_zero_count / 4;
}

bool is_usable(const Line& line, const Device& device) {
  return line.number >= 0 && line.number < device.line_count && line.name.size() <= longest_name_bytes &&
         (line.calibration ? device.sends_counts() && has_sane_range(*line.calibration, device)
                           : !device.sends_counts() || device.describes_itself());
}

std::vector<Line> lay_over(const std::vector<Line>& table, std::vector<Line> own) {
  const std::vector<Line> before = own;
  for (const Line& row : table) {
    const auto place =
        std::find_if(own.begin(), own.end(), [&](const Line& line) { return line.number == row.number; });
    Line& line = place != own.end() ? *place : own.emplace_back(row);
    if (!row.name.empty()) line.name = row.name;
    if (row.calibration) line.calibration = row.calibration;
  }
  // Its name is what keeps a line out of the total, so a new one must say the same.
  for (std::size_t at = 0; at < before.size(); ++at) {
    const Line* const outer = outer_of(before[at], before);
    if (outer == nullptr) continue;
    const std::string& whole = own[static_cast<std::size_t>(outer - before.data())].name;
    own[at].name = name_inside(whole, own[at].name.substr(own[at].name.rfind('.') + 1));
  }
  return own;
}

std::vector<Line> name_lines(const std::vector<Line>& table, const Device& device) {
  std::vector<Line> lines(static_cast<std::size_t>(device.line_count));
  for (const Line& line : table) lines[static_cast<std::size_t>(line.number)] = line;
  for (int number = 0; Line & line : lines) {
    line.number = number++;
    if (line.name.empty()) line.name = fmt::format("line{}", line.number);
  }
  // Adding a number can make a new clash, as between "cpu" twice and "cpu_1".
  for (bool renamed = true; renamed;) {
    std::multiset<std::string> taken{"sum", "time"};
    for (const Line& line : lines) taken.insert(line.name);
    renamed = false;
    for (Line& line : lines) {
      if (taken.count(line.name) == 1 && to_lower(line.name) != "sum") continue;
      line.name += fmt::format("_{}", line.number);
      renamed = true;
    }
  }
  return lines;
}

std::optional<LineRange> parse_line_range(std::string_view text) {
  const std::vector<std::string_view> ends = split(text, '-');
  const std::optional<int> first = parse_integer<int>(ends.front());
  const std::optional<int> last = parse_integer<int>(ends.back());
  if (!first || !last || ends.size() > 2) return std::nullopt;
  return LineRange{*first, *last};
}

std::vector<int> parse_line_list(std::string_view list, const std::vector<Line>& table, const Device& device) {
  const std::vector<Line> named = name_lines(table, device);
  std::set<int> picked;
  const auto pick_by_name = [&](std::string_view name) {
    bool found = false;
    for (const auto* lines : {&table, &named}) {
      for (const Line& line : *lines) {
        if (name.empty() || line.name != name) continue;
        picked.insert(line.number);
        found = true;
      }
    }
    return found;
  };
  // A name may hold commas.
  if (list.find(',') != std::string_view::npos && pick_by_name(list)) return {picked.begin(), picked.end()};

  for (const std::string_view item : split(list, ',')) {
    const std::optional<LineRange> range = parse_line_range(item);
    if (!range) {
      if (pick_by_name(item)) continue;
      std::string names;
      for (const Line& line : table) names += line.name.empty() ? "" : fmt::format(", '{}'", line.name);
      // The numbers of a machine's own sensors mean nothing.
      const bool goes_by_name = is_own_estimate(device.reach) && !names.empty();
      throw InputError(fmt::format("--lines: there is no line '{}'; {}", printable(item),
                                   goes_by_name ? "there are" + names.substr(1) : lines_of(device) + names));
    }
    if (range->first > range->last) throw InputError(fmt::format("--lines: the range {} runs backwards", item));
    if (range->last >= device.line_count) {
      throw InputError(fmt::format("--lines: there is no line {}; {}", range->last, lines_of(device)));
    }
    for (int number = range->first; number <= range->last; ++number) picked.insert(number);
  }
  return {picked.begin(), picked.end()};
}

std::string format_line_list(const std::vector<int>& numbers) {
  std::string list;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    list += fmt::format("{}{}", list.empty() ? "" : ",", numbers[first]);
    if (last > first) list += fmt::format("-{}", numbers[last]);
  }
  return list;
}

std::vector<int> numbers_of(const std::vector<Line>& lines) {
  std::vector<int> numbers(lines.size());
  std::transform(lines.begin(), lines.end(), numbers.begin(), [](const Line& line) { return line.number; });
  return numbers;
}

}  // namespace powermeter
