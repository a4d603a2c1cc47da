#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "analysis/diagnose/signal_watch.hpp"
#include "analysis/energy/averager.hpp"
#include "cli/stream_messages.hpp"
#include "drivers/open_stream.hpp"
#include "drivers/recording/disk_sync.hpp"
#include "drivers/recording/recorder.hpp"
#include "drivers/stream/event_mailbox.hpp"

namespace powermeter::cli {

struct SessionOptions : RecorderOptions {
  std::optional<std::chrono::microseconds> every;
  std::optional<std::uint64_t> most_means;
  bool strict = false;
};

/// One run of `stream`. Rows are written on a thread that may block for good, so events, messages and the ending
/// belong to the calling thread, which can leave it behind.
class StreamSession {
 public:
  /// Checks all that can be checked without touching the meter or any output.
  StreamSession(Options source, const StreamExtras& extras, SessionOptions options);

  /// Returns the exit status.
  int run();

 private:
  /// What the writer tells the calling thread.
  struct Progress {
    std::uint64_t frames_written = 0;
    std::optional<Time> first_row;
    Time last_row{};
    double watts = 0;
    std::map<std::string, int> warnings;
    std::string error;
    int error_status = 0;
    bool is_output_closed = false;
  };

  void write_rows() noexcept;
  void write(const Batch& batch);
  [[nodiscard]] Batch within_count(Batch means) const;
  void fail(const std::exception& error);

  bool supervise();

  void handle_events();
  int finish(bool has_writer_ended);
  [[nodiscard]] Progress progress() const;

  SessionOptions options_;
  bool needs_calibration_advice_ = false;
  bool is_open_ = false;
  EventMailbox mailbox_;
  OpenStream stream_;
  std::unique_ptr<DiskSync> sync_;
  std::optional<Recorder> recorder_;
  std::optional<SignalWatch> watch_;
  std::optional<Averager> averager_;
  std::uint64_t clipped_ = 0;

  mutable std::mutex mutex_;
  Progress progress_;
  Flag writer_ended_;
  std::atomic<Nanos> signalled_at_ = Nanos(0);
  std::atomic<int> status_if_cut_short_ = 1;

  std::vector<Event> mail_;

  EventMessages messages_;
};

}  // namespace powermeter::cli
