#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "drivers/core/decoder.hpp"
#include "drivers/core/link.hpp"
#include "drivers/transport/port.hpp"

namespace powermeter {

/// What sets the pace of a meter's frames.
enum class Pacing {
  by_bytes,   ///< The line is always full, so every byte marks time.
  by_frames,  ///< A frame each cycle, and silence in between.
};

/// What the user asked a meter for.
struct Request {
  std::vector<int> lines;  ///< Rising.
  PortSettings port;
  std::map<std::string, std::string> options;  ///< Has every option that the device declares.
};

/// What a meter sends in answer to a request.
struct WireFormat {
  std::vector<int> lines;  ///< Rising; may be more than were asked for.
  std::size_t frame_bytes = 0;
  double nominal_period_seconds = 0;
};

/// One meter's protocol, for one request.
class Driver {
 public:
  virtual ~Driver() = default;

  [[nodiscard]] virtual WireFormat format() const = 0;
  virtual Decoder& decoder() = 0;

  /// What the meter calls itself, if it can say. This changes none of its settings. Throws `Error`.
  virtual std::string identify(Link& /*link*/) { return {}; }

  /// Takes an identified meter to streaming, or throws `Error`. Frames that it had to look at stay in the link.
  virtual void start(Link& link) = 0;

  /// Leaves the meter fit for its next user. Also called after a `start` that failed.
  virtual void stop(Link& link) = 0;

  /// Advice for bytes in which the decoder finds few frames or none.
  [[nodiscard]] virtual std::string explain_mismatch(Bytes sample) const = 0;
};

struct DeviceOption {
  std::string_view name;
  std::string_view default_value;
  std::string_view help;
};

/// A row of the table of meters.
struct Device {
  std::string_view name;
  std::string_view title;
  PortSettings port;
  int line_count = 0;
  int max_count = 0;  ///< The converter's full scale; 0 for a meter that sends watts.
  Pacing pacing = Pacing::by_bytes;
  std::span<const DeviceOption> options;
  std::string_view usb_ids{};     ///< Those that suggest this meter, separated by spaces.
  std::string_view pmlib_type{};  ///< What pmlib's settings call it.
  double usual_slope = 0;         ///< Of its sensors, in counts per ampere, and
  double usual_zero_count = 0;    ///< their count at no load: to catch slips, never to guess watts.
  std::unique_ptr<Driver> (*make_driver)(const Request&) = nullptr;  ///< Throws `InputError`.

  [[nodiscard]] bool sends_counts() const { return max_count > 0; }
};

}  // namespace powermeter
