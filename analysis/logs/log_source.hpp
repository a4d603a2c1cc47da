#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "drivers/open_stream.hpp"
#include "drivers/recording/log_reader.hpp"

namespace powermeter {

/// Fetches a window of a daemon's meter in the form of a log, anew on each call.
struct RemoteLog {
  std::function<std::unique_ptr<InputStream>()> rows;
  std::function<std::unique_ptr<InputStream>()> events;
  std::string warning{};
};

/// The files that hold one meter's rows, in order.
struct LogFiles {
  std::string name;                ///< As given, or without its part number.
  std::vector<std::string> paths;  ///< "-" is standard input.
  std::vector<std::string> events;
  bool has_chosen_parts = false;      ///< Parts were named one by one, so others may be left out on purpose.
  std::optional<RemoteLog> remote{};  ///< In place of files.
};

/// Gathers the parts of each rotated log, named whole or one by one, and finds the events. Throws `InputError`.
std::vector<LogFiles> group_logs(const std::vector<std::string>& paths, const EventSink& sink);

/// Short names that tell the logs apart.
std::vector<std::string> name_meters(const std::vector<LogFiles>& logs);

/// The watts of logs or captures, one file after another. Everything throws `InputError`.
class LogSource {
 public:
  /// `calibration` may replace a capture's own. Notes, and a capture's gaps, go to `sink`.
  LogSource(LogFiles files, std::string calibration, EventSink sink);

  /// A log's lines are numbered by their default names, or else by their place.
  [[nodiscard]] const std::vector<Line>& lines() const { return lines_; }
  [[nodiscard]] const std::string& name() const { return files_.name; }
  [[nodiscard]] bool is_capture() const { return capture_ != nullptr; }
  [[nodiscard]] std::optional<std::chrono::microseconds> stated_period() const { return stated_period_; }
  [[nodiscard]] int max_count() const { return max_count_; }
  [[nodiscard]] Time first_row() const { return first_rows_.times.front(); }
  [[nodiscard]] Batch first_rows() const { return first_rows_.view(lines_.size()); }
  /// From those alone.
  [[nodiscard]] double rough_period_seconds() const;

  /// Valid until the next call.
  std::optional<Batch> read();
  [[nodiscard]] std::uint64_t bytes_read() const {
    return finished_bytes_ + (input_ != nullptr ? input_->offset() : 0);
  }

 private:
  bool read_rows(Rows& out);
  void open(const std::string& path);
  std::vector<Line> open_capture(const std::string& path, std::unique_ptr<InputStream> stream);

  LogFiles files_;
  std::string calibration_;
  EventSink sink_;
  std::size_t next_file_ = 0;
  std::optional<LogReader> log_;
  std::unique_ptr<Source> capture_;
  const InputStream* input_ = nullptr;
  std::uint64_t finished_bytes_ = 0;
  std::vector<Line> lines_;
  int max_count_ = 0;
  std::optional<std::chrono::microseconds> stated_period_;
  Rows first_rows_;
  Rows rows_;
  bool has_given_first_rows_ = false;
  Time last_row_ = Time::min();
};

}  // namespace powermeter
