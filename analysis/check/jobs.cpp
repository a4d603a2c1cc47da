#include "analysis/check/jobs.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "analysis/check/node_list.hpp"
#include "analysis/check/sacct_table.hpp"
#include "drivers/base/csv_record.hpp"
#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::check {
namespace {

using namespace std::chrono_literals;

/// [DAYS-][HH:]MM:SS, or seconds.
std::optional<Micros> parse_elapsed(std::string_view text) {
  const std::size_t dash = text.find('-') + 1;
  double seconds = 0;
  for (const std::string_view part : split(text.substr(dash), ':'))
    seconds = 60 * seconds + parse_number(part).value_or(std::nan(""));
  seconds += dash == 0 ? 0 : 86400 * parse_number(text.substr(0, dash - 1)).value_or(std::nan(""));
  return seconds >= 0 && seconds < 1e9 ? std::optional(to_micros(seconds)) : std::nullopt;
}

class JobReader {
 public:
  JobReader(std::string_view bytes, std::string source, const JobDates& dates)
      : table_(bytes, source), source_(std::move(source)), dates_(dates), order_(dates.order) {}

  JobsFile read() {
    file_.has_users = user_.has_value();
    file_.has_accounts = account_.has_value();
    if (order_ == DateOrder::unknown) find_date_order();
    // Exports that were joined may overlap, and a job that was running in one has its end in the next.
    std::set<std::array<std::string_view, 2>> ids;
    std::map<std::array<std::string_view, 3>, const Row*> best_row;
    for (const Row& row : table_.rows()) {
      if (!row.fault.empty()) continue;
      ids.insert({cell(row, cluster_), cell(row, id_)});
      const Row*& best = best_row[{cell(row, cluster_), cell(row, id_), cell(row, start_)}];
      if (best == nullptr || is_unset(cell(*best, end_))) best = &row;
    }
    std::vector<std::string> faults;
    for (const Row& row : table_.rows()) {
      try {
        if (!row.fault.empty()) throw InputError(row.fault);
        const std::string_view id = cell(row, id_);
        const bool is_step =
            id.find('.') != std::string_view::npos && ids.contains({cell(row, cluster_), id.substr(0, id.find('.'))});
        if (!is_step && best_row.at({cell(row, cluster_), id, cell(row, start_)}) == &row) add_job(row);
      } catch (const InputError& error) {
        faults.push_back(fmt::format("row {}: {}", row.number, error.what()));
        file_.left_out.push_back({row.fault.empty() ? row.cells[id_] : "", faults.back()});
      }
    }
    if (file_.jobs.empty())
      throw InputError(source_ + (faults.empty() ? " has no job that has run" : ", " + faults.front()));
    constexpr std::size_t most_named = 10;
    for (const std::string& fault : std::span(faults).first(std::min(faults.size(), most_named)))
      file_.warnings.push_back({"job_unread", fmt::format("{}, {}; it is left out", source_, fault), true});
    if (faults.size() > most_named)
      file_.warnings.push_back(
          {"job_unread", fmt::format("so are {} more rows, which --json lists", faults.size() - most_named), true});
    std::stable_sort(file_.jobs.begin(), file_.jobs.end(),
                     [](const Job& a, const Job& b) { return a.span.from < b.span.from; });
    return std::move(file_);
  }

 private:
  using Row = SacctTable::Row;

  static std::string_view cell(const Row& row, std::optional<std::size_t> column) {
    return column ? std::string_view(row.cells[*column]) : "";
  }

  [[nodiscard]] std::size_t needed(std::initializer_list<std::string_view> titles) const {
    if (const std::optional<std::size_t> column = table_.column(titles)) return *column;
    throw InputError(
        fmt::format("{} has no column '{}'; make it with: sacct -P -o JobID,JobName,User,Start,End,NodeList", source_,
                    *titles.begin()));
  }

  /// If the dates do not show it, the logs may: the other order is at least four weeks off.
  void find_date_order() {
    std::vector<WrittenDate> dates;
    for (const Row& row : table_.rows()) {
      for (const std::size_t column : {start_, end_}) {
        const bool may_be_open = row.fault.empty() && row.cells[column].find_first_of("/-") < 4;
        const std::optional<WrittenDate> date = may_be_open ? WrittenDate::scan(row.cells[column]) : std::nullopt;
        if (date && date->day_first != date->month_first) dates.push_back(*date);
      }
    }
    order_ = order_shown_by(dates);
    const std::optional<Time> near =
        order_ == DateOrder::unknown && !dates.empty() && dates_.near ? dates_.near() : std::nullopt;
    const auto is_near = [&](std::optional<std::chrono::days> WrittenDate::*day) {
      return std::any_of(dates.begin(), dates.end(), [&](const WrittenDate& date) {
        return std::chrono::abs(Time((date.*day).value()) - near.value()) < std::chrono::days(7);
      });
    };
    if (!near || is_near(&WrittenDate::day_first) == is_near(&WrittenDate::month_first)) return;
    order_ = is_near(&WrittenDate::day_first) ? DateOrder::day_first : DateOrder::month_first;
    file_.warnings.push_back(Warning::note(
        fmt::format("The dates in {} are read with the {} first, as the logs' time suggests; --date-order sets that",
                    source_, order_ == DateOrder::day_first ? "day" : "month")));
  }

