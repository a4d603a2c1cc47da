#include "analysis/energy/distribution.hpp"

#include <cmath>
#include <utility>

namespace powermeter {
namespace {

constexpr std::size_t page_count = 4096;

}  // namespace

void Distribution::keep(double value) {
  const auto thousandths =
      std::fabs(value) < 2e6 ? static_cast<std::int32_t>(value * 1000 + std::copysign(0.5, value)) : 0;
  thousandths / 1000.0 == value ? thousandths_.push_back(thousandths) : others_.push_back(value);
}

void Distribution::coarsen() {
  pages_.resize(page_count);
  for (const std::int32_t thousandths : std::exchange(thousandths_, {})) count_in_bin(thousandths / 1000.0);
  for (const double value : std::exchange(others_, {})) count_in_bin(value);
}

Percentiles Distribution::percentiles() const {
  std::array<std::uint64_t, 11> ranks{};
  for (std::size_t decile = 0; decile < ranks.size(); ++decile)
    ranks[decile] = std::max<std::uint64_t>((decile * count_ + 9) / 10, 1);
  Percentiles result{};
  find(ranks, result);
  return result;
}

double Distribution::percentile(double percent) const {
  const auto rank = static_cast<std::uint64_t>(std::max(std::ceil(percent * static_cast<double>(count_) / 100), 1.0));
  double result = 0;
  find({&rank, 1}, {&result, 1});
  return result;
}

void Distribution::find(std::span<const std::uint64_t> ranks, std::span<double> found) const {
  is_exact() ? find_exactly(ranks, found) : find_in_bins(ranks, found);
  for (std::size_t at = 0; at < ranks.size(); ++at)
    found[at] = ranks[at] == 1 ? least_ : ranks[at] == count_ ? most_ : std::clamp(found[at], least_, most_);
}

void Distribution::find_exactly(std::span<const std::uint64_t> ranks, std::span<double> found) const {
  std::vector<double> values;
  values.reserve(count_);
  values.assign(others_.begin(), others_.end());
  for (const std::int32_t thousandths : thousandths_) values.push_back(thousandths / 1000.0);
  auto unsorted = values.begin();
  for (std::size_t at = 0; at < ranks.size(); ++at) {
    if (ranks[at] == 1 || ranks[at] == count_) continue;
    const auto place = values.begin() + static_cast<std::ptrdiff_t>(ranks[at] - 1);
    std::nth_element(std::exchange(unsorted, place), place, values.end());
    found[at] = *place;
  }
}

void Distribution::find_in_bins(std::span<const std::uint64_t> ranks, std::span<double> found) const {
  std::size_t next = 0;
  std::uint64_t seen = 0;
  for (std::size_t step = 0; step < page_count; ++step) {
    // Negative numbers come first, and their bits fall as they rise.
    const bool is_negative = step < page_count / 2;
    const std::uint64_t index = is_negative ? page_count - 1 - step : step - page_count / 2;
    if (!pages_[index]) continue;
    const Page& page = *pages_[index];
    for (std::size_t at = 0; at < page.size(); ++at) {
      const std::uint64_t bin = is_negative ? page.size() - 1 - at : at;
      const auto middle = std::bit_cast<double>(index << 52U | (2 * bin + 1) << (51 - fraction_bits));
      for (seen += page[bin]; next < ranks.size() && ranks[next] <= seen; ++next) {
        found[next] = std::isnormal(middle) ? middle : 0;
      }
    }
  }
}

}  // namespace powermeter
