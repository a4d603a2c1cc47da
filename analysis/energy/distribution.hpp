#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <vector>

namespace powermeter {

/// The 0th, 10th ... 100th.
using Percentiles = std::array<double, 11>;

/// Percentiles by nearest rank, in bounded memory: exact up to a million values, and within 0.05% beyond.
class Distribution {
 public:
  /// `value` must be finite.
  void add(double value) {
    ++count_;
    least_ = std::min(least_, value);
    most_ = std::max(most_, value);
    if (count_ == most_kept + 1) coarsen();
    is_exact() ? keep(value) : count_in_bin(value);
  }

  [[nodiscard]] std::uint64_t count() const { return count_; }

  [[nodiscard]] bool is_exact() const { return pages_.empty(); }
  /// Counts in bins from here on.
  void coarsen();

  /// For when there are many of them: exact only up to this many values.
  void coarsen_past(std::uint64_t values) {
    if (count_ > values && is_exact()) coarsen();
  }
  /// There must be a value.
  [[nodiscard]] Percentiles percentiles() const;
  [[nodiscard]] double percentile(double percent) const;

 private:
  static constexpr std::uint64_t most_kept = 1U << 20U;
  // A bin is a double's sign, its exponent, and this many bits of its fraction.
  static constexpr unsigned fraction_bits = 10;
  using Page = std::array<std::uint64_t, 1U << fraction_bits>;

  void keep(double value);
  void count_in_bin(double value) {
    const auto bits = std::bit_cast<std::uint64_t>(value);
    std::unique_ptr<Page>& page = pages_[bits >> 52U];
    if (!page) page = std::make_unique<Page>();
    ++(*page)[bits >> (52 - fraction_bits) & ((1U << fraction_bits) - 1)];
  }
  /// `ranks` count from 1, and do not fall.
  void find(std::span<const std::uint64_t> ranks, std::span<double> found) const;
  void find_exactly(std::span<const std::uint64_t> ranks, std::span<double> found) const;
  void find_in_bins(std::span<const std::uint64_t> ranks, std::span<double> found) const;

  std::uint64_t count_ = 0;
  double least_ = std::numeric_limits<double>::infinity();
  double most_ = -std::numeric_limits<double>::infinity();
  std::vector<std::int32_t> thousandths_;  // Most logs have three decimals, which fit in half the space.
  std::vector<double> others_;
  std::vector<std::unique_ptr<Page>> pages_;
};

}  // namespace powermeter
