#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/calibrate/sensor_fit.hpp"
#include "analysis/calibrate/steady_reading.hpp"

namespace powermeter {

struct KnownLoad {
  double amount = 0;
  bool is_watts = false;  ///< Else amperes.
};

/// A line on its way to a calibration. It is a value, so a step that fails can be tried on a copy.
struct LineDraft {
  struct Point {
    KnownLoad load;
    double count = 0;
    double count_error = 0;
  };

  Line line;  ///< With its calibration so far, if it has one.
  std::optional<double> volts{};
  std::vector<Point> points{};

  /// A second zero starts the points afresh, since the sensor has drifted. Throws `Error` if the reading is clipped
  /// or unsteady.
  void add_point(KnownLoad load, const SteadyLine& reading);

  /// Updates the calibration. Nothing if that needs a voltage or another load. Throws `Error` if it means nothing.
  std::optional<SensorFit> refit(const Device& device);

  /// Throws `Error` if a new zero or calibration is more likely a mistake than the truth.
  void check_plausible(const Line& before, const Device& device) const;

  /// Needs `volts`.
  [[nodiscard]] double amperes_of(const KnownLoad& load) const {
    return load.is_watts ? load.amount / volts.value() : load.amount;
  }
};

/// A calibration table, and beside it the points that it was fitted to, so that work can go on in a later run.
class CalibrationWork {
 public:
  /// Either file may be absent. Throws `InputError`.
  CalibrationWork(std::string table_path, const Device& device);

  LineDraft& draft(int line);

  /// The lines that have a calibration.
  [[nodiscard]] std::vector<Line> table() const;

  /// Replaces each file in one step. The table from before this object's first change stays as TABLE.previous.
  /// One that holds more than this would write, such as comments, also stays as TABLE.original.
  void save();

  /// Reads the file of points. Public for the fuzzer.
  void read_points(std::string_view bytes);

 private:
  std::string table_path_;
  const Device* device_;
  std::map<int, LineDraft> drafts_;
  std::string saved_table_;
  bool has_kept_previous_ = false;
};

}  // namespace powermeter