  [[nodiscard]] std::vector<Time> moments_in(std::string_view text, std::string_view title) const {
    const std::optional<double> number = parse_number(with_decimal_point(std::string(text)));
    if (number && !may_be_serial_day(*number) && *number >= 0 && *number < 1e11 &&
        (*number > 1e8 || *number == std::floor(*number)))
      return {Time(to_micros(*number))};
    const std::optional<WrittenDate> date =
        number && may_be_serial_day(*number) ? WrittenDate::of_serial(*number) : WrittenDate::scan(text);
    if (!date || !date->has_day() || !date->time_of_day)
      throw InputError(fmt::format("its {} is '{}'; expected a time such as 2026-03-01T14:30:00, or Unix seconds",
                                   title, printable(text)));
    std::vector<Time> moments = date->moments(dates_.zone, order_);
    for (Time& time : moments) time = number ? std::chrono::round<std::chrono::seconds>(time) : time;
    return moments;
  }

  /// When summer time ends, a local time may be two. The job's length can tell which.
  [[nodiscard]] Span span_of(const Row& row, std::optional<Micros> length) const {
    const std::vector<Time> starts = moments_in(cell(row, start_), "start");
    const std::vector<Time> ends =
        is_unset(cell(row, end_)) ? std::vector{Time::max()} : moments_in(cell(row, end_), "end");
    std::vector<Span> spans;
    for (const Time from : starts) {
      for (const Time to : ends) {
        const bool has_choice = starts.size() * ends.size() > 1 && length && to != Time::max();
        if (to >= from && (!has_choice || std::chrono::abs(to - from - *length) < 2min)) spans.push_back({from, to});
      }
    }
    if (spans.size() == 1) return spans.front();
    if (starts.size() == 1 && ends.size() == 1) throw InputError("the job ends before it starts");
    throw InputError(
        fmt::format("{}: that local time occurs {}; check --zone, add Elapsed, or run sacct with SLURM_TIME_FORMAT=%s",
                    cell(row, starts.size() != 1 ? start_ : end_), starts.empty() || ends.empty() ? "never" : "twice"));
  }

  [[nodiscard]] double cpus_of(const Row& row) const {
    if (cpus_) return parse_number(cell(row, cpus_)).value_or(0);
    for (const std::string_view item : split(cell(row, resources_), ',')) {
      if (item.starts_with("cpu=")) return parse_number(item.substr(4)).value_or(0);
    }
    return 0;
  }

  void add_job(const Row& row) {
    const auto text = [&](std::optional<std::size_t> column) { return std::string(cell(row, column)); };
    if (row.cells[id_].empty()) throw InputError("its JobID is missing");
    if ((is_unset(text(start_)) && !text(start_).empty()) || (is_unset(text(nodes_)) && !text(nodes_).empty()) ||
        (text(start_).empty() && text(nodes_).empty()))
      return file_.left_out.push_back({text(id_), "it never ran"});
    const std::optional<Micros> elapsed = parse_elapsed(cell(row, elapsed_));
    const Micros suspended = parse_elapsed(cell(row, suspended_)).value_or(0us);
    Job job{{text(id_), text(name_), text(user_), text(account_), text(cluster_), suspended, text(nodes_)},
            span_of(row, elapsed ? std::optional(*elapsed + suspended) : std::nullopt)};
    job.cpus_on_a_node = std::clamp(cpus_of(row), 0.0, 1e9) / static_cast<double>(NodeList(job.facts.node_list).size());
    if (job.span.is_empty()) return file_.left_out.push_back({text(id_), "it lasted under a second"});
    // Elapsed leaves out the time in which it was suspended. A spreadsheet may have cut off the seconds.
    if (!suspended_ && elapsed >= 1s && job.span.to != Time::max() && job.span.length() > *elapsed + 2min &&
        cell(row, elapsed_).find(':') != cell(row, elapsed_).rfind(':'))
      job.facts.suspended = job.span.length() - *elapsed;
    file_.jobs.push_back(std::move(job));
  }

  SacctTable table_;
  std::string source_;
  const JobDates& dates_;
  DateOrder order_;
  JobsFile file_;
  std::size_t id_ = needed({"jobid", "jobidraw"});
  std::size_t start_ = needed({"start"});
  std::size_t end_ = needed({"end"});
  std::size_t nodes_ = needed({"nodelist"});
  std::optional<std::size_t> name_ = table_.column({"jobname"});
  std::optional<std::size_t> user_ = table_.column({"user"});
  std::optional<std::size_t> account_ = table_.column({"account"});
  std::optional<std::size_t> cluster_ = table_.column({"cluster"});
  std::optional<std::size_t> cpus_ = table_.column({"alloccpus", "ncpus"});
  std::optional<std::size_t> resources_ = table_.column({"alloctres"});
  std::optional<std::size_t> elapsed_ = table_.column({"elapsed", "elapsedraw"});
  std::optional<std::size_t> suspended_ = table_.column({"suspended"});
};

}  // namespace

JobsFile parse_jobs(std::string_view bytes, const std::string& source, const JobDates& dates) {
  return JobReader(bytes, source, dates).read();
}

}  // namespace powermeter::check
