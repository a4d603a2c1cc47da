#pragma once

#include <string>
#include <vector>

#include "bindings/scorep/series.hpp"
#include "bindings/scorep/token.hpp"
#include "service/client/clock_map.hpp"

namespace powermeter::scorep {

struct Counter {
  Metric metric;
  std::optional<int> line_number{};
  bool is_refused = false;
  std::vector<Series::Sample> samples{};
};

/// The counters of one meter of a daemon. Nothing throws: what fails is told in `messages`, once.
class WatchedMeter {
 public:
  explicit WatchedMeter(service::MeterAddress address) : address_(std::move(address)) {}

  /// Pairs the clocks and checks the lines, so that a mistake shows before the job has run.
  void begin();
  /// Fills the counters' samples, of the run between these boot times.
  void fetch(Nanos from, Nanos to, std::chrono::microseconds every, std::size_t most_samples);

  /// The run, on the daemon's clock.
  [[nodiscard]] const Span& run() const { return run_; }

  std::vector<Counter*> counters;
  std::vector<std::string> messages;

 private:
  service::MeterInfo contact();
  void read(const std::vector<Counter*>& chosen, Nanos timeout, std::chrono::microseconds every,
            std::size_t most_samples);
  void tell(const std::string& message);

  service::MeterAddress address_;
  service::ClockMap clock_;
  Span run_{};
  bool has_failed_ = false;
  bool is_refused_ = false;
};

}  // namespace powermeter::scorep
