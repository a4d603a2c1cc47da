#pragma once

#include <algorithm>
#include <limits>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <powermeter/codec/decoder.hpp>
#include <powermeter/samples.hpp>

#include "drivers/stream/link.hpp"
#include "drivers/transport/port.hpp"

namespace powermeter {

/// What sets the pace of a meter's frames.
enum class Pacing {
  by_bytes,    ///< The line is as good as full, so every byte marks time.
  by_frames,   ///< A frame each cycle, and silence in between.
  by_stamps,   ///< Frames follow closely, and each bears the meter's own time.
  by_arrival,  ///< Their pace is not known to be steady.
  by_asking,   ///< The driver is a `PolledDriver`, which times its readings itself.
};

/// What the user asked a meter for.
struct Request {
  std::vector<int> lines;  ///< Rising.
  PortSettings port;
  std::map<std::string, std::string> options;         ///< Has every option that the device declares.
  std::vector<Quantity> quantities{Quantity::watts};  ///< Rising.
  std::string report{};  ///< What the meter said of its sensors, if it does and has been asked.
};

/// The sensors in a meter's report.
struct Inventory {
  std::vector<Line> lines;                ///< Rising, with the names and calibrations that the meter knows.
  std::string summary{};                  ///< For the user.
  std::map<int, std::string> warnings{};  ///< By line, or below 0 for all. One that is left out of `lines` says why.
  std::vector<int> extras{};              ///< Those of the lines that are read only on request.
};

/// What a meter sends in answer to a request.
struct WireFormat {
  std::vector<int> lines;  ///< Rising; may be more than were asked for.
  std::size_t frame_bytes = 0;
  double nominal_period_seconds = 0;
  std::vector<Quantity> quantities{};  ///< A cell for each, line after line. Empty for one count a line.
  int stamp_wrap = 0;                  ///< In ticks of the meter's clock, if its frames bear stamps.
  double tick_seconds = 0;
  /// How long a frame waits in the meter's transmit buffer, and by how much that grows with each of the first ones.
  double queued_seconds = 0;
  double queue_growth_seconds = 0;
  bool has_pauses = false;      ///< The line may be silent between frames that bear stamps.
  bool counts_misfits = false;  ///< Frames have no fixed size, so the decoder says how many it has discarded.

  [[nodiscard]] std::size_t cells() const { return lines.size() * std::max<std::size_t>(quantities.size(), 1); }
};

/// One meter's protocol, for one request.
class Driver {
 public:
  virtual ~Driver() = default;

  [[nodiscard]] virtual WireFormat format() const = 0;
  virtual Decoder& decoder() = 0;

  /// What the meter calls itself, if it can say. This changes none of its settings. Throws `Error`.
  virtual std::string identify(Link& /*link*/) { return {}; }

  /// The report of a meter that describes itself. Throws `Error`.
  virtual std::string inquire(Link& /*link*/) { return {}; }
  /// What the request's report says.
  [[nodiscard]] virtual Inventory inventory() const { return {}; }

  /// Takes an identified meter to streaming, or throws `Error`. Frames that it had to look at stay in the link.
  virtual void start(Link& link) = 0;

  /// Leaves the meter fit for its next user. Also called after a `start` that failed.
  virtual void stop(Link& link) = 0;

  /// For frames of no fixed size: throws `InputError` unless a file that begins so can be read.
  virtual void check_sample(Bytes /*start*/, const std::string& /*name*/) const {}

  /// Advice for bytes in which the decoder finds few frames or none.
  [[nodiscard]] virtual std::string explain_mismatch(Bytes sample) const = 0;
  /// Advice for a meter that started, and then sent no frame.
  [[nodiscard]] virtual std::string explain_silence() const { return "check --baud and the cable, and try again"; }
};

struct DeviceOption {
  std::string_view name;
  std::string_view default_value;
  std::string_view help;
};

/// What a decoder gives.
enum class Readings {
  counts,  ///< They need a calibration.
  values,
  both,  ///< Values, and the counts behind them, which show clipping.
};

/// What a meter of some kind is known to measure.
enum class Reach {
  unknown,
  mains,
  processors,
  graphics,
  some_parts,
};

/// Whether its figures are the machine's own, and no meter's.
constexpr bool is_own_estimate(Reach reach) {
  return reach == Reach::processors || reach == Reach::graphics || reach == Reach::some_parts;
}

/// A row of the table of meters.
struct Device {
  std::string_view name;
  std::string_view title;
  PortSettings port;
  int line_count = 0;
  std::span<const Quantity> quantities;
  Readings readings = Readings::values;
  int max_count = 0;  ///< The converter's full scale, where there are counts.
  /// The most that a line can measure. A converter's range limits its counts by itself.
  double max_watts = std::numeric_limits<double>::max();
  Reach reach = Reach::unknown;
  Pacing pacing = Pacing::by_bytes;
  std::string_view rate;      ///< For people.
  bool is_rate_known = true;  ///< If not, a meter that is well below the nominal rate may be sound.
  std::span<const DeviceOption> options{};
  std::string_view marker_command{};  ///< Marks a coming frame.
  std::string_view usb_ids{};         ///< Those that suggest this meter, separated by spaces.
  std::string_view pmlib_type{};      ///< What pmlib's settings call it.
  double usual_slope = 0;             ///< Of its sensors, in counts per ampere, and
  double usual_zero_count = 0;        ///< their count at no load: to catch slips, never to guess watts.
  /// For a meter that describes itself: the size of the sound report that these bytes begin with, or 0.
  std::size_t (*report_size)(Bytes) = nullptr;
  bool lists_lines_unasked = false;  ///< Its inventory follows from the options, and needs no report.
  bool only_talks = false;  ///< It is never sent a byte, so what `inquire` has heard is the start of its stream.
  std::unique_ptr<Driver> (*make_driver)(const Request&) = nullptr;  ///< Throws `InputError`.

  [[nodiscard]] bool sends_counts() const { return readings == Readings::counts; }
  [[nodiscard]] bool describes_itself() const { return report_size != nullptr; }
};

}  // namespace powermeter
