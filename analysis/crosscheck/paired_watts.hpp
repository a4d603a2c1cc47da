#pragma once

#include "analysis/crosscheck/joule_curve.hpp"

namespace powermeter {

/// The means of both meters over one stretch, whose time is the reference's.
struct PairedWatts {
  double from = 0;
  double seconds = 0;
  double reference = 0;
  double other = 0;
};

/// Stretches of whole rows of the slower meter, against the other's watts over the same time.
class Pairing {
 public:
  /// Each is at least so long, and no shorter than the slower meter's rows. Of more than `most`, some are passed over.
  Pairing(const JouleCurve& reference, const JouleCurve& other, double least_seconds, std::size_t most);

  /// With the other meter moved earlier by `lag`. Those that either meter lacks are left out.
  [[nodiscard]] std::vector<PairedWatts> at(double lag, RowShape shape = RowShape::flat) const;

  /// The same for the slope. Rows that straddle each other's edges blur quick changes in one meter alone, which
  /// would tilt it. So both are blurred much more, and alike.
  [[nodiscard]] std::vector<PairedWatts> blurred_at(double lag) const;

 private:
  bool goes_by_other_;
  const JouleCurve& moved_;
  std::vector<PairedWatts> fixed_;
};

/// The line of least squares, other = slope * reference + offset. Each pair weighs as much as it lasts.
class LineFit {
 public:
  explicit LineFit(std::span<const PairedWatts> pairs);

  [[nodiscard]] LineFit without(const LineFit& part) const;

  [[nodiscard]] double seconds() const { return seconds_; }
  [[nodiscard]] double reference_joules() const { return x_; }
  [[nodiscard]] double other_joules() const { return y_; }
  [[nodiscard]] double reference_deviation() const {
    return std::sqrt(std::max(xx_ - x_ * x_ / seconds_, 0.0) / seconds_);
  }
  [[nodiscard]] double slope() const { return (xy_ - x_ * y_ / seconds_) / (xx_ - x_ * x_ / seconds_); }
  [[nodiscard]] double offset() const { return (y_ - slope() * x_) / seconds_; }
  /// 0 where the slope is not above 0.
  [[nodiscard]] double r2() const;
  [[nodiscard]] double ratio() const { return y_ / x_; }

 private:
  double seconds_ = 0;
  double x_ = 0;
  double y_ = 0;
  double xx_ = 0;
  double xy_ = 0;
  double yy_ = 0;
};

/// How many independent pairs these are worth for the line, since neighbours are alike.
double independent_pairs(std::span<const PairedWatts> pairs, bool of_residuals);

}  // namespace powermeter
