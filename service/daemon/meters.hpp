#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "service/daemon/served_meter.hpp"

namespace powermeter::service {

/// The meters of a daemon, for any thread. One that a reload removes is only no longer listed as served, so clients and
/// sinks may keep pointers to it.
class Meters {
 public:
  ServedMeter& add(std::unique_ptr<ServedMeter> meter) {
    const std::lock_guard lock(mutex_);
    all_.push_back(meter.get());
    return *owned_.emplace_back(std::move(meter));
  }

  /// In the order in which they were added.
  [[nodiscard]] std::vector<ServedMeter*> all() const {
    const std::lock_guard lock(mutex_);
    return all_;
  }

  void set_served(std::vector<ServedMeter*> meters) {
    const std::lock_guard lock(mutex_);
    served_ = std::move(meters);
  }

  [[nodiscard]] std::vector<ServedMeter*> served() const {
    const std::lock_guard lock(mutex_);
    return served_;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<ServedMeter>> owned_;
  std::vector<ServedMeter*> all_;
  std::vector<ServedMeter*> served_;
};

}  // namespace powermeter::service
