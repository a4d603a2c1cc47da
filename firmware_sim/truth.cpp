#include "firmware_sim/truth.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include <fmt/format.h>

namespace powermeter::sim {

std::string calibration_csv(const Model& model, std::size_t lines) {
  const std::vector<Sensor> sensors = model.sensors();
  const std::vector<int> fitted = model.fitted_lines();
  std::string text = sensors.empty() ? "line,name\n" : "line,name,voltage,slope,offset\n";
  for (std::size_t line = 0; line < (fitted.empty() ? lines : fitted.size()); ++line) {
    text += fmt::format("{0},line{0}", fitted.empty() ? static_cast<int>(line) : fitted[line]);
    if (!sensors.empty()) {
      const Sensor& sensor = sensors[line];
      text += fmt::format(",{},{},{}", sensor.volts, sensor.counts_per_ampere,
                          sensor.zero_count / sensor.counts_per_ampere);
    }
    text += '\n';
  }
  return text;
}

TruthFile::TruthFile(std::string path, std::size_t lines)
    : path_(std::move(path)), file_(open_output(path_, O_TRUNC)), lines_(lines), unwritten_("time") {
  for (std::size_t line = 0; line < lines; ++line) unwritten_ += fmt::format(",line{}_W", line);
  unwritten_ += '\n';
  flush();
}

void TruthFile::add(Nanos unix_time, const Frame& frame) {
  const auto out = std::back_inserter(unwritten_);
  const auto micros = std::chrono::round<std::chrono::microseconds>(unix_time).count();
  fmt::format_to(out, "{}.{:06}", micros / 1000000, micros % 1000000);
  for (std::size_t line = 0; line < lines_; ++line) {
    unwritten_ += ',';
    const auto index = static_cast<std::size_t>(
        std::find(frame.lines.begin(), frame.lines.end(), static_cast<int>(line)) - frame.lines.begin());
    if (index < frame.lines.size() && !std::isnan(frame.watts[index]))
      fmt::format_to(out, "{:.9g}", frame.watts[index]);
  }
  unwritten_ += '\n';
  if (unwritten_.size() >= 4096) flush();
}

void TruthFile::flush() {
  if (!write_all(file_.get(), std::exchange(unwritten_, {}))) throw_errno("cannot write " + path_);
}

}  // namespace powermeter::sim
