#include "analysis/calibrate/steady_reading.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <powermeter/codec/overrange.hpp>

namespace powermeter {
namespace {

struct Sums {
  double count = 0;
  double sum = 0;
  double squares = 0;

  void add(double value) {
    count += 1;
    sum += value;
    squares += value * value;
  }
  [[nodiscard]] double mean() const { return sum / count; }
  [[nodiscard]] double variance() const { return count > 1 ? std::max(squares - sum * mean(), 0.0) / (count - 1) : 0; }
};

constexpr std::size_t stretches = 10;

struct LineSums {
  Sums all;
  std::array<Sums, stretches> by_stretch;
};

void summarise(const LineSums& sums, bool is_counts, SteadyLine& line) {
  // Neighbouring samples share their hum and drift, so the error comes from the means of whole stretches.
  Sums means;
  std::vector<double> levels;
  for (const Sums& stretch : sums.by_stretch) {
    if (stretch.count > 0) means.add(levels.emplace_back(stretch.mean()));
  }
  line.mean = sums.all.mean();
  if (levels.empty()) return;
  line.error = std::sqrt(means.variance() / means.count);
  line.swing = *std::max_element(levels.begin(), levels.end()) - *std::min_element(levels.begin(), levels.end());
  // With too little noise to dither the converter, averaging does not get below its step.
  if (is_counts && sums.all.variance() < 0.16) line.error = std::max(line.error, 1 / std::sqrt(12.0));
}

}  // namespace

SteadyReading read_steady(OpenStream& stream, const std::stop_token& stop) {
  const std::stop_callback stopper(stop, [&] { stream.source->stop(); });
  const std::size_t columns = stream.schema.width();
  const int max_count = stream.setup.device->max_count;
  const bool is_counts = stream.setup.device->sends_counts();
  const std::chrono::microseconds duration = stream.setup.limits.duration.value();
  SteadyReading reading;
  for (const Line& line : stream.schema.columns) reading.lines.push_back({line});
  std::vector<LineSums> sums(columns);

  std::optional<Time> first;
  Time last{};
  for (Rows rows; stream.source->read(rows); last = rows.times.back()) {
    if (!first) first = rows.times.front();
    for (std::size_t cell = 0; cell < rows.size() * columns; ++cell) {
      const double value = is_counts ? rows.counts[cell] : rows.values[cell];
      if (is_overrange(value)) ++reading.lines[cell % columns].clipped;
      if (std::isnan(value)) continue;
      const auto stretch = static_cast<std::size_t>((rows.times[cell / columns] - *first) * stretches / duration);
      sums[cell % columns].all.add(value);
      sums[cell % columns].by_stretch.at(stretch).add(value);
      if (!rows.counts.empty() && (rows.counts[cell] == 0 || rows.counts[cell] == max_count))
        ++reading.lines[cell % columns].clipped;
    }
  }
  if (stop.stop_requested()) throw Error("interrupted", "interrupted");
  if (!first) throw Error("no frame came in that time; raise --duration");

  for (std::size_t column = 0; column < columns; ++column) summarise(sums[column], is_counts, reading.lines[column]);
  reading.totals = stream.source->totals();
  if (last > *first)
    reading.frames_per_second =
        static_cast<double>(reading.totals.frames + reading.totals.frames_lost - 1) / to_seconds(last - *first);
  return reading;
}

}  // namespace powermeter
