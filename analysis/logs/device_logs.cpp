#include "analysis/logs/device_logs.hpp"

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "analysis/logs/series_spool.hpp"
#include "analysis/logs/time_spec.hpp"
#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

constexpr std::chrono::milliseconds longest_round(100);

struct DeviceRows {
  std::vector<std::vector<SeriesSample>> waiting;  ///< For each line.
  Time last = Time::min();
  std::vector<double> last_values{};
  std::size_t count = 0;
  Time last_stored = Time::min();
};

Labels series_of(std::size_t device, std::size_t line) {
  return {{"device", std::to_string(device)}, {"line", std::to_string(line)}};
}

FetchedLog::Reader read_device(const std::shared_ptr<const SeriesSpool>& spool, std::size_t device, std::size_t lines) {
  std::vector<SeriesSpool::Cursor> cursors;
  while (cursors.size() < lines) cursors.emplace_back(*spool, spool->series().at(series_of(device, cursors.size())));
  return [spool, cursors](Rows& out) mutable {
    out.clear();
    for (Time time; out.size() < 256 && (time = cursors.front().next_time()) != Time::max();) {
      out.times.push_back(time);
      for (SeriesSpool::Cursor& cursor : cursors) out.values.push_back(cursor.take(time).value_or(std::nan("")));
    }
    return out.size() > 0;
  };
}

}  // namespace

std::vector<FetchedLog> split_by_device(LogReader& reader, const std::string& name,
                                        const std::function<void(Warning)>& warn) {
  const std::size_t lines = reader.line_names().size();
  const auto spool = std::make_shared<SeriesSpool>();
  std::vector<DeviceRows> devices;
  const auto store = [&](std::size_t device) {
    for (std::size_t line = 0; std::vector<SeriesSample> & samples : devices[device].waiting) {
      spool->add(series_of(device, line++), samples);
      samples.clear();
    }
  };
  Time round = Time::min();
  for (Rows rows; reader.read(rows);) {
    devices.resize(reader.devices().size(), {std::vector<std::vector<SeriesSample>>(lines)});
    const std::size_t most_waiting = std::clamp<std::size_t>(1'000'000 / devices.size() / lines, 64, 4096);
    for (const double* values = rows.values.data(); const Time time : rows.times) {
      const std::span<const double> watts(std::exchange(values, values + lines + 1), lines);
      const auto place = static_cast<std::size_t>(values[-1]);
      DeviceRows& device = devices[place];
      if (time == device.last && are_same_values(watts, device.last_values)) continue;
      if (time <= device.last) {
        throw InputError(
            fmt::format("{}: the time of {} {} at {}; sort the rows, or name all columns that tell "
                        "devices apart with --device-column",
                        name, printable(reader.devices()[place]), time == device.last ? "repeats" : "runs backwards",
                        format_time(time)));
      }
      // A tool asks its devices one after another, and stamps each. They get one time, so that they cover the same.
      if (round <= device.last_stored || time < round || time > round + longest_round) round = time;
      device.last = time;
      device.last_stored = round;
      device.last_values.assign(watts.begin(), watts.end());
      for (std::size_t line = 0; line < lines; ++line) {
        device.waiting[line].push_back({round, watts[line]});
      }
      if (++device.count % most_waiting == 0) store(place);
    }
  }

  std::vector<FetchedLog> logs;
  for (std::size_t place = 0; place < devices.size(); ++place) {
    store(place);
    if (devices[place].count < 2) {
      warn({"rows_missing",
            fmt::format("{}: {} is left out, since one row tells no energy", name, printable(reader.devices()[place])),
            true});
      continue;
    }
    logs.push_back({reader.devices()[place], number_lines(reader.line_names()), {}, [=] {
                      return read_device(spool, place, lines);
                    }});
  }
  if (logs.empty()) throw InputError(name + " has no device with two rows, and it takes two to tell a period");
  return logs;
}

}  // namespace powermeter
