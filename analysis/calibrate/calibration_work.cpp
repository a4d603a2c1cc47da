#include "analysis/calibrate/calibration_work.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include <fmt/core.h>

#include "drivers/base/text.hpp"
#include "drivers/base/text_table.hpp"
#include "drivers/calibration/lines.hpp"

namespace powermeter {
namespace {

constexpr std::string_view points_header = "line,name,voltage,load,unit,count,count_error";
constexpr std::size_t largest_file_bytes = std::size_t{1} << 20U;

std::string points_path(const std::string& table_path) {
  return table_path + ".points";
}

double zero_count_of(const Calibration& calibration) {
  return calibration.offset_amperes * calibration.counts_per_ampere;
}

/// Apart from the voltage, and from the rounding of the files.
bool is_same(const std::optional<Calibration>& a, const std::optional<Calibration>& b) {
  return a && b && std::fabs(a->counts_per_ampere - b->counts_per_ampere) < 0.002 &&
         std::fabs(zero_count_of(*a) - zero_count_of(*b)) < 0.002;
}

/// Whether the points would give the table's row. If not, it was edited or imported since, and they are stale.
bool agrees_with_table(LineDraft draft, const Device& device) {
  const std::optional<Calibration> in_table = draft.line.calibration;
  try {
    draft.refit(device);
  } catch (const Error&) {
    return false;
  }
  return is_same(draft.line.calibration, in_table);
}

}  // namespace

void LineDraft::add_point(KnownLoad load, const SteadyLine& reading) {
  if (reading.clipped > 0) throw Error("its reading is clipped, so the load is beyond the sensor's range");
  constexpr double most_swing_counts = 5;
  if (reading.swing > most_swing_counts) {
    throw Error(fmt::format("its reading moved by {:.0f} counts while it was measured; the load must be steady",
                            reading.swing));
  }
  const auto is_zero = [](const Point& point) { return point.load.amount == 0; };
  if (load.amount == 0 && std::any_of(points.begin(), points.end(), is_zero)) points.clear();
  points.push_back({load, reading.mean, reading.error});
}

std::optional<SensorFit> LineDraft::refit(const Device& device) {
  if (!volts) return std::nullopt;
  if (line.calibration) line.calibration->volts = *volts;
  std::vector<SensorPoint> known;
  for (const Point& point : points) known.push_back({amperes_of(point.load), point.count, point.count_error});
  std::optional<SensorFit> fit = fit_sensor(
      known, line.calibration ? std::optional(line.calibration->counts_per_ampere) : std::nullopt, device.max_count);
  if (!fit) return fit;
  // Four decimals are far more than any fit knows, and keep the table readable.
  const auto rounded = [](double value) { return std::round(value * 1e4) / 1e4; };
  const double slope = rounded(fit->counts_per_ampere);
  line.calibration = Calibration{*volts, slope, rounded(fit->zero_count) / slope};
  return fit;
}

void LineDraft::check_plausible(const Line& before, const Device& device) const {
  constexpr std::string_view override_it = "--force takes it anyway";
  if (!points.empty() && points.back().load.amount == 0) {
    constexpr double most_drift_counts = 15;
    const double count = points.back().count;
    const double known = before.calibration ? zero_count_of(*before.calibration) : device.usual_zero_count;
    if (before.calibration ? std::fabs(count - known) > most_drift_counts : !is_usual_zero(count, device)) {
      throw Error(fmt::format("it reads {:.0f} counts, where no load should be about {:.0f}; is the load off? {}",
                              count, known, override_it));
    }
  }
  const std::optional<std::string> oddity = describe_oddity({line.number, "it", line.calibration}, device);
  if (oddity && !is_same(line.calibration, before.calibration)) {
    throw Error(fmt::format("{}; were the loads in the right unit? {}", *oddity, override_it));
  }
}

CalibrationWork::CalibrationWork(std::string table_path, const Device& device)
    : table_path_(std::move(table_path)), device_(&device) {
  std::error_code error;
  if (std::filesystem::exists(points_path(table_path_), error))
    read_points(read_file(points_path(table_path_), largest_file_bytes));
  if (std::filesystem::exists(table_path_, error)) {
    for (const Line& line : load_calibration(table_path_, *device_)) {
      draft(line.number).line = line;
      if (line.calibration) draft(line.number).volts = line.calibration->volts;
      if (!agrees_with_table(draft(line.number), device)) draft(line.number).points.clear();
    }
  }
  saved_table_ = format_calibration(table(), *device_);
}

void CalibrationWork::read_points(std::string_view bytes) {
  const TextTable points(bytes, points_path(table_path_), "line",
                         fmt::format("it should have the columns {}", points_header));
  for (const TextTable::Row& row : points.rows()) {
    const auto text = [&](std::string_view column) { return row.cells[points.column(column)]; };
    const auto number = [&](std::string_view column) { return points.number(row, points.column(column)); };
    if (number("line") < 0 || number("line") >= device_->line_count)
      points.fail(row, points.column("line"), "there is no such line");
    if (text("unit") != "A" && text("unit") != "W") points.fail(row, points.column("unit"), "expected A or W");
    LineDraft& line = draft(static_cast<int>(number("line")));
    line.line.name = without_formula_guard(text("name"));
    if (!text("voltage").empty()) line.volts = number("voltage");
    line.points.push_back({{number("load"), text("unit") == "W"}, number("count"), number("count_error")});
  }
}

LineDraft& CalibrationWork::draft(int line) {
  return drafts_.try_emplace(line, LineDraft{{line, {}, {}}}).first->second;
}

std::vector<Line> CalibrationWork::table() const {
  std::vector<Line> lines;
  for (const auto& entry : drafts_) {
    if (entry.second.line.calibration) lines.push_back(entry.second.line);
  }
  return lines;
}

void CalibrationWork::save() {
  const std::string text = format_calibration(table(), *device_);
  // Never leave a table that would then be refused.
  if (text != saved_table_) parse_calibration(text, "the new table", *device_);

  std::string points = fmt::format("{}\n", points_header);
  for (const auto& [number, line] : drafts_) {
    for (const LineDraft::Point& point : line.points) {
      points += fmt::format("{},{},{},{},{},{:.4f},{:.4f}\n", number, csv_cell(line.line.name),
                            line.volts ? fmt::format("{}", *line.volts) : "", point.load.amount,
                            point.load.is_watts ? 'W' : 'A', point.count, point.count_error);
    }
  }
  replace_file(points_path(table_path_), points, false);
  if (text == saved_table_) return;
  std::error_code error;
  if (std::filesystem::exists(table_path_, error) && !std::filesystem::exists(table_path_ + ".original", error)) {
    const std::string old = read_file(table_path_, largest_file_bytes);
    if (old != saved_table_) replace_file(table_path_ + ".original", old, false);
  }
  replace_file(table_path_, text, !std::exchange(has_kept_previous_, true));
  saved_table_ = text;
}

}  // namespace powermeter
