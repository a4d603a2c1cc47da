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
  Percentiles result = is_exact() ? exact_percentiles() : binned_percentiles();
  for (double& value : result) value = std::clamp(value, least_, most_);
  result.front() = least_;
  result.back() = most_;
  return result;
}

std::uint64_t Distribution::rank_of(std::size_t decile) const {
  return std::max<std::uint64_t>((decile * count_ + 9) / 10, 1);
}

Percentiles Distribution::exact_percentiles() const {
  std::vector<double> values;
  values.reserve(count_);
  values.assign(others_.begin(), others_.end());
  for (const std::int32_t thousandths : thousandths_) values.push_back(thousandths / 1000.0);
  Percentiles result{};
  auto unsorted = values.begin();
  for (std::size_t decile = 1; decile < 10; ++decile) {
    const auto place = values.begin() + static_cast<std::ptrdiff_t>(rank_of(decile) - 1);
    std::nth_element(std::exchange(unsorted, place), place, values.end());
    result[decile] = *place;
  }
  return result;
}

Percentiles Distribution::binned_percentiles() const {
  Percentiles result{};
  std::size_t decile = 1;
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
      for (seen += page[bin]; decile < 10 && rank_of(decile) <= seen; ++decile) {
        result[decile] = std::isnormal(middle) ? middle : 0;
      }
    }
  }
  return result;
}

}  // namespace powermeter
