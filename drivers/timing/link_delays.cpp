#include "drivers/timing/link_delays.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <limits>

#include "drivers/timing/envelope.hpp"

namespace powermeter {
namespace {

constexpr std::size_t most_batches = 64;
// One or two large batches are stalls. More are a habit.
constexpr std::size_t batches_in_a_habit = 3;
constexpr double longest_packet_seconds = 0.01;

}  // namespace

LinkDelays::LinkDelays(bool is_sparse) : is_sparse_(is_sparse) {
  batches_.reserve(most_batches);
}

void LinkDelays::add(const Observation& arrival) {
  if (arrival.delivery != Delivery::fresh) return;
  if (!batches_.empty() && batches_.back().batch_began == arrival.batch_began) batches_.pop_back();
  if (batches_.size() == most_batches) batches_.erase(batches_.begin());
  batches_.push_back(arrival);
}

void LinkDelays::delay(double position, double seconds) {
  for (Observation& batch : batches_) batch.seconds += batch.position <= position ? seconds : 0;
}

void LinkDelays::measure(double period_seconds) {
  if (batches_.empty()) return;
  std::array<double, most_batches> storage{};
  const std::span<double> values = std::span(storage).first(batches_.size());

  double least = std::numeric_limits<double>::infinity();
  for (std::size_t at = batches_.size(); at-- > 0;) {
    const double lateness = batches_[at].seconds - (batches_[at].position - batches_[0].position) * period_seconds;
    least = std::min(least, lateness);
    values[at] = lateness - least;
  }
  jitter_seconds_ = median(values);

  std::transform(batches_.begin(), batches_.end(), values.begin(),
                 [](const Observation& batch) { return batch.position - batch.batch_began; });
  const auto habitual = values.begin() + static_cast<std::ptrdiff_t>(std::min(batches_in_a_habit, values.size()) - 1);
  std::nth_element(values.begin(), habitual, values.end(), std::greater<>());
  const bool is_batch = is_sparse_ ? *habitual > 1 : *habitual * period_seconds > longest_packet_seconds;
  batch_seconds_ = is_batch ? *habitual * period_seconds : 0;
}

}  // namespace powermeter
