#pragma once

#include <algorithm>
#include <vector>

#include "analysis/energy/sums.hpp"

namespace powermeter {

/// One line's watts as steps. Beyond a limit, each stretch of time becomes three: its highest step as it was, and the
/// means before and after that. So peaks and joules are kept.
class ThinnedSteps {
 public:
  struct Step {
    Span span;
    double watts = 0;
  };

  explicit ThinnedSteps(std::size_t most) : most_(most) {}

  void add(const Span& span, double watts) {
    if (!steps_.empty() && steps_.back().span.to == span.from && steps_.back().watts == watts) {
      steps_.back().span.to = span.to;
      return;
    }
    steps_.push_back({span, watts});
    if (steps_.size() <= most_) return;
    const Micros all = span.to - steps_.front().span.from;
    stretch_ = std::max({stretch_, all / static_cast<Micros::rep>(most_), Micros(1)});
    for (thin(); 4 * steps_.size() > 3 * most_ && stretch_ < all; thin()) stretch_ *= 2;
    most_ = std::max(most_, steps_.size() * 4 / 3);  // Holes are never thinned.
  }

  const std::vector<Step>& finish() {
    if (stretch_ > Micros(0)) thin();
    return steps_;
  }

  /// 0 if nothing has been thinned.
  [[nodiscard]] Micros stretch() const { return stretch_; }

 private:
  void thin() {
    std::vector<Step> thinned;
    const auto add_mean = [&](auto from, auto to) {
      EnergySum sum;
      for (const Step& step : std::span(from, to)) sum.add(step.watts, static_cast<double>(step.span.length().count()));
      if (from != to) thinned.push_back({{from->span.from, (to - 1)->span.to}, sum.mean_watts()});
    };
    const auto is_edge = [&](const Step& step, const Step& next) {
      return step.span.to != next.span.from ||
             step.span.from.time_since_epoch() / stretch_ != next.span.from.time_since_epoch() / stretch_;
    };
    for (auto from = steps_.begin(); from != steps_.end();) {
      const auto to = std::min(std::adjacent_find(from, steps_.end(), is_edge), steps_.end() - 1) + 1;
      const auto peak = std::ranges::max_element(from, to, {}, &Step::watts);
      add_mean(from, peak);
      thinned.push_back(*peak);
      add_mean(peak + 1, to);
      from = to;
    }
    steps_ = std::move(thinned);
  }

  std::size_t most_;
  Micros stretch_{};
  std::vector<Step> steps_;
};

}  // namespace powermeter
