#include "analysis/check/pattern.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <numeric>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "analysis/check/plateaus.hpp"

namespace powermeter::check {
namespace {

// Of the pattern's range, once the best gain and offset are applied.
constexpr double level_tolerance = 0.15;
// As a factor, once the best speed is applied.
constexpr double time_tolerance = 1.6;
constexpr double least_slowness = 0.2;
constexpr double most_slowness = 10;
// Or noise would match. It is of the pattern's range as a share of its highest watts.
constexpr double least_swing = 1.0 / 3;

/// By how much a pattern's mean falls short of its highest watts. A match lacks its first and its last situation.
double share_in_dips(std::span<const Situation> situations) {
  double most = 0;
  for (const Situation& situation : situations) most = std::max(most, situation.watts);
  double joules = 0;
  double seconds = 0;
  for (const Situation& situation : situations.subspan(1, situations.size() - 2)) {
    joules += situation.watts * situation.seconds;
    seconds += situation.seconds;
  }
  return most > 0 ? std::clamp(1 - joules / seconds / most, 0.0, 1.0) : 0;
}

class Shape {
 public:
  explicit Shape(const std::vector<Situation>& situations) : situations_(situations) {
    const auto [least, most] = std::minmax_element(
        situations.begin(), situations.end(), [](const Situation& a, const Situation& b) { return a.watts < b.watts; });
    range_ = most->watts - least->watts;
    swing_ = range_ / std::max(std::fabs(most->watts), std::fabs(least->watts));
    for (const Situation& situation : situations) mean_ += situation.watts / static_cast<double>(size());
    for (const Situation& situation : situations) spread_ += (situation.watts - mean_) * (situation.watts - mean_);
  }

  [[nodiscard]] std::size_t size() const { return situations_.size(); }

  /// From 0 for a match at the edge of both tolerances to 1 for a perfect one. Nothing for none.
  [[nodiscard]] std::optional<double> score(const std::deque<Plateau>& plateaus) const {
    for (std::size_t at = 1; at < size(); ++at) {
      if ((plateaus[at].watts > plateaus[at - 1].watts) != (situations_[at].watts > situations_[at - 1].watts))
        return std::nullopt;
    }
    const double level_error = worst_level(plateaus) / level_tolerance;
    const double time_error = level_error <= 1 ? worst_time(plateaus) / std::log(time_tolerance) : 2;
    return time_error <= 1 ? std::optional(1 - (level_error + time_error) / 2) : std::nullopt;
  }

 private:
  static constexpr double no_match = 1e9;

  [[nodiscard]] double worst_level(const std::deque<Plateau>& plateaus) const {
    double mean = 0;
    double gain = 0;
    double highest = 0;
    for (std::size_t at = 0; at < size(); ++at) {
      mean += plateaus[at].watts / static_cast<double>(size());
      gain += plateaus[at].watts * (situations_[at].watts - mean_) / spread_;
      highest = std::max(highest, std::fabs(plateaus[at].watts));
    }
    if (gain * range_ <= least_swing * swing_ * highest) return no_match;
    double worst = 0;
    for (std::size_t at = 0; at < size(); ++at)
      worst = std::max(worst, std::fabs((plateaus[at].watts - mean) / gain - (situations_[at].watts - mean_)) / range_);
    return worst;
  }

  /// The window has cut the first and the last situation, so those need only be long enough.
  [[nodiscard]] double worst_time(const std::deque<Plateau>& plateaus) const {
    const auto slowness = [&](std::size_t at) { return std::log(plateaus[at].seconds() / situations_[at].seconds); };
    double usual = 0;
    double longest = 0;
    for (std::size_t at = 1; at + 1 < size(); ++at) {
      usual += slowness(at) / static_cast<double>(size() - 2);
      longest = std::max(longest, situations_[at].seconds);
    }
    if (usual < std::log(least_slowness) || usual > std::log(most_slowness)) return no_match;
    double worst = 0;
    for (std::size_t at = 1; at + 1 < size(); ++at) worst = std::max(worst, std::fabs(slowness(at) - usual));
    for (const std::size_t at : {std::size_t{0}, size() - 1}) {
      if (plateaus[at].seconds() < std::exp(usual) * std::min(situations_[at].seconds, longest) / 2) return no_match;
    }
    return worst;
  }

