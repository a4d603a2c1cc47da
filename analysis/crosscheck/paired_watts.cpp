#include "analysis/crosscheck/paired_watts.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace powermeter {

Pairing::Pairing(const JouleCurve& reference, const JouleCurve& other, double least_seconds, std::size_t most)
    : goes_by_other_(other.period() > 0.9 * reference.period()), moved_(goes_by_other_ ? reference : other) {
  const JouleCurve& own = goes_by_other_ ? other : reference;
  const std::vector<double>& edges = own.edges();
  const double length = 0.75 * std::max({least_seconds, reference.period(), other.period()});
  const double common = std::min(edges.back(), moved_.edges().back()) - std::max(edges.front(), moved_.edges().front());
  const double stride = common / static_cast<double>(most);
  for (auto from = edges.begin(); from != edges.end();
       from = std::lower_bound(from, edges.end(), *from + std::max(length, stride))) {
    const auto to = std::lower_bound(from, edges.end(), *from + length);
    if (to == edges.end()) break;
    const double watts = own.mean_watts(*from, *to);
    const bool is_near = *to > moved_.edges().front() - common && *from < moved_.edges().back() + common;
    if (is_near && !std::isnan(watts)) fixed_.push_back({*from, *to - *from, watts, watts});
  }
}

std::vector<PairedWatts> Pairing::at(double lag, RowShape shape) const {
  std::vector<PairedWatts> pairs;
  for (PairedWatts pair : fixed_) {
    if (goes_by_other_) pair.from -= lag;
    const double from = goes_by_other_ ? pair.from : pair.from + lag;
    const double watts = (goes_by_other_ ? pair.reference : pair.other) =
        moved_.mean_watts(from, from + pair.seconds, shape);
    if (!std::isnan(watts)) pairs.push_back(pair);
  }
  return pairs;
}

std::vector<PairedWatts> Pairing::blurred_at(double lag) const {
  std::vector<PairedWatts> pairs = at(lag, RowShape::curved);
  const double deviation = LineFit(pairs).reference_deviation();
  for (std::size_t pass = 0; pass < 8 && pairs.size() > 40 + 15 * pass; ++pass) {
    std::vector<PairedWatts> next(pairs.begin(), pairs.end() - 1);
    for (std::size_t at = 0; at < next.size(); ++at) {
      next[at].reference = std::midpoint(pairs[at].reference, pairs[at + 1].reference);
      next[at].other = std::midpoint(pairs[at].other, pairs[at + 1].other);
    }
    // A load that has only quick changes must keep some.
    if (LineFit(next).reference_deviation() < deviation / 3) break;
    pairs = std::move(next);
  }
  return pairs;
}

LineFit::LineFit(std::span<const PairedWatts> pairs) {
  for (const auto& [from, seconds, x, y] : pairs) {
    seconds_ += seconds;
    x_ += seconds * x;
    y_ += seconds * y;
    xx_ += seconds * x * x;
    xy_ += seconds * x * y;
    yy_ += seconds * y * y;
  }
}

LineFit LineFit::without(const LineFit& part) const {
  LineFit rest = *this;
  for (const auto sum : {&LineFit::seconds_, &LineFit::x_, &LineFit::y_, &LineFit::xx_, &LineFit::xy_, &LineFit::yy_})
    rest.*sum -= part.*sum;
  return rest;
}

double LineFit::r2() const {
  const double spread = yy_ - y_ * y_ / seconds_;
  // Constant watts leave only the rounding of the sums.
  if (!(spread > 1e-10 * yy_) || !(reference_deviation() > 1e-5 * std::fabs(x_ / seconds_)) || slope() <= 0) return 0;
  return std::min(slope() * (xy_ - x_ * y_ / seconds_) / spread, 1.0);
}

double independent_pairs(std::span<const PairedWatts> pairs, bool of_residuals) {
  const LineFit fit(pairs);
  const auto likeness = [&](auto deviation_of) {
    double square = 0;
    double product = 0;
    for (double before = 0; const PairedWatts& pair : pairs) {
      const double deviation = deviation_of(pair);
      square += deviation * deviation;
      product += deviation * std::exchange(before, deviation);
    }
    return square > 0 ? std::max(product / square, 0.0) : 0;
  };
  const double mean = fit.reference_joules() / fit.seconds();
  const double slope = of_residuals ? fit.slope() : 0;
  const double both = (of_residuals ? 1 : likeness([&](const PairedWatts& pair) { return pair.reference - mean; })) *
                      likeness([&](const PairedWatts& pair) {
                        return pair.other - fit.other_joules() / fit.seconds() - slope * (pair.reference - mean);
                      });
  return std::max(static_cast<double>(pairs.size()) * (1 - both) / (1 + both), 3.0);
}

}  // namespace powermeter
