#include "analysis/energy/lone_values.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "drivers/base/text.hpp"
#include "drivers/base/time_span.hpp"

namespace powermeter {
namespace {

constexpr std::size_t most_lone_named = 5;
constexpr double least_share_of_joules = 0.001;

}  // namespace

std::optional<LoneValue> LoneValueFinder::judge_last(LoneValueFinder finder, Time next_time, double next_watts) {
  const double low = std::fmin(std::fmin(finder.third_last_, finder.second_last_), next_watts);
  const double high = std::fmax(std::fmax(finder.third_last_, finder.second_last_), next_watts);
  const double distance = std::max(finder.last_ - high, low - finder.last_);
  const double after = seconds_between(finder.last_time_, next_time);
  const bool is_first = std::isnan(finder.second_last_);
  const double before = is_first ? after : seconds_between(finder.second_last_time_, finder.last_time_);
  const double seconds = std::min(before, after);
  // With no neighbour close by on one side, it may just be where the load changed.
  const double share = is_first || std::isnan(next_watts) || std::max(before, after) > 5 * seconds ? 20 : 0.4;
  if (!(distance > std::max({share * std::max({-low, high, least_watts}), least_watts, least_spreads * (high - low)})))
    return std::nullopt;
  const double level = (low + high) / 2;
  return LoneValue{finder.last_time_, finder.last_, level, (finder.last_ - level) * seconds};
}

void keep_if_weighty(std::vector<LoneValue>& weightiest, const LoneValue& value) {
  const auto is_lighter = [&](const LoneValue& other) { return std::fabs(other.joules) < std::fabs(value.joules); };
  weightiest.insert(std::find_if(weightiest.begin(), weightiest.end(), is_lighter), value);
  if (weightiest.size() > most_lone_named + 1) weightiest.pop_back();
}

std::string describe_lone_values(std::span<const LoneValue> values, double joules, std::span<const std::string> names) {
  const auto weighs = [&](const LoneValue& value) {
    return std::fabs(value.joules) > least_share_of_joules * std::fabs(joules);
  };
  const auto count = static_cast<std::size_t>(std::count_if(values.begin(), values.end(), weighs));
  if (count == 0) return {};
  std::string text = count == 1 ? "a lone value, far from its neighbours" : "lone values, far from their neighbours";
  for (const char* separator = ": "; const LoneValue& value : values.first(std::min(count, most_lone_named))) {
    text += fmt::format("{}{:.6g} W among {:.4g} W on {} at time {:.6f} ({:+.3g} J)", std::exchange(separator, "; "),
                        value.watts, value.neighbour_watts, printable(names[value.line]),
                        seconds_between({}, value.time), value.joules);
  }
  return text + (count > most_lone_named ? "; and more" : "") +
         ". A real spike looks the same as a flipped bit, so it is counted. A meter that is read with "
         "--max-watts leaves out what cannot be true";
}

}  // namespace powermeter
