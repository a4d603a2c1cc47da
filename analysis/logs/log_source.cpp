#include "analysis/logs/log_source.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "analysis/percentile.hpp"
#include "drivers/core/lines.hpp"
#include "drivers/core/text.hpp"
#include "drivers/recording/capture.hpp"
#include "drivers/recording/log_paths.hpp"

namespace powermeter {
namespace {

namespace fs = std::filesystem;

bool is_there(const std::string& path) {
  std::error_code error;
  return fs::exists(path, error);
}

std::vector<Line> number_lines(const std::vector<std::string>& names) {
  std::vector<Line> lines;
  for (const std::string& name : names) {
    const std::optional<LineRange> range = name.starts_with("line") ? parse_line_range(name.substr(4)) : std::nullopt;
    lines.push_back({range ? range->first : static_cast<int>(lines.size()), name, std::nullopt});
  }
  return lines;
}

bool are_distinct(const std::vector<std::string>& names) {
  return std::set(names.begin(), names.end()).size() == names.size();
}

}  // namespace

std::vector<LogFiles> group_logs(const std::vector<std::string>& paths, const EventSink& sink) {
  std::vector<LogFiles> logs;
  std::map<std::string, std::map<int, std::string>> parts;
  std::set<fs::path> seen;
  std::set<std::string> with_chosen_parts;
  const auto add = [&](const std::string& log, int number, const std::string& path) {
    std::error_code error;
    const fs::path real = fs::canonical(path, error);
    if (!seen.insert(error ? fs::path(path) : real).second)
      throw InputError(path + " is given twice, and would be billed twice");
    if (!parts.contains(log)) logs.push_back({log, {}, {}});
    parts[log][number] = path;
  };
  for (const std::string& path : paths) {
    const std::vector<int> numbers = path == "-" || is_there(path) ? std::vector<int>{} : existing_parts(path);
    for (const int number : numbers) add(path, number, part_path(path, number));
    // A pattern such as run* takes the events along.
    if (!numbers.empty() || (path.ends_with(events_path_of({})) && paths.size() > 1)) continue;
    const Part part = as_part(path).value_or(Part{path, 0});
    add(part.log, part.number, path);
    if (part.number > 0) with_chosen_parts.insert(part.log);
  }
  if (logs.empty()) throw InputError("these are all events files; name the log");

  for (LogFiles& log : logs) {
    log.has_chosen_parts = with_chosen_parts.contains(log.name);
    for (int last = 0; const auto& [number, path] : parts[log.name]) {
      if ((last > 0 || !log.has_chosen_parts) && number > last + 1)
        sink({.cause = Event::Cause::missing_bytes,
              .message = part_path(log.name, last + 1) + " is missing among the parts"});
      last = number;
      log.paths.push_back(path);
    }
    // The log may have been compressed, or unpacked, since it was written.
    const std::string plain =
        compression_of(log.name) == Compression::none ? log.name : fs::path(log.name).replace_extension().string();
    for (const std::string& name : {log.name, plain, plain + ".zst", plain + ".gz"}) {
      const bool is_its_own = name == log.name || name == plain || !is_there(name);
      if (log.events.empty() && is_its_own && is_there(events_path_of(name)))
        log.events.push_back(events_path_of(name));
    }
  }
  return logs;
}

std::vector<std::string> name_meters(const std::vector<LogFiles>& logs) {
  const auto names_by = [&](auto name_of) {
    std::vector<std::string> names(logs.size());
    std::transform(logs.begin(), logs.end(), names.begin(),
                   [&](const LogFiles& log) -> std::string { return name_of(fs::path(log.name)); });
    return names;
  };
  std::vector<std::string> stems = names_by([](const fs::path& path) { return stem_of(path.filename()); });
  if (!are_distinct(stems)) {
    std::vector<std::string> folders =
        names_by([](const fs::path& path) { return fs::absolute(path).parent_path().filename(); });
    return are_distinct(folders) ? folders : names_by([](const fs::path& path) { return path; });
  }
  // `run -o run.csv` writes run.METER.csv.
  const std::string prefix = stems.front().substr(0, stems.front().find('.') + 1);
  const auto has_prefix = [&](const std::string& stem) { return stem.starts_with(prefix) && stem != prefix; };
  if (stems.size() > 1 && std::all_of(stems.begin(), stems.end(), has_prefix)) {
    for (std::string& stem : stems) stem.erase(0, prefix.size());
  }
  return stems;
}

LogSource::LogSource(LogFiles files, std::string calibration, EventSink sink)
    : files_(std::move(files)), calibration_(std::move(calibration)), sink_(std::move(sink)) {
  if (!read_rows(first_rows_))
    throw InputError(fmt::format("{} has no rows", files_.name == "-" ? "standard input" : files_.name));
  if (log_) stated_period_ = log_->period();
}

double LogSource::rough_period_seconds() const {
  if (stated_period_) return to_seconds(*stated_period_);
  std::vector<double> intervals;
  for (std::size_t row = 1; row < first_rows_.size(); ++row) {
    intervals.push_back(seconds_between(first_rows_.times[row - 1], first_rows_.times[row]));
  }
  return intervals.empty() ? 1 : percentile(intervals, 50);
}

std::optional<Batch> LogSource::read() {
  if (!std::exchange(has_given_first_rows_, true)) return first_rows();
  return read_rows(rows_) ? std::optional(rows_.view(lines_.size())) : std::nullopt;
}

bool LogSource::read_rows(Rows& out) {
  while (!(log_ ? log_->read(out) : capture_ && capture_->read(out))) {
    if (next_file_ == files_.paths.size()) return false;
    open(files_.paths[next_file_++]);
  }
  if (out.times.front() <= last_row_) throw InputError(input_->name() + " begins before the file before it ends");
  last_row_ = out.times.back();
  return true;
}

void LogSource::open(const std::string& path) {
  finished_bytes_ = bytes_read();
  log_.reset();
  capture_.reset();
  std::error_code error;
  if (fs::is_character_file(path == "-" ? "/dev/stdin" : path, error) && path != "/dev/null") {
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
  const auto has_same_name = [](const Line& a, const Line& b) { return a.name == b.name; };
  if (lines_.empty()) lines_ = lines;
  if (!lines.empty() && !std::equal(lines.begin(), lines.end(), lines_.begin(), lines_.end(), has_same_name)) {
    throw InputError(fmt::format("{} has other columns than {}", path, files_.paths.front()));
  }
}

std::vector<Line> LogSource::open_capture(const std::string& path, std::unique_ptr<InputStream> stream) {
  OpenStream replay = open_recorded({.port = path, .calibration = calibration_, .on_event = sink_, .quantities = "W"},
                                    std::move(stream));
  if (!replay.setup.has_watts()) {
    throw InputError(fmt::format("{} was captured with no calibration, and joules need one; give --calibration", path));
  }
  capture_ = std::move(replay.source);
  max_count_ = replay.setup.device->max_count;
  return replay.setup.lines;
}

}  // namespace powermeter
