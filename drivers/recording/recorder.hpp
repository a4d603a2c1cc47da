#pragma once

#include "drivers/recording/csv_log.hpp"
#include "drivers/recording/event_log.hpp"

namespace powermeter {

struct RecorderOptions {
  std::string port;  ///< As the user gave it.
  CsvOptions csv{};
  LogOptions log{};
  std::string events{};  ///< Empty for none.
};

/// Writes one stream's rows, events and summary: for `stream`, `run` and the daemon's store.
///
/// `open` and `write` are for one thread, which the output may block for good. The rest is for another, which is
/// never held up by that, so the events and the summary still get written.
class Recorder {
 public:
  /// Checks that the files can be written, and changes nothing yet. Throws `InputError`.
  /// `sink` gets notes for the user, and the gaps that only the recorder can know of. They belong in `note` too.
  Recorder(const Schema& schema, RecorderOptions options, EventSink sink);

  /// `start_members` go into the `start` event. `sync` may be null. Throws `Error`.
  void open(Time began, std::string_view start_members, DiskSync* sync);

  /// Writes these frames, or the means that they complete. Throws `Error`.
  void write(const Batch& frames, const std::optional<Batch>& means = {});

  /// Keeps an event, or whole lines of them, for the next `flush`.
  void note(const Event& event);
  void note(std::string_view json) { unwritten_ += options_.events.empty() ? "" : json; }

  /// Once the files are open: writes the events, and begins again a file that has been removed. Throws `Error`.
  void flush(Time now);

  /// Adds the recorder's own losses to those of the stream. Frames that were not written are one more gap, for this
  /// reason.
  Totals count_losses(Totals totals, const std::optional<std::string>& unwritten_reason);

  /// `warnings` counts the lines that each kind was given for. Throws `Error`.
  void write_summary(Time now, const Totals& totals, const std::map<std::string, int>& warnings,
                     const std::string& error);

  [[nodiscard]] bool is_open() const { return is_open_; }
  [[nodiscard]] const CsvLog& log() const { return log_; }
  /// Whether it has recorded the time before an append as a gap, which is no loss of this stream.
  [[nodiscard]] bool follows_absence() const { return frames_absent_ > 0; }

 private:
  void report_absence(Time earlier_row, Time first_row);

  Schema schema_;
  RecorderOptions options_;
  EventSink sink_;
  CsvLog log_;
  std::optional<EventLog> events_;  // The writing thread's until `is_open_`.
  std::atomic<bool> is_open_ = false;
  std::atomic<std::uint64_t> frames_written_ = 0;
  std::atomic<Time> last_written_{};
  std::atomic<std::uint64_t> frames_absent_ = 0;
  Time recorded_until_ = Time::min();
  std::string unwritten_;
  Totals removed_;  // What files that were removed had held.
};

}  // namespace powermeter
