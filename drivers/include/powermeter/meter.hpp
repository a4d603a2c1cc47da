#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include <powermeter/error.hpp>
#include <powermeter/samples.hpp>

namespace powermeter {

/// What to read, and how. Set members by name: later versions add more at the end.
struct Options {
  std::string device{};       ///< Such as "ardupower". A capture knows its own.
  std::string port{};         ///< A serial device, "tcp://host:port", a file, or "-" for standard input.
  std::string lines{};        ///< Such as "0-3,7,gpu". Default: the calibration table's rows, else all.
  std::string calibration{};  ///< Path of a calibration table.
  bool raw = false;           ///< Counts are enough: allow lines that the table lacks.
  std::optional<int> baud{};
  std::map<std::string, std::string> device_options{};  ///< Such as {"cycle", "0.5"}.
  std::optional<double> rate{};                         ///< Frames a second in a file of bare bytes.

  std::optional<std::chrono::microseconds> duration{};  ///< End this long after the first row.
  std::optional<std::uint64_t> count{};                 ///< End after this many frames.

  std::chrono::microseconds latency = std::chrono::milliseconds(100);  ///< Longest delay before a row is delivered.
  std::chrono::microseconds buffer = std::chrono::seconds(10);         ///< Data kept for a slow consumer.
  bool reconnect = true;                                               ///< Retry a broken link instead of failing.
  bool wait = false;                                                   ///< Wait for a port that is not there yet.
  std::string capture{};  ///< Record the wire bytes and their times to this path, replacing any file there.

  /// Called on the thread that reads the port, so it must not block.
  std::function<void(const Event&)> on_event{};

  /// Open only the USB adapter with this serial number, under whatever name it has. `port` may then be empty.
  std::string usb_serial{};

  std::string quantities{};  ///< Such as "W,V,A". Default: watts.

  /// No line can truly read more. A value beyond it, of either sign, becomes NaN and an event.
  std::optional<double> max_watts{};
};

/// A stream of rows from a meter or a recording of one. Destroying it stops the meter.
/// `stop`, `mark` and `totals` may be called from any thread; the rest from one thread at a time.
class Meter {
 public:
  /// Checks the options and reads the calibration, or throws `InputError`. It leaves the port alone, unless the meter
  /// must be asked which sensors it has. That takes some seconds, obeys `wait`, and may throw `Error`.
  explicit Meter(const Options& options);
  Meter(Meter&& other) noexcept;
  Meter& operator=(Meter&& other) noexcept;
  ~Meter();

  /// The columns of every batch, in rising line order, with each line's quantities side by side.
  [[nodiscard]] std::span<const Line> lines() const;

  /// Opens the port and starts the meter, unless that is done. Returns false if `stop` came first.
  bool start();

  /// Starts if need be, and waits for the next rows. Returns nothing at the end of the stream.
  /// A failure is thrown as `Error` after the last row that preceded it.
  std::optional<Batch> read();

  /// Ends the stream. `read` still returns the rows that had arrived.
  void stop();

  /// Has the meter mark a coming frame, which gives a marker event. Returns false if it cannot, or is not streaming.
  bool mark();

  [[nodiscard]] Totals totals() const;

 private:
  struct Stream;
  std::unique_ptr<Stream> stream_;
};

}  // namespace powermeter
