#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include <powermeter/error.hpp>
#include <powermeter/samples.hpp>

namespace powermeter {

/// What to read, and how. Set members by name: later versions add more at the end.
struct Options {
  std::string device{};       ///< Such as "ardupower". A capture knows its own.
  std::string port{};         ///< A serial device, "tcp://host:port", "http://host:port/NAME", "sim", a file, or "-".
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

  std::string meter{};   ///< A meter of the configuration. The other members override its settings.
  std::string config{};  ///< That file, if it is not the usual one. With neither, none is read.
  std::optional<std::chrono::microseconds> cycle{};  ///< As --cycle.

  std::optional<std::chrono::microseconds> every{};  ///< Rows are means over this, and `count` counts those.
  bool sum = false;                                  ///< Adds a last line, "sum", with the sum of the watts.
  bool apart = false;    ///< A line such as "wall" does not hold the others, so a window's total is the sum.
  std::string inside{};  ///< The line that holds all the others, and is a window's total.

  std::string output{};  ///< Also log the rows here as they are read, as `stream -o` does.
  std::string events{};  ///< Default: beside the output.
  bool force = false;
  bool append = false;
  std::optional<std::chrono::microseconds> rotate_after{};
  std::optional<std::uint64_t> rotate_bytes{};

  std::stop_token stop{};  ///< Cuts a wait of the constructor short, which then throws `Error`.
};

/// Of a line, or of their total. A figure that is not known is NaN.
struct LineEnergy {
  std::string name;
  double joules = 0;
  double mean_watts = 0;
  double peak_watts = 0;
  double coverage = 0;   ///< The share of the time that was measured,
  double estimated = 0;  ///< and the share in which a later value stood in. The rest has no energy.
};

/// What `powermeter report` gives for the same window. Its own figures are those of the total.
struct Energy : LineEnergy {
  Time from;
  Time to;
  double seconds = 0;
  std::uint64_t frames_lost = 0;
  std::vector<LineEnergy> lines{};
  std::vector<std::string> warnings{};  ///< Reasons to doubt it.
  std::string json{};                   ///< All this, with percentiles and the warnings' codes.
};

class Window;

/// A stream of rows from a meter or a recording of one. Destroying it stops the meter.
/// `start` and `read` are for one thread at a time, and the rest for any.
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

  /// On the clock of a live meter's rows.
  [[nodiscard]] Time now() const;

  /// Begins a window: now, or for a recording at its start, unless a time is given whose rows are still to come. Any
  /// number may be open. The first starts the meter, and waits for its rows. Throws `InputError` or `Error`.
  [[nodiscard]] Window measure(std::optional<Time> from = {});

  /// As `measure()`. A live meter's `output` also gets the window, as a section of this name if it has one.
  [[nodiscard]] Window section(const std::string& name);

 private:
  friend class Window;
  struct Stream;
  std::shared_ptr<Stream> stream_;
};

/// A stretch of time whose energy is wanted. It may outlive its meter. Each is for one thread at a time.
class Window {
 public:
  Window(Window&& other) noexcept;
  ~Window();

  /// Now, or for a recording at its end, unless a time is given whose rows are still to come. Only the first call
  /// counts.
  void end(std::optional<Time> to = {});

  /// Ends it, and waits for the rows that cover it. If the meter is gone, that takes some seconds, and shows in the
  /// coverage.
  const Energy& energy();

  /// The same for at most this long. Returns whether `energy` is ready.
  bool wait(std::chrono::microseconds patience);

 private:
  friend class Meter;
  Window(std::shared_ptr<Meter::Stream> stream, std::size_t id);

  std::shared_ptr<Meter::Stream> stream_;
  std::size_t id_;
  std::string section_;
  std::optional<Time> end_;
  std::optional<Energy> energy_;
};

}  // namespace powermeter
