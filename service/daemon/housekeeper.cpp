#include "service/daemon/housekeeper.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "service/protocols/net/listener.hpp"
#include "service/store/index.hpp"
#include "service/store/tidy.hpp"

namespace powermeter::service {

void Housekeeper::start() {
  thread_ = std::thread([this] {
    give_way_to_meters();
    try {
      run();
    } catch (const Interrupted&) {
      // The next start goes on with that log.
    }
  });
}

void Housekeeper::stop() {
  stop_.raise();
  if (thread_.joinable()) thread_.join();
}

void Housekeeper::run() {
  Tidier tidier(
      compresses_, [this](Time row) { return clock_.age_of(row); }, stop_, sink_);
  for (bool has_more = false; stop_.sleep(std::chrono::seconds(has_more ? 0 : 1));) {
    // A meter that is down adds no rows, with which its events would be stored.
    for (ServedMeter* const meter : meters_.all()) {
      if (meter->health().state == ServedMeter::State::down) meter->history().store_events();
    }
    // In this order, since a reload raises the limits before it lists a store that needs them.
    const std::vector<const History*> served = histories();
    const Retention limits = retention();
    has_more = false;
    for (const History* const history : served) {
      try {
        has_more = extend_an_index(*history) || has_more;
      } catch (const Error&) {
        // Answers are only slower, and the store tells of a disk that fails.
      }
    }
    if (!has_told_of_room_) tell_of_room();
    has_more = tidier.step(served, limits, spools_.used) || has_more;
  }
}

void Housekeeper::tell_of_room() {
  const std::vector<ServedMeter*> meters = meters_.served();
  const auto is_starting = [](const ServedMeter* meter) {
    return meter->health().state == ServedMeter::State::starting;
  };
  const std::optional<double> days = days_of_rows();
  has_told_of_room_ = days && std::none_of(meters.begin(), meters.end(), is_starting);
  if (!days || !has_told_of_room_) return;
  sink_({.message = fmt::format("the store keeps {}. {}{}", retention().describe(), describe_room(*days),
                                compresses_ ? "" : ", and several times as many with --compress")});
}

std::vector<const History*> Housekeeper::histories() const {
  std::vector<const History*> histories;
  for (const ServedMeter* const meter : meters_.served()) histories.push_back(&meter->history());
  return histories;
}

void Housekeeper::set_retention(const Retention& retention) {
  const std::lock_guard lock(mutex_);
  retention_ = retention;
}

Retention Housekeeper::retention() const {
  const std::lock_guard lock(mutex_);
  return retention_;
}

std::optional<double> Housekeeper::days_of_rows() const {
  return days_of_full_rows(histories(), retention(), compresses_);
}

}  // namespace powermeter::service
