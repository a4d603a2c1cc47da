#include "analysis/crosscheck/crosscheck.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "analysis/crosscheck/lag_search.hpp"
#include "analysis/results/method.hpp"
#include "drivers/base/amounts.hpp"
#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

constexpr std::size_t fewest_pairs = 10;
constexpr double most_pairs = 1e6;
constexpr std::size_t left_out_parts = 10;

/// A jackknife that leaves out a tenth of the time in turn, since the errors of neighbours are alike.
Crosscheck::Figure estimate_of(std::span<const PairedWatts> pairs, double (LineFit::*figure)() const) {
  const LineFit whole(pairs);
  std::array<double, left_out_parts> values{};
  for (std::size_t block = 0; block < left_out_parts; ++block) {
    const std::size_t first = pairs.size() * block / left_out_parts;
    values.at(block) =
        (whole.without(LineFit(pairs.subspan(first, pairs.size() * (block + 1) / left_out_parts - first))).*figure)();
  }
  const Estimate spread = Estimate::of(values);
  const double reach = (left_out_parts - 1) * (spread.interval().high - spread.mean);
  const double value = (whole.*figure)();
  if (!std::isfinite(value)) return {};
  return {value, std::isfinite(reach) ? std::optional(Interval{value - reach, value + reach}) : std::nullopt};
}

JouleCurve read_side(const ReportRequest& request, std::string& name, Crosscheck& check) {
  LogSet logs(request);
  JouleCurve curve(logs);
  name = request.lines.empty() ? logs.title() : fmt::format("{} ({})", logs.title(), request.lines);
  for (const LogSet::Meter& meter : logs.meters) {
    const Json start = Json::parse(meter.start_event, nullptr, false);
    check.is_simulated =
        check.is_simulated || (start.is_object() && is_simulated(describe_meter_for_method({}, start)));
  }
  if (!logs.meters.front().clock.leads.empty())
    logs.warn({"clock_step", fmt::format("the wall clock was stepped during {}, which may show as a lag", name)});
  for (Warning& warning : logs.warnings) add_if_new(check.warnings, std::move(warning));
  return curve;
}

std::string describe_extent(const std::string& name, const JouleCurve& curve) {
  return fmt::format("{} runs from {} to {}", name, format_time(Time(to_micros(curve.edges().front()))),
                     format_time(Time(to_micros(curve.edges().back()))));
}

/// Whether the line stands out from what a search for the best lag finds in any noise.
bool is_telling(std::span<const PairedWatts> pairs) {
  if (pairs.size() < fewest_pairs) return false;
  const double r2 = LineFit(pairs).r2();
  const std::optional<Interval> slopes = estimate_of(pairs, &LineFit::slope).interval;
  return slopes && slopes->low > slopes->high / 3 && r2 * independent_pairs(pairs, false) >= 20 * (1 - r2);
}

}  // namespace

Crosscheck Crosscheck::of(const ReportRequest& reference, const ReportRequest& other, double largest_lag) {
  Crosscheck check;
  const JouleCurve ours = read_side(reference, check.reference, check);
  const JouleCurve theirs = read_side(other, check.other, check);
  const double common =
      std::min(ours.edges().back(), theirs.edges().back()) - std::max(ours.edges().front(), theirs.edges().front());
  if (common <= 0) {
    throw InputError(fmt::format("the logs have no time in common: {}, and {}; check --zone and --start",
                                 describe_extent(check.reference, ours), describe_extent(check.other, theirs)));
  }
  const Pairing pairing(ours, theirs, common / most_pairs, ~std::size_t{0});
  check.pairs = pairing.at(0);
  if (check.pairs.size() < fewest_pairs) {
    throw InputError(fmt::format("the logs have only {} in common in which every line has a value, and {} are needed",
                                 count_of(check.pairs.size(), "row"), fewest_pairs));
  }

  const LineFit unmoved(check.pairs);
  const double deviation = unmoved.reference_deviation();
  const double reach = std::min(largest_lag, common / 4);
  const bool is_steady = deviation < 0.01 * std::fabs(unmoved.reference_joules() / unmoved.seconds());
  const std::optional<Lag> lag = is_steady ? std::nullopt : find_lag(ours, theirs, reach);
  if (std::vector<PairedWatts> moved = pairing.at(lag.value_or(Lag()).seconds); lag && is_telling(moved)) {
    check.pairs = std::move(moved);
    check.lag = {lag->seconds, lag->interval};
    const std::vector<PairedWatts> blurred = pairing.blurred_at(lag->seconds);
    check.slope = estimate_of(blurred, &LineFit::slope);
    check.offset = estimate_of(blurred, &LineFit::offset);
    check.r2 = estimate_of(check.pairs, &LineFit::r2);
    if (std::optional<Interval>& r2 = check.r2.interval) r2 = {std::max(r2->low, 0.0), std::min(r2->high, 1.0)};
    if (lag->rival) {
      check.lag.interval.reset();
      check.warnings.push_back(
          {"load_repeats",
           fmt::format(
               "the load repeats, so a lag of {:.3g} s fits as well; the smallest is shown. An uneven load would tell",
               *lag->rival),
           true});
    }
  } else {
    const std::string steady =
        fmt::format("the load varied too little: its deviation is {}. Switch it between idle and busy several times",
                    with_unit(deviation, "W"));
    const std::string unrelated = fmt::format(
        "the two do not follow each other at any lag of up to {:.3g} s. The load may have varied too little beside the "
        "noise, or too quickly for one of them. If their clocks may differ by more, raise --max-lag",
        reach);
    check.warnings.push_back({is_steady ? "too_little_variation" : "no_relation",
                              "lag, slope and offset cannot be told, since " + (is_steady ? steady : unrelated), true});
  }
  check.ratio = estimate_of(check.pairs, &LineFit::ratio);
  if (const double compared = LineFit(check.pairs).seconds();
      compared <
      0.9 * (common - std::fabs(lag.value_or(Lag()).seconds) - 2 * std::max(ours.period(), theirs.period()))) {
    check.warnings.push_back(
        {"short_coverage",
         fmt::format("only {:.0f}% of the common time is compared; in the rest, a line has no value",
                     100 * compared / common),
         true});
  }
  return check;
}

}  // namespace powermeter
