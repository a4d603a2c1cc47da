#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include <powermeter/codec/calibration.hpp>

namespace powermeter {

/// Unix time. It follows a steady clock, so it keeps rising if the wall clock is stepped.
using Time = std::chrono::sys_time<std::chrono::microseconds>;

/// What a column holds. Volts and amperes of alternating current are RMS.
enum class Quantity { watts, volts, amperes, volt_amperes, reactive_volt_amperes, power_factor, hertz };

/// One input of a meter. As a column of a batch, it is one quantity of that input.
struct Line {
  int number = 0;    ///< Counts from 0.
  std::string name;  ///< Unique within its meter.
  std::optional<Calibration> calibration;
  Quantity quantity = Quantity::watts;
};

/// Consecutive rows, as views that last until the next `Meter::read`.
/// `counts` and `values` hold row after row, with a cell for each of `Meter::lines`.
struct Batch {
  std::size_t columns = 0;
  std::span<const Time> times;  ///< When each frame's last byte left the meter; strictly rising.
  std::span<const std::uint16_t>
      counts;                      ///< The converter's reading behind each value. Empty for a meter that has none.
  std::span<const double> values;  ///< In each column's unit, NaN where missing. Empty if there is no calibration.

  [[nodiscard]] std::size_t rows() const { return times.size(); }
  [[nodiscard]] double value(std::size_t row, std::size_t column) const { return values[row * columns + column]; }
};

/// Something that happened to a stream, other than a row.
struct Event {
  enum class Type {
    gap,               ///< Rows are missing after `time`.
    reconnect,         ///< Rows resume at `time`, after an outage of `duration`.
    clock_step,        ///< The wall clock jumped by `duration`. Row times did not.
    notice,            ///< Only a `message` for the user.
    marker,            ///< A moment that `message` labels.
    impossible_value,  ///< `count` cells within `duration` of `time` were emptied. `message` tells of the first.
    line_errors,       ///< The kernel saw `count` framing errors and overruns within `duration` of `time`.
  };
  enum class Cause {
    none,
    damage,         ///< Bytes that made no valid frame.
    missing_bytes,  ///< Fewer bytes arrived than the meter's pace implies.
    slow_consumer,  ///< The queue was full, or the output took no more.
    disconnected,   ///< The link broke. The `reconnect` event that follows gives the length.
    log_removed,    ///< A file was removed, replaced or truncated while it was being written.
  };
  /// Which end of a section a marker is.
  enum class Edge { none, begin, end };

  Type type = Type::notice;
  Time time{};
  Cause cause = Cause::none;
  std::chrono::microseconds duration{};
  std::uint64_t frames_lost = 0;
  std::uint64_t bytes_discarded = 0;
  std::uint64_t rows_dropped = 0;
  /// Set if the gap could not be located: rows this close to it may belong on its other side.
  std::chrono::microseconds uncertainty{};
  std::string message{};
  Edge edge = Edge::none;
  bool is_hardware = false;  ///< The meter itself marked the row at `time`.
  std::uint64_t count = 0;
};

/// Counters since the start of a stream.
struct Totals {
  std::uint64_t frames = 0;       ///< Valid frames, including `rows_dropped`.
  std::uint64_t frames_lost = 0;  ///< An estimate, from discarded bytes and from the clock.
  std::uint64_t bytes_discarded = 0;
  std::uint64_t resyncs = 0;
  std::uint64_t rows_dropped = 0;  ///< Valid frames that the consumer was too slow for.
  std::uint64_t clipped = 0;       ///< Counts at either end of the converter's range, and readings marked as overrange.
  std::uint64_t gaps = 0;
  std::uint64_t reconnects = 0;
  std::uint64_t impossible_values = 0;  ///< They are empty cells.
  std::uint64_t line_errors = 0;        ///< Framing errors and overruns, where the port's driver counts them.
};

}  // namespace powermeter