  const std::vector<Situation>& situations_;
  double range_ = 0;
  double swing_ = 0;
  double mean_ = 0;
  double spread_ = 0;
};

/// Neither the size of a transition nor the speed is known, so the steps are cut in many ways at once: in three
/// lengths, each by seven shares of the watts.
class PatternWatcher final : public RuleWatcher {
 public:
  explicit PatternWatcher(AppliedRule given) : RuleWatcher(std::move(given)), shape_(task().rule->situations) {
    for (std::size_t steps = 1; Scale & scale : scales_) {
      scale.steps = std::exchange(steps, 4 * steps);
      for (const double share : {0.015, 0.025, 0.042, 0.07, 0.12, 0.2, 0.34})
        scale.cuts.push_back({PlateauFinder(0, share)});
    }
  }

 private:
  struct Cut {
    PlateauFinder finder;
    std::deque<Plateau> recent{};
  };

  struct Scale {
    std::size_t steps = 1;
    std::size_t seen = 0;
    ReadingPtr from;
    std::vector<Cut> cuts;
  };

  struct Match {
    ReadingPtr from;
    ReadingPtr to;
    double score = 0;
  };

  void judge(const ReadingPtr& from, const ReadingPtr& to) override {
    if (std::isnan(mean_watts(task().groups.front(), *from, *to))) return end_all(from);
    for (Scale& scale : scales_) {
      if (scale.seen++ == 0) scale.from = from;
      if (scale.seen < scale.steps) continue;
      scale.seen = 0;
      const double watts = mean_watts(task().groups.front(), *scale.from, *to);
      for (Cut& cut : scale.cuts) follow(cut, cut.finder.add(scale.from, to, watts));
    }
  }

  void end_all(const ReadingPtr& last) {
    for (Scale& scale : scales_) {
      scale.seen = 0;
      for (Cut& cut : scale.cuts) {
        follow(cut, cut.finder.end(last));
        cut.recent.clear();
      }
    }
  }

  void follow(Cut& cut, std::optional<Plateau> plateau) {
    if (!plateau) return;
    cut.recent.push_back(std::move(*plateau));
    if (cut.recent.size() > shape_.size()) cut.recent.pop_front();
    const std::optional<double> score = cut.recent.size() == shape_.size() ? shape_.score(cut.recent) : std::nullopt;
    if (score) keep({cut.recent.front().to, cut.recent.back().from, *score});
  }

  /// Matches that overlap are one finding.
  void keep(Match match) {
    auto other = matches_.lower_bound(match.from->time);
    for (; other != matches_.end() && other->second.from->time <= match.to->time; other = matches_.erase(other)) {
      if (other->second.from->time < match.from->time) match.from = other->second.from;
      if (other->second.to->time > match.to->time) match.to = other->second.to;
      match.score = std::max(match.score, other->second.score);
    }
    matches_.emplace(match.to->time, match);
    if (matches_.size() > 1000) settle(matches_.begin());
  }

  void settle(std::map<Time, Match>::iterator place) {
    const auto& [from, to, score] = place->second;
    FindingSet one;
    Finding& finding = one.findings.emplace_back(Finding{task().index, {task().label}, {from->time, to->time}, score});
    finding.seconds = seconds_between(from->time, to->time);
    one.add_uses(task().groups.front(), *from, *to, share_in_dips(task().rule->situations), finding);
    finding.value = finding.joules / finding.seconds;
    found_.take(one);
    matches_.erase(place);
  }

  void finish(const ReadingPtr& last, FindingSet& out) override {
    end_all(last);
    while (!matches_.empty()) settle(matches_.begin());
    out.take(found_);
  }

