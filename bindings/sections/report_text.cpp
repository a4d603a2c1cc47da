#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>
#include <powermeter/sections.h>

#include "bindings/sections/report.hpp"
#include "drivers/base/amounts.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::sections {
namespace {

using TextRow = std::vector<std::string>;

std::string percent(double part, double whole) {
  return std::isfinite(part / whole) ? fmt::format("{:.1f}%", 100 * part / whole) : "-";
}

/// A section may last only microseconds.
std::string fine_amount(double value, std::string_view unit) {
  return needs_prefix(value, unit) ? with_unit(value, unit) : format_amount(value);
}

std::string with_prefix(double amount, std::string_view unit) {
  constexpr std::array prefixes{"", "k", "M", "G", "T", "P"};
  std::size_t prefix = 0;
  for (; amount >= 1000 && prefix + 1 < prefixes.size(); ++prefix) amount /= 1000;
  return fmt::format("{:.4g} {}{}", amount, prefixes.at(prefix), unit);
}

std::string work_per_joule(const Cost& cost) {
  std::string text;
  for (const auto& [amount, unit] : {std::pair{cost.work.flops, "flop"}, {cost.work.bytes, "B"}}) {
    if (std::isnan(cost.per_joule(amount))) continue;
    text += (text.empty() ? "" : ", ") + with_prefix(cost.per_joule(amount), unit);
  }
  return text.empty() ? "-" : text;
}

class TextReport {
 public:
  explicit TextReport(const JobCosts& job) : job_(job) {
    has_work_ = std::any_of(job.sections.begin(), job.sections.end(), [](const auto& entry) {
      return entry.second.inclusive.work.flops + entry.second.inclusive.work.bytes > 0;
    });
  }

  std::string write(int level) {
    add_headline();
    std::vector<TextRow> rows = rows_of(job_.sections);
    rows.push_back({"(in no section)", "", "", "", "", ""});
    add_cells(job_.outside, rows.back());
    add_table("", rows);
    for (const ProcessCosts& process : job_.processes) {
      const std::string rank = fmt::format("Rank {} on {}", process.rank, printable(process.host));
      if (level >= POWERMETER_BY_PROCESS) add_table(rank, rows_of(process.sections));
      for (std::size_t thread = 0; level >= POWERMETER_BY_THREAD && thread < process.threads.size(); ++thread)
        add_table(fmt::format("{}, thread {}", rank, thread), rows_of(process.threads[thread]));
    }
    add_notes(level);
    for (const Warning& warning : job_.warnings) text_ += "powermeter: warning: " + warning.text + '\n';
    return text_;
  }

 private:
  void add_headline() {
    const Cost& total = job_.total;
    text_ = fmt::format("\nSections on {}\n  {} in {}, {} mean\n",
                        job_.meters.size() == 1 ? job_.meters.front().name : count_of(job_.meters.size(), "meter"),
                        with_unit(total.joules, "J"), with_unit(total.seconds, "s"), with_unit(total.mean_watts, "W"));
    if (job_.meters.size() == 1) return;
    std::vector<TextRow> rows{{"Meter", "Seconds", "Joules"}};
    for (const MeterCosts& meter : job_.meters)
      rows.push_back({meter.name, format_amount(meter.total.seconds), format_amount(meter.total.joules)});
    text_ += '\n' + format_columns(rows, {2, true});
  }

  void add_cells(const Cost& cost, TextRow& row) const {
    row.insert(row.end(), {fine_amount(cost.seconds, "s"), fine_amount(cost.joules, "J"),
                           percent(cost.joules, job_.total.joules), fine_amount(cost.mean_watts, "W")});
  }

  std::vector<TextRow> rows_of(const SectionCosts& sections) {
    std::vector<TextRow> rows{
        {"Section", "Calls", "Seconds", "Joules", "Share", "Mean W", "Excl. s", "Excl. J", "Share", "Mean W"}};
    if (has_work_) rows.front().emplace_back("For a joule");
    for (const auto& [name, cost] : sections) {
      const bool is_uncovered = cost.inclusive.has_holes && !std::isnan(cost.inclusive.joules);
      has_short_ = has_short_ || cost.is_too_short;
      has_uncovered_ = has_uncovered_ || is_uncovered;
      TextRow& row = rows.emplace_back(TextRow{
          job_.names[name] + (cost.is_too_short ? " *" : "") + (is_uncovered ? " !" : ""), std::to_string(cost.calls)});
      add_cells(cost.inclusive, row);
      add_cells(cost.exclusive, row);
      if (has_work_) row.push_back(work_per_joule(cost.inclusive));
    }
    return rows;
  }

  void add_table(const std::string& title, const std::vector<TextRow>& rows) {
    if (rows.size() > 1) text_ += '\n' + (title.empty() ? "" : title + '\n') + format_columns(rows, {2, true});
  }

  void add_notes(int level) {
    double period = 0;
    bool has_overlap = false;
    for (const MeterCosts& meter : job_.meters) {
      period = std::fmax(period, meter.period_seconds);
      has_overlap = has_overlap || meter.has_overlap;
    }
    text_ += '\n';
    if (has_short_) {
      text_ += fmt::format(
          "  * Too short for the meter, which gives a value every {:.5g} ms: its joules are mixed with those around "
          "it.\n",
          1e3 * period);
    }
    if (has_uncovered_)
      text_ += "  ! The meter has no values for part of its time, and those joules are not counted.\n";
    if (!has_overlap) return;
    text_ +=
        "  Threads overlapped on a meter. A section's joules are all of the meter's while any thread had it open.\n";
    text_ += fmt::format(
        "  Exclusive joules{} share each moment equally among the threads in a section, so it counts once.\n",
        level > POWERMETER_BASIC ? ", and all of a rank's or thread's," : "");
  }

  const JobCosts& job_;
  bool has_work_ = false;
  bool has_short_ = false;
  bool has_uncovered_ = false;
  std::string text_;
};

}  // namespace

std::string report_text(const JobCosts& job, int level) {
  return TextReport(job).write(level);
}

}  // namespace powermeter::sections
