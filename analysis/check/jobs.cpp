#include "analysis/check/jobs.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/text.hpp"
#include "drivers/base/text_table.hpp"
#include "drivers/calibration/lines.hpp"

namespace powermeter::check {
namespace {

constexpr std::size_t most_nodes_in_a_list = 100000;

struct NumberRange {
  int first = 0;
  int last = 0;
  std::size_t digits = 0;
};

/// A text, and then one of some numbers, if there are any.
struct NamePart {
  std::string_view text;
  std::vector<NumberRange> ranges{};
};

using NamePattern = std::vector<NamePart>;

[[noreturn]] void refuse_list(std::string_view list) {
  throw InputError(fmt::format("'{}' is no list of nodes, such as node[01-04,07],gpu1{}", printable(list),
                               list.ends_with('+') ? "; sacct has cut it, which -P prevents" : ""));
}

NumberRange range_of(std::string_view text, std::string_view list) {
  const std::optional<LineRange> range = parse_line_range(text);
  if (!range || range->first > range->last || range->last >= 1'000'000'000) refuse_list(list);
  return {range->first, range->last, split(text, '-').front().size()};
}

std::vector<NamePattern> patterns_of(std::string_view list) {
  if (list.ends_with('+') || list.size() > 1000000) refuse_list(list);
  std::vector<NamePattern> patterns(1);
  double all_names = 0;
  double names = 1;
  for (std::string_view rest = list;;) {
    NamePart& part = patterns.back().emplace_back(NamePart{rest.substr(0, rest.find_first_of("[],"))});
    rest.remove_prefix(part.text.size());
    if (rest.starts_with('[') && rest.find(']') != std::string_view::npos && patterns.back().size() < 8 &&
        part.text.size() < 256) {
      double numbers = 0;
      for (const std::string_view text : split(rest.substr(1, rest.find(']') - 1), ',')) {
        const NumberRange& range = part.ranges.emplace_back(range_of(text, list));
        numbers += range.last - range.first + 1;
      }
      names *= numbers;
      rest.remove_prefix(rest.find(']') + 1);
      continue;
    }
    if ((!rest.empty() && !rest.starts_with(',')) || (patterns.back().size() == 1 && trim(part.text).empty()) ||
        part.text.size() >= 256)
      refuse_list(list);
    all_names += std::exchange(names, 1);
    if (all_names > most_nodes_in_a_list) throw InputError("that is over the limit of 100,000 nodes in a list");
    if (rest.empty()) return patterns;
    rest.remove_prefix(1);
    patterns.emplace_back();
  }
}

bool is_unset(const std::string& cell) {
  const std::string word = to_lower(cell);
  return word.empty() || word == "unknown" || word == "none" || word == "none assigned" || word == "(null)";
}

Time time_of(const std::string& cell, const TimeZone& zone) {
  // Only whole seconds: a spreadsheet counts days, which would pass for seconds of 1970.
  if (cell.find_first_not_of("0123456789") == std::string::npos) return Time(TimeSpec::parse(cell).offset);
  try {
    if (const std::optional<Time> time = parse_date(cell, zone); time && cell.find(':') != std::string::npos)
      return *time;
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("{}: {}, or give that with --zone, or run sacct with SLURM_TIME_FORMAT=%s", cell, error.what()));
  }
  throw InputError(
      fmt::format("expected a time such as 2026-03-01T14:30:00, or Unix seconds, and not '{}'", printable(cell)));
}

}  // namespace

std::vector<std::string> expand_node_list(std::string_view list) {
  std::vector<std::string> all;
  for (const NamePattern& pattern : patterns_of(list)) {
    std::vector<std::string> names(1);
    for (const NamePart& part : pattern) {
      for (const std::string& start : std::exchange(names, {})) {
        if (part.ranges.empty()) names.push_back(start + std::string(part.text));
        for (const NumberRange& range : part.ranges) {
          for (int number = range.first; number <= range.last; ++number)
            names.push_back(fmt::format("{}{}{:0{}}", start, part.text, number, range.digits));
        }
      }
    }
    for (const std::string& name : names) all.emplace_back(trim(name));
  }
  std::sort(all.begin(), all.end());
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

std::vector<Job> parse_jobs(std::string_view bytes, const std::string& source, const TimeZone& zone) {
  const TextTable table(bytes, source, "nodelist", "make it with: sacct -P -o JobID,JobName,User,Start,End,NodeList",
                        "jobname");
  const std::size_t id =
      table.column(table.find_column("jobid") || !table.find_column("jobidraw") ? "jobid" : "jobidraw");
  const std::size_t start = table.column("start");
  const std::size_t end = table.column("end");
  const std::size_t nodes = table.column("nodelist");
  const std::optional<std::size_t> name = table.find_column("jobname");
  const std::optional<std::size_t> user = table.find_column("user");
  // Exports that were joined may overlap, and a job that was running in one has its end in the next.
  std::set<std::string_view> ids;
  std::map<std::pair<std::string_view, std::string_view>, const TextTable::Row*> best_row;
  for (const TextTable::Row& row : table.rows()) {
    ids.insert(row.cells[id]);
    const TextTable::Row*& best = best_row[{row.cells[id], row.cells[start]}];
    if (best == nullptr || is_unset(best->cells[end])) best = &row;
  }

  std::vector<Job> jobs;
  for (const TextTable::Row& row : table.rows()) {
    const std::vector<std::string>& cells = row.cells;
    const std::size_t dot = cells[id].find('.');
    const bool is_step = dot != std::string::npos && ids.contains(cells[id].substr(0, dot));
    if (is_step || to_key(cells[nodes]) == "nodelist" || best_row.at({cells[id], cells[start]}) != &row) continue;
    if (cells[id].empty() || cells[nodes].empty()) table.fail(row, cells[id].empty() ? id : nodes, "it is missing");
    if (is_unset(cells[start]) || is_unset(cells[nodes])) continue;
    std::size_t column = start;
    try {
      const Time from = time_of(cells[start], zone);
      const Time to = is_unset(cells[column = end]) ? Time::max() : time_of(cells[end], zone);
      if (to < from) throw InputError("the job ends before it starts");
      patterns_of(cells[column = nodes]);
      if (to > from)
        jobs.push_back({cells[id], name ? cells[*name] : "", user ? cells[*user] : "", {from, to}, cells[nodes]});
    } catch (const InputError& error) {
      table.fail(row, column, error.what());
    }
  }
  if (jobs.empty()) throw InputError(source + " has no job that has run");
  std::stable_sort(jobs.begin(), jobs.end(), [](const Job& a, const Job& b) { return a.span.from < b.span.from; });
  return jobs;
}

}  // namespace powermeter::check
