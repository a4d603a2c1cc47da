#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "drivers/recording/csv_formatter.hpp"
#include "drivers/recording/disk_sync.hpp"
#include "drivers/recording/file_watch.hpp"
#include "drivers/recording/log_paths.hpp"
#include "drivers/recording/log_tail.hpp"
#include "drivers/recording/output_file.hpp"

namespace powermeter {

struct LogOptions {
  std::string path{};  ///< Empty for standard output.
  IfExists if_exists = IfExists::refuse;
  std::optional<std::chrono::microseconds> rotate_after{};
  std::optional<std::uint64_t> rotate_bytes{};
  bool starts_again = true;  ///< If not, a file that is removed, replaced or truncated is a failure.

  [[nodiscard]] bool rotates() const { return rotate_after || rotate_bytes; }
};

/// A CSV log in one file or in numbered parts, each with its header.
class CsvLog {
 public:
  /// Checks that the log can be written, and changes nothing yet. Throws `InputError`.
  CsvLog(const Schema& schema, CsvOptions csv, LogOptions options);
  CsvLog(const CsvLog&) = delete;
  CsvLog& operator=(const CsvLog&) = delete;
  ~CsvLog();

  /// Throws `InputError` if the log that is appended to does not end before `time`.
  void check_follows(Time time) const;

  /// Creates, replaces or repairs the file. Returns a note for the user if it had to repair it. `sync` may be null.
  /// With `on_loss`, a file that is removed, replaced or truncated is begun again, and what it held is reported there.
  std::string open(DiskSync* sync, EventSink on_loss = {});

  /// The last row of the log that is appended to.
  [[nodiscard]] std::optional<Time> earlier_row() const { return tail_.last_time; }

  /// Unless the file has one. It is a step of its own because it may block.
  void write_header();

  void write(Batch batch);

  /// Looks for such a loss, as each write does. Any thread may call it, and it never waits for a write.
  void check_file();

  /// Of the present file, for the thread that writes.
  [[nodiscard]] std::uint64_t bytes() const { return file_ ? file_->size() : 0; }

  /// Any thread may ask.
  [[nodiscard]] std::uint64_t rows_written() const { return rows_written_; }

 private:
  void check_columns(const std::string& path) const;
  void open_with_salvage();
  void open_file(const std::string& path, int flags);
  void start_again_if_lost();
  void start_next_part();
  void write_rows(const Batch& batch);
  [[nodiscard]] std::string current_path() const;

  CsvFormatter formatter_;
  LogOptions options_;
  DiskSync* sync_ = nullptr;
  int part_ = 1;
  UniqueFd claimed_;  // The existing file, locked since it was checked.
  LogTail tail_;
  std::optional<OutputFile> file_;
  DiskSync::Ticket ticket_;
  bool part_has_rows_ = false;
  std::optional<Time> part_ends_;
  std::atomic<std::uint64_t> rows_written_ = 0;

  std::mutex mutex_;
  EventSink on_loss_;
  std::string absolute_path_;
  FileWatch watch_;
  std::uint64_t rows_before_file_ = 0;
  std::optional<Time> file_began_;
  Time last_row_{};
};

}  // namespace powermeter
