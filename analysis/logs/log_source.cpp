#include "analysis/logs/log_source.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "analysis/energy/distribution.hpp"
#include "analysis/logs/device_logs.hpp"
#include "analysis/logs/stored_logs.hpp"
#include "drivers/open_stream.hpp"
#include "drivers/recording/capture.hpp"

namespace powermeter {

LogSource::LogSource(LogFiles files, const ReadOptions& options, Listener listener)
    : files_(std::move(files)), options_(options), listener_(std::move(listener)) {
  open(present_form_of(files_.paths.at(next_file_++)));
  if (log_ && log_->has_devices() && files_.paths.size() == 1) {
    devices = split_by_device(*log_, file_name_, listener_.warn);
    return;
  }
  if (!read_rows())
    throw InputError(fmt::format("{} has no rows", files_.name == "-" ? "standard input" : files_.name));
  first_row_ = rows_.times.front();
}

std::span<const double> LogSource::watts_at(Time time) const {
  const Batch batch = rows();
  const std::size_t count = rows_until(batch, time);
  if (count == 0 || batch.times[count - 1] != time) return {};
  return batch.values.subspan((count - 1) * batch.columns, file_lines_.size());
}

Time LogSource::find_end(Time enough, const std::function<void()>& on_progress) {
  while (last_row_ < enough && read_rows()) on_progress();
  return last_row_;
}

void LogSource::choose(const std::vector<std::size_t>& columns, std::size_t summed_lines) {
  for (const std::size_t column : columns) chosen_.push_back(lines()[column]);
  columns_ = find_columns(file_lines_, chosen_);
  rule_.emplace(EnergyRule::Options{.lines = columns.size(), .summed_lines = summed_lines, .max_count = max_count_});

  first_slices_ = cut_rows();
  if (first_slices_ == nullptr)
    throw InputError(fmt::format("{} has only one row, and it takes two to tell its period", name()));
  Distribution intervals;
  first_slices_->for_each(all_time, [&](const Slice& slice) {
    if (slice.rows > 0) intervals.add(seconds_between(slice.span.from, slice.span.to) / slice.rows, slice.rows);
  });
  usual_interval_ = std::max(intervals.count() > 0 ? to_micros(intervals.percentile(50)) : Micros(0), Micros(1));
}

const Slices* LogSource::read() {
  if (has_given_first_) return cut_rows();
  has_given_first_ = true;
  return first_slices_;
}

/// Gives some slices, unless it is the end.
const Slices* LogSource::cut_rows() {
  while (rows_.size() > 0 || read_rows()) {
    const Slices* slices = nullptr;
    try {
      slices = &rule_.value().add(rows(), columns_, stated());
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", file_name_, error.what()));
    }
    rows_.clear();
    if (slices->size() > 0) return slices;
  }
  if (std::exchange(is_rule_flushed_, true)) return nullptr;
  const Slices& rest = rule_.value().flush();
  return rest.size() > 0 ? &rest : nullptr;
}

const StatedColumns* LogSource::stated() const {
  if (fetched_ != nullptr) return fetched_->stated ? &*fetched_->stated : nullptr;
  return log_ ? log_->stated() : nullptr;
}

void LogSource::skip_stored_logs_outside(const Span& window) {
  // Far more than the energy rule looks ahead or back.
  constexpr std::chrono::hours margin(1);
  const auto first_row_of = [](const std::string& path) { return StoredLog::at(path).value_or(StoredLog{}).first; };
  std::vector<std::string>& paths = files_.paths;
  if (std::any_of(paths.begin(), paths.end(), [](const std::string& path) { return !StoredLog::at(path); })) return;
  while (next_file_ + 1 < paths.size() && first_row_of(paths[next_file_ + 1]) + margin < window.from) ++next_file_;
  while (paths.size() > next_file_ + 1 && first_row_of(paths[paths.size() - 2]) - margin > window.to) paths.pop_back();
}

bool LogSource::read_file() {
  if (log_ && log_->has_devices()) throw InputError(file_name_ + " has rows of several devices; give it by itself");
  while (log_ ? log_->read(rows_) : fetched_ != nullptr ? read_fetched_(rows_) : capture_ && capture_->read(rows_)) {
    rows_read_ += rows_.size();
    if (!files_.repeats_rows || rows_.times.front() > last_row_) return true;
    const Rows all = std::exchange(rows_, {});
    const Batch batch = all.view(all.values.size() / all.size());
    rows_.append(after_rows(batch, rows_until(batch, last_row_)));
    if (rows_.size() > 0) return true;
  }
  return false;
}

bool LogSource::read_rows() {
  while (!read_file()) {
    rows_.clear();
    if (next_file_ == files_.paths.size()) return false;
    open(present_form_of(files_.paths[next_file_++]));
  }
  if (rows_.times.front() <= last_row_) throw InputError(file_name_ + " begins before the file before it ends");
  if (files_.remote && stated() == nullptr)
    files_.remote->absences.mark(rows_, file_lines_.size(), find_columns(file_lines_, files_.lines));
  if (is_file_of_means_) means_until_ = rows_.times.back();
  last_row_ = rows_.times.back();
  if (inspect) inspect(rows());
  return true;
}

void LogSource::open(const std::string& path) {
  finished_bytes_ = bytes_read();
  log_.reset();
  capture_.reset();
  fetched_ = files_.fetched.contains(path) ? &files_.fetched.at(path) : nullptr;
  if (fetched_ != nullptr) {
    read_fetched_ = fetched_->open();
    file_name_ = path;
    file_lines_ = files_.lines = fetched_->lines;
    return;
  }
  std::error_code error;
  if (std::filesystem::is_character_file(path == "-" ? "/dev/stdin" : path, error) && path != "/dev/null") {
    throw InputError(fmt::format("{} is not a file; log a meter with `powermeter stream -o` first",
                                 path == "-" ? "standard input" : path));
  }
  auto stream = files_.remote ? files_.remote->rows(next_file_ - 1) : std::make_unique<InputStream>(path);
  input_ = stream.get();
  file_name_ = input_->name();
  std::vector<Line> lines;
  if (powermeter::is_capture(*stream)) {
    lines = open_capture(path, std::move(stream));
  } else {
    if (!options_.calibration.empty())
      throw InputError(fmt::format("--calibration is for captures, and {} is none", input_->name()));
    LogReader::Setup setup{options_.table, !files_.events.empty() || files_.remote || StoredLog::at(path),
                           files_.repeats_rows ? Time::min() : last_row_, listener_.warn, listener_.on_event};
    if (!files_.remote && can_read_twice(path)) setup.reopen = [path] { return std::make_unique<InputStream>(path); };
    lines = number_lines(log_.emplace(std::move(stream), std::move(setup)).line_names());
  }
  is_file_of_means_ = stated() != nullptr && (files_.remote || StoredLog::at(path));
  if (lines.empty()) return;
  if (files_.lines.empty()) files_.lines = lines;
  const auto has_same_name = [](const Line& a, const Line& b) { return a.name == b.name; };
  if (!may_change_lines_ &&
      !std::equal(lines.begin(), lines.end(), files_.lines.begin(), files_.lines.end(), has_same_name))
    throw InputError(fmt::format("{} has other columns than {}", path, files_.paths.front()));
  file_lines_ = std::move(lines);
  columns_ = find_columns(file_lines_, chosen_);
}

std::vector<Line> LogSource::open_capture(const std::string& path, std::unique_ptr<InputStream> stream) {
  OpenStream replay = open_recorded(
      {.port = path, .calibration = options_.calibration, .on_event = listener_.on_event, .quantities = "W"},
      std::move(stream));
  if (!replay.schema.has_watts())
    throw InputError(fmt::format("{} was captured with no calibration, and joules need one; give --calibration", path));
  for (const std::string& warning : replay.schema.warnings) listener_.warn({"log_note", warning});
  capture_ = std::move(replay.source);
  max_count_ = replay.schema.max_count;
  captured_device_ = replay.schema.device;
  return replay.schema.columns;
}

}  // namespace powermeter
