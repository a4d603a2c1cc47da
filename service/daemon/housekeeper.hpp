#pragma once

#include <thread>

#include "service/daemon/meters.hpp"
#include "service/protocols/pmlib/spool.hpp"
#include "service/store/retention.hpp"

namespace powermeter::service {

/// Indexes, compresses, thins and removes the logs of the served meters, on a thread of its own.
class Housekeeper {
 public:
  /// Messages for the admin go to `sink`.
  Housekeeper(const Meters& meters, const DaemonClock& clock, const SpoolRoom& spools, bool compresses, EventSink sink)
      : meters_(meters), clock_(clock), spools_(spools), compresses_(compresses), sink_(std::move(sink)) {}
  ~Housekeeper() { stop(); }

  void start();
  void stop();

  void set_retention(const Retention& retention);
  [[nodiscard]] Retention retention() const;

  /// See `days_of_full_rows`.
  [[nodiscard]] std::optional<double> days_of_rows() const;

 private:
  void run();
  [[nodiscard]] std::vector<const History*> histories() const;
  void tell_of_room();

  const Meters& meters_;
  const DaemonClock& clock_;
  const SpoolRoom& spools_;
  bool compresses_;
  EventSink sink_;
  bool has_told_of_room_ = false;
  mutable std::mutex mutex_;
  Retention retention_;
  Flag stop_;
  std::thread thread_;
};

}  // namespace powermeter::service
