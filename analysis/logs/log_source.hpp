#pragma once

#include "analysis/energy/energy_rule.hpp"
#include "analysis/logs/log_files.hpp"
#include "analysis/logs/tables/log_reader.hpp"
#include "drivers/recording/input_stream.hpp"
#include "drivers/stream/source.hpp"

namespace powermeter {

struct ReadOptions {
  std::string calibration{};  ///< In place of a capture's own.
  TableOptions table{};
};

/// The watts of logs or captures, one file after another. Everything throws `InputError`.
class LogSource {
 public:
  struct Listener {
    std::function<void(Warning)> warn;
    EventSink on_event;  ///< A capture's gaps and notes, and markers among the rows.
  };

  /// `options` must outlive it.
  LogSource(LogFiles files, const ReadOptions& options,
            Listener listener = {[](const Warning& /*none*/) {}, [](const Event& /*none*/) {}});

  /// If the log is a table of several devices, it has been read into these, and nothing else may be asked.
  std::vector<FetchedLog> devices;

  /// A log's lines are numbered by their default names, or else by their place.
  [[nodiscard]] const std::vector<Line>& lines() const { return files_.lines; }
  [[nodiscard]] const std::string& name() const { return files_.name; }
  [[nodiscard]] bool is_capture() const { return capture_ != nullptr; }
  /// The kind of meter, if it is a capture.
  [[nodiscard]] const std::string& captured_device() const { return captured_device_; }
  [[nodiscard]] Time first_row() const { return first_row_; }

  /// In place of `choose` and `read`: skips to the last row, or to one that is not before `enough`.
  Time find_end(
      Time enough, const std::function<void()>& on_progress = [] {});

  /// The rows that have been read last, until `choose`.
  [[nodiscard]] Batch rows() const { return rows_.view(rows_.values.size() / std::max<std::size_t>(rows_.size(), 1)); }
  /// Of the one among them that has this time. Empty if there is none.
  [[nodiscard]] std::span<const double> watts_at(Time time) const;
  /// Each later batch of rows is shown to this first.
  std::function<void(const Batch&)> inspect;
  [[nodiscard]] bool is_stated() const { return stated() != nullptr; }

  /// Picks among `lines`, once, before the calls below. The total is of the first `summed_lines`.
  void choose(const std::vector<std::size_t>& columns, std::size_t summed_lines);

  /// Of a store's logs that are still to come, leaves out those that cannot matter to this window.
  void skip_stored_logs_outside(const Span& window);

  /// The last mean of a store so far, or `Time::min()`.
  [[nodiscard]] Time means_until() const { return means_until_; }

  /// What `read` gives first. They are valid until it is called again.
  [[nodiscard]] const Slices& first_slices() const { return *first_slices_; }

  /// The median length of their rows.
  [[nodiscard]] Micros usual_interval() const { return usual_interval_; }

  /// Null at the end. They last until the next call.
  const Slices* read();

  [[nodiscard]] std::uint64_t rows_read() const { return rows_read_; }
  [[nodiscard]] std::uint64_t bytes_read() const {
    return finished_bytes_ + (input_ != nullptr ? input_->offset() : 0);
  }

 private:
  bool read_rows();
  bool read_file();
  const Slices* cut_rows();
  [[nodiscard]] const StatedColumns* stated() const;
  void open(const std::string& path);
  std::vector<Line> open_capture(const std::string& path, std::unique_ptr<InputStream> stream);

  LogFiles files_;

  const ReadOptions& options_;
  Listener listener_;
  std::size_t next_file_ = 0;
  std::optional<LogReader> log_;
  std::unique_ptr<Source> capture_;
  std::string captured_device_;
  const FetchedLog* fetched_ = nullptr;
  FetchedLog::Reader read_fetched_;
  std::string file_name_;

  Time means_until_ = Time::min();
  const InputStream* input_ = nullptr;
  std::uint64_t finished_bytes_ = 0;
  std::vector<Line> file_lines_;
  int max_count_ = 0;

  Rows rows_;  // Read, and not yet cut.
  Time first_row_{};
  Time last_row_ = Time::min();
  std::uint64_t rows_read_ = 0;

  std::vector<Line> chosen_;
  std::vector<std::size_t> columns_;  // Of those, in the present file.
  std::optional<EnergyRule> rule_;

  const Slices* first_slices_ = nullptr;
  Micros usual_interval_{};
  bool may_change_lines_ = !files_.lines.empty();
  bool is_file_of_means_ = false;
  bool is_rule_flushed_ = false;
  bool has_given_first_ = false;
};

}  // namespace powermeter
