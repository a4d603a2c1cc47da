#pragma once

#include <list>
#include <memory>

#include "analysis/energy/sections.hpp"
#include "analysis/experiment/meter_feed.hpp"
#include "analysis/logs/overlap.hpp"
#include "analysis/results/results.hpp"
#include "drivers/recording/event_reader.hpp"
#include "drivers/recording/marker_channel.hpp"
#include "drivers/stream/event_mailbox.hpp"

namespace powermeter {

struct LiveMeterRequest {
  std::string name;
  std::string port;  ///< As the user gave it.
  Options options;
  StreamExtras extras;
  std::optional<LogOptions> log;
};

/// Meters that stay open while one stretch of time after another is measured. For one thread, which it never blocks:
/// that thread waits on `mail_fds`, and asks again.
class LiveMeters {
 public:
  /// Checks everything, and touches nothing yet. `lines` is a list for `choose_lines`. Throws `InputError`.
  LiveMeters(const std::vector<LiveMeterRequest>& requests, std::string_view lines, const DeclaredOverlap& declared);

  /// Opens the meters, and listens for markers on `channel`.
  void start(const std::string& channel);

  /// For the command's environment. Empty if there is none.
  [[nodiscard]] const std::string& folder() const { return link_.path(); }
  [[nodiscard]] std::vector<MeterNames> names() const;
  [[nodiscard]] std::vector<DaemonClock> daemon_clocks() const;
  /// As a method has them.
  [[nodiscard]] Json describe() const;
  /// A marker for the log.
  void note(const std::string& text) { log({.type = Event::Type::marker, .time = now(), .message = text}); }
  [[nodiscard]] Time now() const { return meters_.front().feed->stream().source->now(); }

  /// When one is readable, call `handle_mail`.
  [[nodiscard]] std::vector<int> mail_fds() const;
  /// Logs the events and follows the markers. Returns the events that are news for the user.
  std::vector<Event> handle_mail();

  /// Whether every meter is sending, and has begun a value since `since`. Throws `Error` if one has failed, or has been
  /// silent for too long.
  bool is_ready(Time since);

  /// Begins a measurement now, logged as a section called `label`. In the log, `prefix` sets its markers apart.
  void begin(const std::string& label, const std::string& prefix);
  void begin_baseline(std::chrono::microseconds duration);
  void end();
  /// Whether the data has passed the end, or is no longer expected.
  bool is_complete();
  Measurement take();
  Baseline take_baseline();

  /// Stops the meters and finishes the logs. Returns what failed, if anything.
  std::string finish();

  /// An outage may be told of long after it began, so ask after `finish`.
  [[nodiscard]] std::uint64_t frames_lost(const Span& span) const;
  [[nodiscard]] const std::vector<Event>& faults() const { return faults_; }

  /// About sensors and markers, over all measurements.
  [[nodiscard]] const std::vector<Warning>& warnings() const { return warnings_; }

 private:
  struct LiveMeter {
    LiveMeterRequest request;
    MeterNames names{};
    EventMailbox mailbox{};
    std::unique_ptr<MeterFeed> feed{};

    [[nodiscard]] std::chrono::microseconds usual_delay() const;
  };

  /// The measurement in progress. Window 0 is the whole, and the sections or the baseline's blocks follow.
  struct Open {
    std::string label;
    std::string prefix;
    Span span;
    std::vector<Span> blocks{};
    Sections sections{};
    std::vector<Event> markers{};
    bool has_ended = false;
  };

  void follow(Event marker);
  void add_program_sections(const Open& open, Measurement& run);
  void log(const Event& marker);

  void end_rows();
  void begin_span(std::size_t window, Time from);
  void end_span(std::size_t window, Time to);
  Figures take_window(std::size_t window, double seconds);

  std::unique_ptr<DiskSync> sync_;
  ProgramLink link_;
  HostClock clock_;
  std::size_t logged_markers_ = 0;
  std::list<LiveMeter> meters_;
  EventMailbox marker_mail_;
  std::optional<MarkerListener> listener_;
  std::optional<Open> open_;
  std::vector<Loss> losses_;
  std::vector<Event> faults_;
  std::optional<Time> silent_since_;
  std::vector<Event> unlogged_;
  std::vector<Warning> warnings_;
};

}  // namespace powermeter
