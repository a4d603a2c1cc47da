#pragma once

#include <atomic>

#include "analysis/energy/averager.hpp"
#include "bindings/library/resolved_source.hpp"
#include "drivers/recording/recorder.hpp"
#include "drivers/stream/event_mailbox.hpp"

namespace powermeter {

/// Opens what the library's options name, logs its rows if they say so, and gives them the shape that they ask for.
class RowFlow {
 public:
  /// Throws `InputError` or `Error`.
  explicit RowFlow(const Options& options);
  RowFlow(const RowFlow&) = delete;
  RowFlow& operator=(const RowFlow&) = delete;
  ~RowFlow();

  [[nodiscard]] const OpenStream& stream() const { return stream_; }
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const std::vector<Line>& lines() const { return lines_; }

  /// Returns false if it was stopped first.
  bool start();

  /// Waits for the meter's next `frames`, and for the `rows` that they make, which may be none. `events` are those
  /// since the last call. Returns false at the end, which may still give rows. Throws `Error`.
  bool pull(Rows& frames, Rows& rows, std::vector<Event>& events);

  [[nodiscard]] bool logs_sections() const { return recorder_ && stream_.is_live; }
  /// From any thread. Returns false if a section cannot begin, since the log has no room for more.
  bool mark(const std::string& name, Event::Edge edge, Time time);

  /// Whether `pull` leaves the `rows` empty, since they would be the frames.
  [[nodiscard]] bool gives_frames() const { return !averager_ && !options_.sum; }

 private:
  void shape(const Batch& frames, bool is_end, Rows& rows);
  void finish_log(const std::string& failure);

  Options options_;
  std::optional<std::uint64_t> means_left_;
  EventMailbox mailbox_;
  ResolvedSource resolved_;
  OpenStream stream_;
  RowSum sum_{stream_.schema};
  std::vector<Line> lines_;
  std::optional<Averager> averager_;
  std::optional<Recorder> recorder_;
  std::unique_ptr<DiskSync> sync_;
  std::atomic<std::size_t> sections_ = 0;
  bool has_ended_ = false;
};

}  // namespace powermeter
