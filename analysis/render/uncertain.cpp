#include "analysis/render/uncertain.hpp"

#include <fmt/core.h>

#include "drivers/base/amounts.hpp"
#include "drivers/base/text.hpp"

namespace powermeter {

std::string rounded_for(double value, double reach, int most_decimals) {
  if (!(reach > 0) || !std::isfinite(reach)) return fixed(value, most_decimals);
  // A figure keeps its first digit, however wide its interval.
  const double lead = value == 0 || std::isnan(value) ? HUGE_VAL : std::floor(std::log10(std::fabs(value)));
  const int decimals = std::min(most_decimals, -static_cast<int>(std::min(std::floor(std::log10(reach)) - 1, lead)));
  const double unit = std::pow(10.0, -decimals);
  return fixed(std::round(value / unit) * unit + 0.0, std::max(decimals, 0));
}

double relative_reach(const Summary& summary, Measure measure) {
  const std::optional<Estimate>& estimate = summary.estimates[measure];
  return estimate ? (estimate->interval().high - estimate->mean) / std::fabs(estimate->mean) : std::nan("");
}

std::string rounded_with_unit(double value, double reach, std::string_view unit) {
  const Prefix prefix = Prefix::of(value, unit);
  const double scaled = value / prefix.factor;
  return std::isfinite(value) ? fmt::format("{} {}{}", rounded_for(scaled, reach / prefix.factor, decimals_for(scaled)),
                                            prefix.symbol, unit)
                              : "-";
}

std::string mean_with_reach(const Summary& summary, Measure measure, bool has_unit) {
  const double whole = amount_of(summary.mean, measure);
  if (!std::isfinite(whole)) return "-";
  const Prefix prefix = has_unit ? Prefix::of(whole, unit_of(measure)) : Prefix();
  const std::string unit = has_unit ? fmt::format(" {}{}", prefix.symbol, unit_of(measure)) : "";
  const double mean = whole / prefix.factor;
  const std::optional<Estimate>& estimate = summary.estimates[measure];
  if (!estimate) return format_amount(mean) + unit;
  const double reach = (estimate->interval().high - estimate->mean) / prefix.factor;
  const std::string text = rounded_for(mean, reach, decimals_for(mean));
  return (measure != in_net_joules && reach > mean ? "about " + text
                                                   : text + " +/- " + rounded_for(reach, reach, decimals_for(mean))) +
         unit;
}

std::string ratio_with_interval(const Ratio& ratio) {
  if (!ratio.value) return "-";
  if (!ratio.interval) return fixed(*ratio.value, ratio.withheld.empty() ? 3 : 1);
  const auto show = [&](double value) {
    return rounded_for(value, (ratio.interval->high - ratio.interval->low) / 2, 3);
  };
  return fmt::format("{} ({} to {})", show(*ratio.value), show(ratio.interval->low), show(ratio.interval->high));
}

std::string describe_ratio(const std::string& name, const std::string& other, const Ratio& ratio) {
  if (!ratio.value) return fmt::format("The joules of '{}' are not compared, as {}.", printable(name), ratio.withheld);
  if (!ratio.withheld.empty())
    return fmt::format("Whether '{}' took more energy than {} is not known, as {}.", printable(name), other,
                       ratio.withheld);
  const auto percent = [&](double value) {
    return rounded_for(100 * value, ratio.interval ? 50 * (ratio.interval->high - ratio.interval->low) : 0, 1);
  };
  const std::string claim =
      fmt::format("'{}' took {}% {} energy than {}", printable(name), percent(std::fabs(*ratio.value - 1)),
                  *ratio.value < 1 ? "less" : "more", other);
  if (!ratio.interval) return claim + "; it takes more --runs to tell that from chance.";
  const Interval& range = *ratio.interval;
  return fmt::format("{} ({}{}% to {}{}%){}.", claim, range.low < 1 ? "" : "+", percent(range.low - 1),
                     range.high < 1 ? "" : "+", percent(range.high - 1),
                     range.low <= 1 && range.high >= 1 ? ", which may be chance" : "");
}

}  // namespace powermeter
