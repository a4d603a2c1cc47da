#include "analysis/check/node_watts.hpp"

#include <algorithm>

namespace powermeter::check {
namespace {

// Idle machines draw 20% to 60% of their peak. A level above that is work, and one far below is a machine that is off.
constexpr double most_idle_share = 0.65;
constexpr double least_idle_share = 0.05;
constexpr double usual_idle_share = 0.4;

bool has_idled(const NodeWatts& levels) {
  return levels.idle < most_idle_share * levels.peak && levels.idle > least_idle_share * levels.peak;
}

}  // namespace

void WattsSurvey::look_at(LogSet& logs, const std::vector<Node>& nodes) {
  // A level takes most of five steps, so that no blip or wild value sets it.
  constexpr std::size_t steps_of_a_level = 5;
  std::vector<std::vector<double>> recent(nodes.size());
  std::vector<NodeWatts> levels(nodes.size(), {std::nan(""), std::nan("")});
  const auto keep_level = [&](std::size_t node) {
    std::vector<double> sorted = recent[node];
    std::sort(sorted.begin(), sorted.end());
    levels[node] = {std::fmin(levels[node].idle, sorted[sorted.size() * 3 / 4]),
                    std::fmax(levels[node].peak, sorted[sorted.size() / 2])};
  };
  ReadingSource source(logs, std::chrono::seconds(30));
  for (ReadingPtr last = source.current(); source.advance(); last = source.current()) {
    for (std::size_t node = 0; node < nodes.size(); ++node) {
      const double watts = mean_watts(nodes[node].lines, *last, *source.current());
      if (std::isnan(watts) || is_guessed(nodes[node].lines, *last, *source.current())) continue;
      if (recent[node].size() == steps_of_a_level) recent[node].erase(recent[node].begin());
      recent[node].push_back(watts);
      if (recent[node].size() == steps_of_a_level) keep_level(node);
    }
  }
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    if (!recent[node].empty() && std::isnan(levels[node].peak)) keep_level(node);
    levels_[nodes[node].name] = levels[node];
  }
  std::erase_if(levels, std::not_fn(has_idled));
  std::sort(levels.begin(), levels.end(), [](const NodeWatts& a, const NodeWatts& b) { return a.idle < b.idle; });
  if (!levels.empty()) usual_ = levels[levels.size() / 2];
}

NodeWatts WattsSurvey::watts_of(const std::vector<Node>& nodes) const {
  if (idle_ && peak_) return {*idle_, *peak_};
  NodeWatts seen{std::nan(""), std::nan("")};
  for (const Node& node : nodes) seen.peak = std::fmax(seen.peak, levels_.at(node.name).peak);
  for (const Node& node : nodes) {
    if (const double least = levels_.at(node.name).idle; least > least_idle_share * seen.peak)
      seen.idle = std::fmin(seen.idle, least);
  }
  // Nodes that never work show no peak, but may draw what others do when idle.
  if (!has_idled(seen) && usual_ && std::fabs(seen.peak / usual_->idle - 1) < 0.25) seen = *usual_;
  seen.peak = peak_.value_or(idle_ ? std::fmax(seen.peak, *idle_ / most_idle_share) : seen.peak);
  if (!(seen.peak > 0)) return {std::nan(""), std::nan("")};
  return {idle_.value_or(has_idled(seen) ? seen.idle : usual_idle_share * seen.peak), seen.peak};
}

}  // namespace powermeter::check
