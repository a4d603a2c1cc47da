#include "analysis/logs/sum_columns.hpp"

#include <bit>
#include <cmath>
#include <utility>

namespace powermeter {
namespace {

constexpr std::size_t most_terms_in_any_order = 15;

struct ColumnTraits {
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  double last_digit = 1;  ///< What one unit of it is worth.
};

ColumnTraits traits_of(const Batch& rows, std::size_t column) {
  ColumnTraits traits;
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    const double value = rows.value(row, column);
    if (std::isnan(value)) continue;
    traits.least = std::min(traits.least, value);
    traits.most = std::max(traits.most, value);
    while (traits.last_digit > 2e-6 &&
           std::fabs(value / traits.last_digit - std::round(value / traits.last_digit)) > 1e-4)
      traits.last_digit /= 10;
  }
  return traits;
}

class SumSearch {
 public:
  SumSearch(const Batch& rows, std::span<const std::size_t> columns) : rows_(rows), traits_(rows.columns) {
    std::size_t fewest_empty = columns.size() + 1;
    for (std::size_t row = 0; row < rows.rows() && fewest_empty > 0; ++row) {
      const auto is_empty = [&](std::size_t column) { return std::isnan(rows.value(row, column)); };
      if (const auto empty = static_cast<std::size_t>(std::count_if(columns.begin(), columns.end(), is_empty));
          empty < fewest_empty) {
        fewest_empty = empty;
        probe_ = row;
      }
    }
    for (const std::size_t column : columns) traits_[column] = traits_of(rows, column);
  }

  /// One row picks the sets of terms that are worth a look at all rows.
  [[nodiscard]] std::optional<SumColumn> find(std::size_t column, const std::vector<std::size_t>& others) const {
    double reach = traits_[column].last_digit / 2;
    for (const std::size_t other : others) reach += traits_[other].last_digit / 2;
    const auto fits = [&](double sum) { return std::fabs(sum - rows_.value(probe_, column)) <= reach; };
    for (auto first = others.begin(); first != others.end(); ++first) {
      double sum = 0;
      for (auto last = first; last != others.end();) {
        if (!fits(sum += rows_.value(probe_, *last++))) continue;
        if (std::optional<SumColumn> found = confirm(column, {first, last})) return found;
      }
    }
    std::vector<double> sums(others.size() > most_terms_in_any_order ? 0 : std::size_t{1} << others.size());
    for (std::size_t set = 1; set < sums.size(); ++set) {
      sums[set] = sums[set & (set - 1)] + rows_.value(probe_, others[static_cast<std::size_t>(std::countr_zero(set))]);
      if (!fits(sums[set])) continue;
      std::vector<std::size_t> terms;
      for (std::size_t at = 0; at < others.size(); ++at) {
        if ((set >> at & 1U) != 0) terms.push_back(others[at]);
      }
      if (std::optional<SumColumn> found = confirm(column, std::move(terms))) return found;
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] std::optional<SumColumn> confirm(std::size_t column, std::vector<std::size_t> terms) const {
    double rounding = traits_[column].last_digit / 2;
    for (const std::size_t term : terms) rounding += traits_[term].last_digit / 2;
    // Terms that vary by little more than their rounding must add up exactly, or it could be chance.
    for (const double tolerance : {rounding, 0.0}) {
      const auto varies = [&](std::size_t term) { return traits_[term].most - traits_[term].least > 10 * tolerance; };
      SumColumn sum{column, terms, tolerance};
      if (std::count_if(terms.begin(), terms.end(), varies) >= 2 && !sum.find_exception(rows_)) return sum;
    }
    return std::nullopt;
  }

  const Batch& rows_;
  std::vector<ColumnTraits> traits_;
  std::size_t probe_ = 0;
};

}  // namespace

std::optional<Time> SumColumn::find_exception(const Batch& rows) const {
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    double difference = rows.value(row, column);
    for (const std::size_t term : terms) difference -= rows.value(row, term);
    if (std::fabs(difference) > tolerance + 1e-9 * std::fabs(rows.value(row, column))) return rows.times[row];
  }
  return std::nullopt;
}

std::vector<SumColumn> find_sum_columns(const Batch& rows, std::vector<std::size_t> columns,
                                        std::span<const std::size_t> suspects) {
  std::vector<SumColumn> sums;
  if (suspects.empty() || columns.size() < 3 || rows.rows() < 3) return sums;
  const SumSearch search(rows, columns);
  // Subtotals go first, since they stand among the terms of a grand total.
  for (bool has_found = true; std::exchange(has_found, false);) {
    for (const std::size_t suspect : suspects) {
      std::vector<std::size_t> others = columns;
      std::optional<SumColumn> sum = std::erase(others, suspect) > 0 ? search.find(suspect, others) : std::nullopt;
      if (!sum) continue;
      sums.push_back(std::move(*sum));
      columns = std::move(others);
      has_found = true;
    }
  }
  return sums;
}

}  // namespace powermeter
