#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/energy/sections.hpp"
#include "analysis/energy/warning.hpp"
#include "analysis/logs/log_source.hpp"
#include "analysis/logs/overlap.hpp"
#include "analysis/logs/time_spec.hpp"
#include "drivers/recording/event_reader.hpp"

namespace powermeter {

struct ReportRequest {
  std::vector<std::string> logs;
  std::string events{};  ///< In place of the file beside the log.
  ReadOptions reading{};
  DeclaredOverlap overlap{};
  std::string configuration{};  ///< Its path, if it is not the usual one.
  std::string lines{};
  std::optional<TimeSpec> from{};
  std::optional<TimeSpec> to{};
  std::optional<std::chrono::microseconds> idle{};  ///< This much of the start is the baseline.
  bool wants_traces = false;
  std::function<void(double)> on_progress{};  ///< With the share that has been read.
  std::map<std::string, RemoteLog> remote{};  ///< For those of the `logs` that are addresses.
  std::vector<FetchedLog> fetched{};          ///< In place of `logs`, which then has only what to call them.
  std::vector<Warning> warnings{};            ///< From fetching them.
};

/// The logs of a request as meters, opened and ready for one pass. Everything throws `InputError`.
class LogSet {
 public:
  struct Meter {
    std::unique_ptr<LogSource> source;
    OfferedLines chosen;
    MeterNames names;
    std::uint64_t rows_written = 0;  ///< By its events.
    ClockSteps clock{};
    std::string start_event{};
    std::size_t log = 0;  ///< Among those that were given.
  };

  /// `request` must outlive it.
  explicit LogSet(const ReportRequest& request);
  LogSet(const LogSet&) = delete;
  LogSet& operator=(const LogSet&) = delete;

  [[nodiscard]] std::string title() const;

  /// The meter's next slices, or null at the end. They last until the next call for it.
  const Slices* read(Meter& meter);

  /// Where the earliest meter's first slice begins.
  [[nodiscard]] Time begin() const { return begin_; }

  /// Pairs the markers, and warns of those that are left over.
  std::vector<Sections::Section> sections();

  void warn(Warning warning) { add_if_new(warnings, std::move(warning)); }

  /// A date or a job's time, on the clock of this meter's rows. It warns if that moves it.
  Time on_rows(Time outside, const Meter& meter);

  /// Up to when only means of a store have been read so far.
  [[nodiscard]] Time means_until() const;

  /// Throws unless the limits have something of `data`.
  void check_limits(const Span& data) const;

  std::vector<Meter> meters;
  Span limits{Time::min(), Time::max()};
  std::vector<Event> markers;  ///< In order.
  std::vector<Loss> losses;
  std::vector<Event> faults;
  std::map<std::size_t, std::vector<Loss>> losses_by_log;
  std::map<std::size_t, std::vector<Event>> faults_by_log;
  std::uint64_t clipped = 0;
  std::vector<Warning> warnings;

 private:
  void show_progress(std::uint64_t bytes) const;
  [[nodiscard]] Time find_end(const LogFiles& log, Time enough = Time::max()) const;
  void find_logs();
  void split_tables();
  void join_consecutive_logs();
  void open_meters();
  std::vector<std::size_t> find_sums(std::size_t log, LogSource& source, const std::vector<std::size_t>& columns,
                                     const LoggedEvents& events);
  void add_events(const LogFiles& files, const LoggedEvents& events);
  void add_loss(const Loss& loss);
  void add_fault(const Event& fault);
  void choose_limits();

  const ReportRequest& request_;
  LogSource::Listener listener_;
  std::map<std::string, std::unique_ptr<LogSource>> pipes_;  // They can be opened only once.
  std::vector<LogFiles> logs_;
  std::uint64_t total_bytes_ = 0;
  std::uint64_t read_bytes_ = 0;
  Time begin_ = Time::max();
  bool has_told_of_step_ = false;
  std::size_t log_in_hand_ = 0;
};

}  // namespace powermeter
