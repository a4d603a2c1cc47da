#pragma once

#include <mutex>
#include <thread>

#include "analysis/diagnose/signal_watch.hpp"
#include "analysis/energy/account.hpp"
#include "analysis/energy/energy_rule.hpp"
#include "analysis/energy/sections.hpp"
#include "analysis/experiment/program_link.hpp"
#include "drivers/open_stream.hpp"
#include "drivers/recording/disk_sync.hpp"
#include "drivers/recording/recorder.hpp"

namespace powermeter {

/// Reads a live meter on a thread of its own, into an account and perhaps a log.
///
/// Rows wait some seconds before they are accounted for, so that a span can be begun or ended after the fact.
class MeterFeed {
 public:
  struct State {
    bool has_started = false;
    bool has_ended = false;
    std::uint64_t rows = 0;
    Time last_row = Time::min();
    std::string failure;  ///< Of the meter, or of the log, which does not end the reading.
    std::map<std::string, int> warnings;
  };

  /// It leaves the meter and the log alone until `start`. `sink` takes warnings. Throws `InputError`.
  MeterFeed(OpenStream stream, const std::vector<std::size_t>& columns, std::size_t summed_lines,
            const std::optional<RecorderOptions>& log, EventSink sink);
  ~MeterFeed() { stop(); }

  /// Before `start`. Throws `Error`.
  void offer_rows(const ProgramLink& link, std::size_t meter, const MeterNames& names);
  /// `sync` may be null.
  void start(DiskSync* sync);
  void stop();

  [[nodiscard]] const OpenStream& stream() const { return stream_; }
  [[nodiscard]] State state() const;

  /// Logs these, if there is a log. For the thread that owns the feed, as is `finish_log`.
  void log(std::span<const Event> events);

  /// After `stop`.
  void finish_log();

  void begin_span(EnergyAccount::WindowId window, Time from);
  void end_span(EnergyAccount::WindowId window, Time to);

  /// These account for every row so far, so no span may begin or end before the last.
  bool has_passed(Time end);
  MeterFigures take(EnergyAccount::WindowId window, double seconds);
  /// From the rows that the command has asked for, on the clock of those. Throws `Error`.
  std::vector<MeterFigures> take_late(const std::vector<Sections::Section>& sections);

 private:
  void read(DiskSync* sync);
  void share(const Batch& batch);
  void keep(const Batch& batch);
  void account_until(Time time);
  void fail(const std::exception& error);

  OpenStream stream_;
  EventSink sink_;
  std::optional<Recorder> recorder_;
  bool can_log_events_ = true;
  SignalWatch watch_;
  std::vector<std::size_t> columns_;
  std::optional<SharedRows> shared_;
  enum class Sharing { not_yet, going, failed } sharing_ = Sharing::not_yet;
  HostClock clock_;

  mutable std::mutex mutex_;
  State state_;
  Rows waiting_;
  bool is_last_row_whole_ = false;
  EnergyRule rule_;
  EnergyAccount account_;
  std::thread thread_;
};

}  // namespace powermeter
