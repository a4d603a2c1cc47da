#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include <powermeter/sections.h>

#include "bindings/sections/call_recorder.hpp"
#include "bindings/sections/costs.hpp"
#include "bindings/sections/ranks.hpp"

namespace powermeter::sections {

/// The measurement of one process.
class Session {
 public:
  /// Null where there is no meter. `daemon` may be empty. Throws `Error`.
  static std::unique_ptr<Session> open(const std::string& daemon);

  Session(MeterChoice meter, Ranks ranks);

  [[nodiscard]] CallRecorder& recorder() { return recorder_; }

  /// The first call ends the measurement. Null in all ranks but 0. That waits for each further rank up to
  /// `longest_wait`, or as the user says. Throws `Error`, once.
  const JobCosts* finish(Nanos longest_wait = forever);
  [[nodiscard]] bool has_finished() const { return has_finished_; }

  /// Throws `Error`.
  PowermeterEnergy between(Nanos from, Nanos to);

 private:
  /// What is known before the recording begins.
  [[nodiscard]] Trace begin_trace(MeterChoice meter) const;

  Ranks ranks_;
  const Trace head_;
  CallRecorder recorder_;

  std::mutex mutex_;
  std::atomic<bool> has_finished_ = false;
  std::optional<JobCosts> costs_;
};

}  // namespace powermeter::sections