  Shape shape_;
  std::array<Scale, 3> scales_;
  std::map<Time, Match> matches_;  // By their ends.
  FindingSet found_;
};

/// Up to some thousands, evenly spread.
std::vector<ReadingPtr> read_window(LogSet& logs) {
  constexpr std::size_t most_readings = 8000;
  ReadingSource source(logs, std::chrono::milliseconds(1));
  std::vector<ReadingPtr> readings{source.current()};
  for (std::size_t count = 1, stride = 1; source.advance(); ++count) {
    if (count % stride == 0) readings.push_back(source.current());
    if (readings.size() <= most_readings) continue;
    for (std::size_t at = 1; 2 * at < readings.size(); ++at) readings[at] = readings[2 * at];
    readings.resize((readings.size() + 1) / 2);
    stride *= 2;
  }
  if (readings.back() != source.current()) readings.push_back(source.current());
  return readings;
}

/// Of the window cut into about `steps`, with transitions of at least `share` of its range.
std::vector<Situation> situations_in(const std::vector<ReadingPtr>& readings, const LineGroup& lines, std::size_t steps,
                                     double share) {
  const std::size_t stride = std::max<std::size_t>(readings.size() / steps, 1);
  std::vector<double> watts;
  Distribution levels;
  Distribution changes;
  for (std::size_t at = stride; at < readings.size(); at += stride) {
    levels.add(watts.emplace_back(mean_watts(lines, *readings[at - stride], *readings[at])));
    if (watts.size() > 1) changes.add(std::fabs(watts.back() - watts[watts.size() - 2]));
  }
  if (changes.count() == 0) return {};
  const double range = levels.percentile(99) - levels.percentile(1);
  PlateauFinder finder(std::max({share * range, 4 * changes.percentile(50), 0.02 * std::fabs(levels.percentile(99))}),
                       0);
  std::vector<Situation> situations;
  const auto keep = [&](const std::optional<Plateau>& plateau) {
    if (plateau) situations.push_back({plateau->watts, plateau->seconds()});
  };
  for (std::size_t step = 0; step < watts.size(); ++step)
    keep(finder.add(readings[step * stride], readings[(step + 1) * stride], watts[step]));
  keep(finder.end(readings.back()));
  return situations;
}

/// How much of the power's variance over time they account for.
double variance_of(const std::vector<Situation>& situations) {
  double seconds = 1e-12;
  double sum = 0;
  double squares = 0;
  for (const Situation& situation : situations) {
    seconds += situation.seconds;
    sum += situation.seconds * situation.watts;
    squares += situation.seconds * situation.watts * situation.watts;
  }
  return (squares - sum * sum / seconds) / seconds;
}

/// That of the power itself, less its noise.
double variance_in(const std::vector<ReadingPtr>& readings, const LineGroup& lines) {
  std::vector<Situation> steps;
  Distribution changes;
  for (std::size_t at = 1; at < readings.size(); ++at) {
    steps.push_back({mean_watts(lines, *readings[at - 1], *readings[at]),
                     seconds_between(readings[at - 1]->time, readings[at]->time)});
    changes.add(at > 1 ? std::fabs(steps[at - 1].watts - steps[at - 2].watts) : 0);
  }
  return variance_of(steps) - std::pow(changes.percentile(50), 2);
}

bool is_found_in(const std::vector<ReadingPtr>& readings, const LineGroup& lines,
                 const std::vector<Situation>& situations) {
  const Rule rule{
      .name = {}, .place = {}, .kind = Rule::Kind::pattern, .step = step_for(situations), .situations = situations};
  PatternWatcher watcher({&rule, 0, {}, {lines}});
  for (const ReadingPtr& reading : readings) watcher.add(reading);
  FindingSet found;
  watcher.end(readings.back(), found);
  return !found.findings.empty();
}

}  // namespace

std::unique_ptr<RuleWatcher> make_pattern_watcher(AppliedRule task) {
  return std::make_unique<PatternWatcher>(std::move(task));
}

std::vector<Situation> learn_situations(LogSet& logs) {
  const std::vector<ReadingPtr> readings = read_window(logs);
  LineGroup lines(readings.front()->lines.size());
  std::iota(lines.begin(), lines.end(), 0);
  if (std::isnan(mean_watts(lines, *readings.front(), *readings.back())))
    throw InputError("the window has a hole; choose another with --from and --to");
  // The plainest account that keeps nearly all of the change, since a ripple would tie the pattern to one program.
  const double variance = variance_in(readings, lines);
  for (const double needed : {0.9, 0.7}) {
    for (const auto& [steps, share] :
         {std::pair{60U, 0.3}, {200U, 0.3}, {60U, 0.15}, {200U, 0.15}, {2000U, 0.3}, {2000U, 0.15}}) {
      std::vector<Situation> situations = situations_in(readings, lines, steps, share);
      if (situations.size() >= fewest_situations && situations.size() <= most_situations &&
          variance_of(situations) >= needed * variance && is_found_in(readings, lines, situations)) {
        return situations;
      }
    }
  }
  const std::vector<Situation> finest = situations_in(readings, lines, 2000, 0.15);
  if (finest.size() < fewest_situations) {
    throw InputError(fmt::format(
        "a pattern needs two clear changes of power, and the window has {}; choose one with some of the time "
        "before and after them",
        finest.size() < 2 ? "none" : "one"));
  }
  throw InputError(finest.size() > most_situations
                       ? "the window has more than the limit of 64 situations; narrow it with --from and --to"
                       : "the window's changes are too brief or too unlike in size to be found again; choose a "
                         "narrower or a clearer one");
}

}  // namespace powermeter::check
