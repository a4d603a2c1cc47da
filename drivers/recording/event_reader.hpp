#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "drivers/base/time_span.hpp"
#include "drivers/recording/input_stream.hpp"
#include "drivers/stream/rows.hpp"

namespace powermeter {

inline constexpr std::size_t most_markers = 500000;

/// Rows are missing between these times.
struct Loss {
  Time from;
  Time to;
  std::uint64_t frames = 0;

  /// For a gap or a reconnection.
  static Loss of(const Event& event);

  [[nodiscard]] bool touches(Time begin, Time end) const { return from <= end && (to > begin || from >= begin); }
  /// In proportion, but at least one.
  [[nodiscard]] std::uint64_t frames_within(Time begin, Time end) const;
};

/// One line of an events file.
struct LoggedEvent {
  std::string type;
  Event event;  ///< A notice, with only its times and message, for a type that `Event` lacks.
  std::uint64_t clipped = 0;
  std::optional<Time> follows{};  ///< Of a `start` in the store: the row before.
};

/// Throws `InputError`.
LoggedEvent parse_event(std::string_view line);

/// The rows keep to the clock on which their logger started, also after the wall clock has been stepped.
struct ClockSteps {
  std::vector<std::pair<Time, Micros>> leads;  ///< From which row on the wall clock is how far ahead.

  /// A time of the wall clock, on that of the rows.
  [[nodiscard]] Time on_rows(Time wall) const;
};

/// What an events file tells about the rows of its log.
struct LoggedEvents {
  std::vector<Event> markers;
  std::vector<Loss> losses;
  std::vector<Event> faults;
  ClockSteps clock;
  std::uint64_t rows = 0;  ///< At least this many were written.
  std::uint64_t clipped = 0;
  std::map<std::string, int> number_of_line;
  std::string start;               ///< The first, as it stands.
  std::string device;              ///< The kind of meter that it names.
  std::set<std::string> warnings;  ///< About the sensors.
};

/// Adds to `events`. Notes for the user go to `sink`. Throws `InputError`, naming the line.
/// Returns false if a `start` lacks its `summary`.
bool read_events(std::unique_ptr<InputStream> stream, LoggedEvents& events, const EventSink& sink);

}  // namespace powermeter
