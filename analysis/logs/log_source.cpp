#include "analysis/logs/log_source.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "analysis/energy/distribution.hpp"
#include "analysis/logs/stated_rows.hpp"
#include "drivers/calibration/lines.hpp"
#include "drivers/open_stream.hpp"
#include "drivers/recording/capture.hpp"

namespace powermeter {
namespace {

std::vector<Line> number_lines(const std::vector<std::string>& names) {
  std::vector<Line> lines;
  for (const std::string& name : names) {
    const std::optional<LineRange> range = name.starts_with("line") ? parse_line_range(name.substr(4)) : std::nullopt;
    lines.push_back({range ? range->first : static_cast<int>(lines.size()), name, std::nullopt});
  }
  return lines;
}

}  // namespace

LogSource::LogSource(LogFiles files, std::string calibration, EventSink sink)
    : files_(std::move(files)),
      may_change_lines_(!files_.lines.empty()),
      calibration_(std::move(calibration)),
      sink_(std::move(sink)) {
  if (!read_rows())
    throw InputError(fmt::format("{} has no rows", files_.name == "-" ? "standard input" : files_.name));
  first_row_ = rows_.times.front();
}

Time LogSource::find_end(Time enough, const std::function<void()>& on_progress) {
  while (last_row_ < enough && read_rows()) on_progress();
  return last_row_;
}

void LogSource::choose(const std::vector<std::size_t>& columns) {
  for (const std::size_t column : columns) chosen_.push_back(lines()[column]);
  columns_ = find_columns(file_lines_, chosen_);
  rule_.emplace(EnergyRule::Options{.lines = columns.size(), .max_count = max_count_});
  stated_.emplace(columns.size(), columns.size());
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
  EnergyRule& rule = rule_.value();
  for (;;) {
    const bool has_rows = rows_.size() > 0 || read_rows();
    const StatedColumns* const stated = log_ ? log_->stated() : nullptr;
    const Slices* slices = nullptr;
    if (!is_rule_flushed_ && (!has_rows || stated != nullptr)) {
      slices = &rule.flush();
      is_rule_flushed_ = true;
    } else if (!has_rows) {
      return nullptr;
    } else if (stated != nullptr) {
      Slices& out = stated_.value();
      out.clear();
      try {
        add_stated_rows(rows_.view(log_.value().width()), *stated, columns_, rule.settled(), out);
      } catch (const InputError& error) {
        throw InputError(fmt::format("{}: {}", input_->name(), error.what()));
      }
      rule.skip_to(last_row_);
      rows_.clear();
      slices = &out;
    } else {
      slices = &rule.add(rows_.view(file_lines_.size()), columns_);
      rows_.clear();
      is_rule_flushed_ = false;
    }
    if (slices->size() > 0) return slices;
  }
}

bool LogSource::read_rows() {
  while (!(log_ ? log_->read(rows_) : capture_ && capture_->read(rows_))) {
    rows_.clear();
    if (next_file_ == files_.paths.size()) return false;
    open(files_.paths[next_file_++]);
  }
  if (rows_.times.front() <= last_row_) throw InputError(input_->name() + " begins before the file before it ends");
  if (files_.remote) files_.remote->absences.mark(rows_, file_lines_.size());
  last_row_ = rows_.times.back();
  rows_read_ += rows_.size();
  return true;
}

void LogSource::open(const std::string& path) {
  finished_bytes_ = bytes_read();
  log_.reset();
  capture_.reset();
  std::error_code error;
  if (std::filesystem::is_character_file(path == "-" ? "/dev/stdin" : path, error) && path != "/dev/null") {
    throw InputError(fmt::format("{} is not a file; log a meter with `powermeter stream -o` first",
                                 path == "-" ? "standard input" : path));
  }
  auto stream = files_.remote ? files_.remote->rows() : std::make_unique<InputStream>(path);
  input_ = stream.get();
  std::vector<Line> lines;
  if (powermeter::is_capture(*stream)) {
    lines = open_capture(path, std::move(stream));
  } else {
    if (!calibration_.empty())
      throw InputError(fmt::format("--calibration is for captures, and {} is none", input_->name()));
    lines = number_lines(log_.emplace(std::move(stream), last_row_, sink_).line_names());
  }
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
  OpenStream replay = open_recorded({.port = path, .calibration = calibration_, .on_event = sink_, .quantities = "W"},
                                    std::move(stream));
  if (!replay.schema.has_watts())
    throw InputError(fmt::format("{} was captured with no calibration, and joules need one; give --calibration", path));
  for (const std::string& warning : replay.schema.warnings) sink_({.message = warning});
  capture_ = std::move(replay.source);
  max_count_ = replay.schema.max_count;
  return replay.schema.columns;
}

}  // namespace powermeter
