#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/calibrate/calibration_work.hpp"
#include "analysis/calibrate/steady_reading.hpp"
#include "drivers/configuration/selection.hpp"

namespace powermeter {

/// What both ways of calibrating share: the meter, its files, and its place in the configuration.
class CalibrationSession {
 public:
  using Reader = std::function<SteadyReading(const Options&)>;

  /// Checks that the results can be saved. Throws `InputError`.
  CalibrationSession(const MeterArguments& arguments, std::chrono::microseconds duration, bool is_forced, Reader read);

  [[nodiscard]] const std::vector<std::string>& warnings() const { return selection_.warnings; }

  [[nodiscard]] const Device& device() const { return device_; }
  [[nodiscard]] const LineDraft& draft(int line) { return work_.draft(line); }

  /// By default those of --lines or the configuration, else of the table, else all.
  [[nodiscard]] std::vector<int> lines(std::string_view list = {}) const;

  /// Reads these lines for a while, and adds a point to each draft. Throws `Error`, naming the line.
  void measure(std::vector<LineDraft>& drafts, KnownLoad load) const;

  /// Refits the drafts and saves them, all or none. Returns what there is to say of them. Throws `Error`.
  std::string commit(std::vector<LineDraft> drafts);

  /// Where the table is, and how to use it.
  [[nodiscard]] std::string next_step() const;

 private:
  [[nodiscard]] Selection select(const MeterArguments& arguments) const;
  static Options options_of(const Settings& settings);
  [[nodiscard]] std::string choose_name(const MeterArguments& arguments) const;
  void update_configuration();

  bool is_forced_;
  Reader read_;
  Configuration configuration_;
  Selection selection_;
  Options options_;
  const Device& device_;
  std::string name_;  // Of its section. Empty if the configuration is to be left alone.
  std::string table_path_;
  CalibrationWork work_;
};

}  // namespace powermeter
