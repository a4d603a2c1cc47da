#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/energy/line_choice.hpp"
#include "analysis/logs/log_source.hpp"
#include "analysis/logs/time_spec.hpp"
#include "analysis/results/results.hpp"
#include "drivers/recording/event_reader.hpp"

namespace powermeter {

struct ReportRequest {
  std::vector<std::string> logs;
  std::string events{};  ///< In place of the file beside the log.
  std::string calibration{};
  std::string lines{};
  std::optional<TimeSpec> from{};
  std::optional<TimeSpec> to{};
  std::optional<std::chrono::microseconds> idle{};  ///< This much of the start is the baseline.
  bool wants_traces = false;
  /// If set, logs are joined among those for which it gives the same, in place of all or none.
  std::function<std::string(const std::string&)> kin_of{};
  std::function<void(double)> on_progress{};  ///< With the share that has been read.
  std::map<std::string, RemoteLog> remote{};  ///< For those of the `logs` that are addresses.
};

/// The logs of a request as meters, opened and ready for one pass. Everything throws `InputError`.
class LogSet {
 public:
  struct Meter {
    std::unique_ptr<LogSource> source;
    std::vector<std::size_t> columns;  ///< Those of its batches that were chosen,
    OfferedLines chosen;               ///< and their lines.
    std::uint64_t rows_written = 0;    ///< By its events.
    std::optional<std::chrono::microseconds>
        period{};  ///< The median interval, where a pass has found the first rows to mislead.

    [[noreturn]] void refuse_single_row() const;
  };

  /// `request` must outlive it.
  explicit LogSet(const ReportRequest& request);
  LogSet(const LogSet&) = delete;
  LogSet& operator=(const LogSet&) = delete;

  [[nodiscard]] std::string title() const;
  [[nodiscard]] bool can_be_read_twice() const;
  void show_progress() const;
  void warn(std::string text, bool fails_strict = false) { warnings.push_back({std::move(text), fails_strict}); }
  void warn_of_misjudged_holes();

  /// After a pass in which slices were misjudged, as a set for another. Nothing if none were, or if it is a pipe.
  std::unique_ptr<LogSet> reopen_if_misjudged();
  /// Once a meter has been read to its end.
  void check_row_count(const Meter& meter, std::uint64_t rows);
  /// Throws unless the limits have something of `data`.
  void check_limits(const Span& data) const;

  std::vector<Meter> meters;
  Span limits{Time::min(), Time::max()};
  std::vector<Event> markers;  ///< In order.
  std::vector<Loss> losses;
  std::vector<Event> flaws;
  std::uint64_t clipped = 0;
  std::vector<Warning> warnings;

 private:
  void show_progress(std::uint64_t bytes) const;
  [[nodiscard]] Time find_end(const LogFiles& log, Time enough = Time::max()) const;
  [[nodiscard]] std::vector<LogFiles> join_if_consecutive(std::vector<LogFiles> logs) const;
  void join_logs();
  void open_meters();
  void choose_limits();

  const ReportRequest& request_;
  EventSink sink_;
  std::vector<LogFiles> logs_;
  std::uint64_t total_bytes_ = 0;
};

/// It is not standard input or a pipe.
bool can_read_twice(const std::string& log);

}  // namespace powermeter
