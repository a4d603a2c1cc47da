#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tests/support/child.hpp"

namespace powermeter::test {

/// The built program's `sim`, running, with a directory for a test's files.
class SimulatedMeter {
 public:
  explicit SimulatedMeter(std::string device, const Arguments& options = {});

  [[nodiscard]] const TempDir& dir() const { return dir_; }
  [[nodiscard]] const std::string& port() const { return port_; }
  [[nodiscard]] std::string calibration() const { return dir_ / "calibration.csv"; }
  [[nodiscard]] std::string log() const { return dir_ / "log.csv"; }
  [[nodiscard]] std::string events() const { return log() + ".events.jsonl"; }

  /// A subcommand that reads this meter, calibrated.
  [[nodiscard]] Arguments command(const std::string& name) const;
  /// To standard output, or to `log`.
  [[nodiscard]] Arguments stream(const Arguments& options = {}) const;
  [[nodiscard]] Arguments stream_to_log(const Arguments& options = {}) const;

  /// Waits until `log` has grown by this many rows.
  void wait_for_more_rows(std::size_t rows) const;

  /// `run` on this meter, with its results in `results`.
  [[nodiscard]] Arguments run(const Arguments& options) const;
  [[nodiscard]] JsonObject results() const { return JsonObject::parse(slurp(dir_ / "results.json")); }

  void inject(std::string_view fault) const;
  /// A shell command that does the same.
  [[nodiscard]] std::string injection(std::string_view fault) const;

  /// These end the simulator. The truth has every frame that it made; the state is how the meter was left.
  const Table& truth();
  std::string final_state();

 private:
  const Outcome& outcome();

  std::string device_;
  TempDir dir_;
  Pipe faults_;
  Child child_;
  std::string port_;
  std::optional<Outcome> outcome_;
  std::optional<Table> truth_;
};

/// Which true frame each row of a log is. The log's columns must have their default names.
struct Match {
  std::vector<std::size_t> frame_of_row;  ///< Only of the rows that are right.
  std::vector<double> time_errors;        ///< In seconds, without sign.
  std::vector<double> wrong_row_times;    ///< Of rows that equal no frame from about their time.

  /// Of the true frames between the first row and the last.
  [[nodiscard]] std::size_t frames_skipped() const;

  static Match of(const Table& log, const Table& truth, double within_seconds = 0.1);
};

}  // namespace powermeter::test
