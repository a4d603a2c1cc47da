#include "analysis/logs/join_logs.hpp"

#include <algorithm>
#include <filesystem>
#include <numeric>

#include <fmt/core.h>

#include "analysis/energy/sums.hpp"
#include "analysis/logs/stored_logs.hpp"

namespace powermeter {
namespace {

/// A capture has more digits than its log.
bool are_about_equal(double a, double b) {
  return !(std::fabs(a - b) > 0.0011 + 1e-6 * std::fabs(a));
}

struct LogGlance {
  LogFiles files;
  std::vector<Line> lines;
  Time first{};
  std::vector<double> first_watts{};
  bool is_stated = false;

  bool is_overlapped = false;     ///< It begins before an earlier log ends,
  LogGlance* original = nullptr;  ///< and has this one's rows until then.
  bool adds_rows = true;
};

struct Likeness {
  bool is_same = true;
  bool varies = false;
  bool goes_further = false;
};

SliceCursor slices_of(LogSource& source) {
  std::vector<std::size_t> all(source.lines().size());
  std::iota(all.begin(), all.end(), 0);
  source.choose(all, all.size());
  return SliceCursor([&source] { return source.read(); });
}

/// Holds each row of `later` against the mean of `earlier` over the same time, so that a folded log is known too.
Likeness compare_logs(const LogGlance& earlier, const LogGlance& later, const ReadOptions& reading) {
  LogSource earlier_source(earlier.files, reading);
  LogSource later_source(later.files, reading);
  SliceCursor known = slices_of(earlier_source);
  SliceCursor rows = slices_of(later_source);
  Likeness likeness;
  // The first row's time is a guess.
  rows.peek();
  rows.pop();
  for (std::optional<Slice> row; likeness.is_same && (row = rows.peek()); rows.pop()) {
    MeterSums sums(row->watts.size());
    std::optional<Slice> slice;
    for (; (slice = known.peek()) && slice->span.to < row->span.to; known.pop()) sums.add(*slice, row->span);
    if (!slice) return {true, likeness.varies, sums.micros == 0 || !later.is_stated || (rows.pop(), rows.peek())};
    sums.add(*slice, row->span);
    for (std::size_t line = 0; line < sums.lines.size(); ++line) {
      if (!row->cover(line).is_own) continue;
      likeness.is_same = likeness.is_same && are_about_equal(row->watts[line], sums.lines[line].mean_watts());
      likeness.varies = likeness.varies || !are_about_equal(row->watts[line], later.first_watts[line]);
    }
  }
  return likeness;
}

/// Reads `log` only as far as later ones begin.
void find_overlaps(LogGlance& log, std::span<LogGlance> later, const JoinSetup& setup) {
  if (later.empty()) return;
  LogSource source(log.files, setup.reading);
  for (LogGlance& other : later) {
    if (source.find_end(other.first) < other.first) return;
    other.is_overlapped = true;
    const std::span<const double> watts = source.watts_at(other.first);
    const bool may_be_copy = other.is_stated && !log.is_stated
                                 ? true
                                 : std::equal(watts.begin(), watts.end(), other.first_watts.begin(),
                                              other.first_watts.end(), are_about_equal);
    if (other.original != nullptr || !log.adds_rows || !may_be_copy) continue;
    const Likeness likeness = compare_logs(log, other, setup.reading);
    const bool is_telling = likeness.varies || (!setup.are_apart && other.is_stated == log.is_stated);
    if (!likeness.is_same || !is_telling || (likeness.goes_further && other.is_stated != log.is_stated)) continue;
    other.original = &log;
    other.adds_rows = likeness.goes_further;
    setup.warn({"counted_once",
                fmt::format("{} has rows that {} has too, and those count once", other.files.name, log.files.name)});
  }
}

void append(LogFiles& joined, const LogGlance& log) {
  const LogFiles& files = log.files;
  if (log.adds_rows || (joined.events.empty() && !log.is_stated)) {
    joined.events.insert(joined.events.end(), files.events.begin(), files.events.end());
    joined.has_chosen_parts = joined.has_chosen_parts || files.has_chosen_parts;
  }
  if (!log.adds_rows) return;
  joined.paths.insert(joined.paths.end(), files.paths.begin(), files.paths.end());
  joined.fetched.insert(files.fetched.begin(), files.fetched.end());
  joined.repeats_rows = joined.repeats_rows || log.original != nullptr;
}

/// These have the same lines, or are of one folder of a store.
void join_alike(std::vector<LogGlance>& logs, const JoinSetup& setup, std::vector<LogFiles>& out) {
  std::stable_sort(logs.begin(), logs.end(), [](const LogGlance& a, const LogGlance& b) {
    return std::tie(a.first, a.is_stated) < std::tie(b.first, b.is_stated);
  });
  for (std::size_t at = 0; at < logs.size(); ++at) find_overlaps(logs[at], std::span(logs).subspan(at + 1), setup);
  // If some are other meters', nothing tells which of those a later log goes on with.
  const bool is_one_meter = std::none_of(
      logs.begin(), logs.end(), [](const LogGlance& log) { return log.is_overlapped && log.original == nullptr; });
  std::map<const LogGlance*, std::size_t> meter_of;
  for (const LogGlance& log : logs) {
    const LogGlance* const before = is_one_meter && &log != logs.data() ? logs.data() : log.original;
    meter_of[&log] = before != nullptr ? meter_of[before] : out.size();
    if (before == nullptr) {
      out.push_back(log.files);
      continue;
    }
    LogFiles& joined = out[meter_of[&log]];
    append(joined, log);
    // The newest names come first.
    add_new_columns(joined.lines, joined.lines.empty() ? before->lines : std::vector<Line>());
    const std::vector<Line> older = std::exchange(joined.lines, log.lines);
    add_new_columns(joined.lines, older);
    if (joined.lines.size() > log.lines.size())
      std::stable_sort(joined.lines.begin(), joined.lines.end(),
                       [](const Line& a, const Line& b) { return a.number < b.number; });
  }
}

}  // namespace

std::vector<LogFiles> join_logs(std::vector<LogFiles> logs, const JoinSetup& setup) {
  if (logs.size() == 1) return logs;
  std::map<std::string, std::size_t> place_of_kind;
  std::vector<std::vector<LogGlance>> kinds;
  for (LogFiles& log : logs) {
    const LogSource source(log, setup.reading);
    // The logs of one folder of a store are one meter's, even if its lines were renamed.
    std::string kind = StoredLog::at(log.name) ? std::filesystem::path(log.name).parent_path().string() : log.device;
    for (const Line& line : StoredLog::at(log.name) ? std::vector<Line>() : source.lines()) kind += '\n' + line.name;
    const std::span<const double> watts = source.watts_at(source.first_row());
    const std::size_t place = place_of_kind.emplace(kind, kinds.size()).first->second;
    kinds.resize(place_of_kind.size());
    kinds[place].push_back(
        {std::move(log), source.lines(), source.first_row(), {watts.begin(), watts.end()}, source.is_stated()});
    kinds[place].back().first_watts.resize(source.lines().size(), std::nan(""));
  }
  logs.clear();
  for (std::vector<LogGlance>& alike : kinds) join_alike(alike, setup, logs);
  return logs;
}

}  // namespace powermeter
