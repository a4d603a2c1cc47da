#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace powermeter {

/// The 0th, 10th ... 100th.
using Percentiles = std::array<double, 11>;

/// Percentiles by nearest rank, in bounded memory: exact up to some number of values, and within 0.05% beyond.
class Distribution {
 public:
  Distribution() = default;
  explicit Distribution(std::size_t most_exact) : most_exact_(most_exact) {}

  /// `value` must be finite.
  void add(double value, std::uint64_t times = 1) {
    count_ += times;
    least_ = std::min(least_, value);
    most_ = std::max(most_, value);
    if (pages_.empty() && exact_.size() == most_exact_) coarsen();
    pages_.empty() ? exact_.push_back({value, times}) : count_in_bin(value, times);
  }

  void merge(const Distribution& other);

  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] std::size_t bytes() const;

  /// There must be a value.
  [[nodiscard]] Percentiles percentiles() const;
  [[nodiscard]] double percentile(double percent) const;

 private:
  struct Entry {
    double value;
    std::uint64_t times;
  };

  struct Place {
    std::size_t bin;
    std::uint64_t rank_in_bin;
  };

  // A page has the bins of one power of two. There are 64 for each sign, from 2^-23 up.
  static constexpr std::size_t page_bins = 1024;
  static constexpr std::size_t first_positive_bin = 64 * page_bins;
  static constexpr std::uint64_t least_magnitude = (1023 - 23) * page_bins;

  /// It rises with the value.
  static std::size_t bin_of(double value) {
    const std::uint64_t magnitude = std::bit_cast<std::uint64_t>(std::fabs(value)) >> 42U;
    const std::size_t step =
        std::clamp(magnitude, least_magnitude, least_magnitude + first_positive_bin - 1) - least_magnitude;
    return value < 0 ? first_positive_bin - 1 - step : first_positive_bin + step;
  }

  static double middle_of(std::size_t bin);

  void count_in_bin(double value, std::uint64_t times) {
    const std::size_t bin = bin_of(value);
    std::vector<std::uint64_t>& page = pages_[bin / page_bins];
    if (page.empty()) page.resize(page_bins);
    page[bin % page_bins] += times;
  }

  void coarsen();
  /// `ranks` count from 1, and do not fall.
  [[nodiscard]] std::vector<double> find(std::span<const std::uint64_t> ranks) const;
  [[nodiscard]] std::vector<double> find_exactly(std::span<const std::uint64_t> ranks) const;
  [[nodiscard]] std::vector<Place> find_bins(std::span<const std::uint64_t> ranks) const;

  std::size_t most_exact_ = 65536;
  std::uint64_t count_ = 0;
  double least_ = std::numeric_limits<double>::infinity();
  double most_ = -std::numeric_limits<double>::infinity();
  std::vector<Entry> exact_;
  std::vector<std::vector<std::uint64_t>> pages_;
};

}  // namespace powermeter
