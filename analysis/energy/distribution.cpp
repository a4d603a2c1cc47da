#include "analysis/energy/distribution.hpp"

#include <utility>

namespace powermeter {

double Distribution::middle_of(std::size_t bin) {
  const bool is_negative = bin < first_positive_bin;
  const std::size_t step = is_negative ? first_positive_bin - 1 - bin : bin - first_positive_bin;
  const double size = step == 0 ? 0 : std::bit_cast<double>((2 * (least_magnitude + step) + 1) << 41U);
  return is_negative ? -size : size;
}

void Distribution::coarsen() {
  pages_.resize(2 * first_positive_bin / page_bins);
  for (const Entry& entry : std::exchange(exact_, {})) count_in_bin(entry.value, entry.times);
}

void Distribution::merge(const Distribution& other) {
  for (const Entry& entry : other.exact_) add(entry.value, entry.times);
  if (other.pages_.empty()) return;
  if (pages_.empty()) coarsen();
  count_ += other.count_;
  least_ = std::min(least_, other.least_);
  most_ = std::max(most_, other.most_);
  for (std::size_t page = 0; page < pages_.size(); ++page) {
    if (other.pages_[page].empty()) continue;
    pages_[page].resize(page_bins);
    std::transform(pages_[page].begin(), pages_[page].end(), other.pages_[page].begin(), pages_[page].begin(),
                   std::plus());
  }
}

std::size_t Distribution::bytes() const {
  std::size_t bytes = exact_.capacity() * sizeof(Entry);
  for (const std::vector<std::uint64_t>& page : pages_)
    bytes += sizeof(std::vector<std::uint64_t>) + page.size() * sizeof(std::uint64_t);
  return bytes;
}

Percentiles Distribution::percentiles() const {
  std::array<std::uint64_t, 11> ranks{};
  for (std::size_t decile = 0; decile < ranks.size(); ++decile)
    ranks[decile] = std::max<std::uint64_t>((decile * count_ + 9) / 10, 1);
  Percentiles result{};
  std::copy_n(find(ranks).data(), result.size(), result.begin());
  return result;
}

double Distribution::percentile(double percent) const {
  const auto rank = static_cast<std::uint64_t>(std::max(std::ceil(percent * static_cast<double>(count_) / 100), 1.0));
  return find({&rank, 1}).front();
}

std::vector<double> Distribution::find(std::span<const std::uint64_t> ranks) const {
  if (pages_.empty()) return find_exactly(ranks);
  std::vector<double> values;
  for (const Place& place : find_bins(ranks)) {
    const std::uint64_t rank = ranks[values.size()];
    values.push_back(rank == 1 ? least_ : rank == count_ ? most_ : std::clamp(middle_of(place.bin), least_, most_));
  }
  return values;
}

/// Bins narrow each rank down to a few values, so only those are sorted.
std::vector<double> Distribution::find_exactly(std::span<const std::uint64_t> ranks) const {
  Distribution binned(0);
  for (const Entry& entry : exact_) binned.add(entry.value, entry.times);
  const std::vector<Place> places = binned.find_bins(ranks);
  std::vector<bool> is_wanted(2 * first_positive_bin);
  for (const Place& place : places) is_wanted[place.bin] = true;
  std::vector<Entry> near;
  std::copy_if(exact_.begin(), exact_.end(), std::back_inserter(near),
               [&](const Entry& entry) { return is_wanted[bin_of(entry.value)]; });
  std::sort(near.begin(), near.end(), [](const Entry& a, const Entry& b) { return a.value < b.value; });

  std::vector<double> values;
  for (const Place& place : places) {
    auto entry =
        std::partition_point(near.begin(), near.end(), [&](const Entry& any) { return bin_of(any.value) < place.bin; });
    for (std::uint64_t seen = entry->times; seen < place.rank_in_bin; seen += entry->times) ++entry;
    values.push_back(entry->value);
  }
  return values;
}

std::vector<Distribution::Place> Distribution::find_bins(std::span<const std::uint64_t> ranks) const {
  std::vector<Place> places;
  std::uint64_t before = 0;
  for (std::size_t page = 0; page < pages_.size(); ++page) {
    for (std::size_t bin = page * page_bins; const std::uint64_t count : pages_[page]) {
      while (places.size() < ranks.size() && ranks[places.size()] <= before + count)
        places.push_back({bin, ranks[places.size()] - before});
      before += count;
      ++bin;
    }
  }
  return places;
}

}  // namespace powermeter
