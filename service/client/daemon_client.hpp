#pragma once

#include "analysis/energy/warning.hpp"
#include "analysis/logs/text_slices.hpp"
#include "drivers/stream/absences.hpp"
#include "drivers/stream/source.hpp"
#include "service/protocols/http/client.hpp"

namespace powermeter::service {

inline constexpr const char* token_variable = "POWERMETER_TOKEN";

/// One meter of a daemon.
struct MeterAddress {
  TcpAddress daemon;
  std::string meter;

  /// From "http://host:port/NAME". Throws `InputError`.
  static MeterAddress parse(std::string_view text);
  [[nodiscard]] std::string url() const;
};

struct MeterInfo {
  std::string setup;  ///< As in a `start` event. Empty if the daemon has not been able to open it.
  std::string error;  ///< Why it is down, if it is.
  std::optional<Span> rows;
  std::chrono::microseconds delay{};
  bool has_store = false;
};

/// What a daemon says of a window, but for its joules.
struct WindowFacts {
  std::vector<Line> lines;  ///< The columns of `samples` for the context.
  Micros period{};
  Span context{};                     ///< The rows that decide the window's energy.
  std::optional<Time> means_until{};  ///< If the context begins before then, where the store has only means.
  std::vector<std::size_t> summed{};  ///< Of `lines`, those that lie inside no other.
  Absences absences{};
  std::vector<Warning> warnings{};
};

/// The client's side of docs/http.md, for one thread. Everything throws `PortAbsent` if the daemon cannot be reached
/// or is not ready, another `Error` if it refuses, and `Interrupted` after `stop`.
class DaemonClient {
 public:
  /// Just over the daemon's own longest wait, which is for a meter that is starting.
  static constexpr Nanos usual_timeout = std::chrono::seconds(15);
  /// For code in a user's job, which a dead daemon must not hold up.
  static constexpr Nanos timeout_in_a_job = std::chrono::seconds(5);

  DaemonClient(MeterAddress address, const Flag& stop, Nanos timeout = usual_timeout);

  [[nodiscard]] const std::string& url() const { return url_; }

  MeterInfo info();

  /// The JSON of all the daemon's meters and sinks.
  std::string health();

  /// Waits for the window's rows. `lines` is a list, or empty for all.
  WindowFacts facts(const Span& window, std::string_view lines);
  /// The slices of the window of these facts, and some around it. They need this client until they end.
  TextSlices slices(const WindowFacts& facts, std::string_view lines);

  /// Those of a list, as the last row has them.
  std::vector<Line> current_lines(const MeterInfo& info, std::string_view lines);
  /// From the quickest of some round trips.
  ClockLink measure_clock(const HostClock& clock, int round_trips);

  /// Asks for a route of the meter, such as "energy?from=-10s". `read` then gives the answer.
  void open(const std::string& route);
  /// The next piece. Empty at the end.
  std::string read(Nanos timeout);

  /// Those that are `is_hardware` ask the meter to mark a frame. Returns whether it did.
  bool post_markers(std::span<const Event> markers);

 private:
  void ask(std::string_view method, const std::string& target, std::string_view body = {});
  std::string read_all();
  [[noreturn]] void fail(const Error& error) const;

  std::string url_;
  std::string meter_path_;
  Nanos timeout_;
  HttpClient http_;
};

/// "from=...&to=...".
std::string window_query(const Span& window);
/// For the rows of these facts, which are of these `lines`.
std::string samples_route(const WindowFacts& facts, std::string_view lines);

/// "&lines=...", unless the list is empty.
std::string lines_query(std::string_view lines);

}  // namespace powermeter::service
