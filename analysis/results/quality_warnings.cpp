#include "analysis/results/quality_warnings.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "analysis/logs/time_spec.hpp"
#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

constexpr std::uint64_t fewest_samples = 10;
// A fast meter has many samples in less, but starting a process and the link's own delay then weigh too much.
constexpr double shortest_seconds = 0.1;

bool is_brief(const Figures& figures) {
  // A line with no values at all is a matter of coverage.
  const auto is_sparse = [](const MeterFigures& meter) {
    return std::all_of(meter.lines.begin(), meter.lines.end(),
                       [](const LineFigures& line) { return line.samples < fewest_samples; });
  };
  return figures.seconds < shortest_seconds || std::any_of(figures.meters.begin(), figures.meters.end(), is_sparse);
}

/// Of the lines that have holes.
double least_coverage(const Figures& figures) {
  double least = 1 - figures.total.in_holes;
  for (const MeterFigures& meter : figures.meters) {
    for (const LineFigures& line : meter.lines) least = line.has_holes() ? std::min(least, line.coverage) : least;
  }
  return least;
}

bool lacks_percentiles(const Figures& figures) {
  return std::any_of(figures.meters.begin(), figures.meters.end(), [](const MeterFigures& meter) {
    return std::any_of(meter.lines.begin(), meter.lines.end(), [](const LineFigures& line) {
      return line.samples > 0 && !line.percentiles && !std::isnan(line.peak_watts);
    });
  });
}

/// The first few names.
template <typename Predicate>
std::string sections_where(const Series& series, Predicate holds) {
  constexpr std::size_t most_named = 3;
  std::vector<std::string> names;
  for (const Measurement& run : series.runs) {
    for (const SectionFigures& section : run.sections) {
      if (names.size() > most_named || !holds(section.figures)) continue;
      const std::string name = "'" + printable(section.name) + "'";
      if (std::count(names.begin(), names.end(), name) == 0) names.push_back(names.size() < most_named ? name : "...");
    }
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

template <typename Predicate>
std::size_t count_runs(const std::vector<const Figures*>& runs, Predicate is_flawed) {
  return static_cast<std::size_t>(std::count_if(runs.begin(), runs.end(), is_flawed));
}

std::string name_runs(const std::string& subject, std::size_t count, std::size_t runs) {
  return runs == 1 ? subject : fmt::format("{} ({} of {} times)", subject, count, runs);
}

class QualityWarnings {
 public:
  explicit QualityWarnings(std::span<const MeterNames> meters) : names_(full_line_names(meters)) {}

  void check(const std::vector<const Figures*>& runs, const std::string& subject, bool has_cut_edges) {
    const Figures mean = mean_of(runs);
    if (const std::size_t count = count_runs(runs, [](const Figures* run) { return is_brief(*run); });
        count > 0 && has_cut_edges) {
      add("too_short",
          fmt::format(
              "{} is too short to measure well: it spans {} in {:.3f} s, and too few samples make a rough figure",
              name_runs(subject, count, runs.size()), count_of(mean.total.samples / runs.size(), "sample"),
              mean.seconds),
          true);
    }
    check_coverage(runs, subject);
    if (const std::size_t count = count_runs(runs, [](const Figures* run) { return run->total.clipped > 0; })) {
      add("clipped",
          fmt::format("{} has {} on {}: it was beyond its sensor's range, so the joules are not known",
                      name_runs(subject, count, runs.size()), count_of(mean.total.clipped, "clipped sample"),
                      lines_where(mean, [](const LineFigures& line) { return line.clipped > 0; })),
          true);
    }
    std::string lone;
    const std::size_t with_lone_values = count_runs(runs, [&](const Figures* run) {
      const std::string text = describe_lone(*run);
      if (lone.empty()) lone = text;
      return !text.empty();
    });
    if (with_lone_values > 0)
      add("lone_value", fmt::format("{} has {}", name_runs(subject, with_lone_values, runs.size()), lone), false);
    const std::string negative = lines_where(mean, [](const LineFigures& line) { return line.mean_watts < -0.5; });
    if (!negative.empty()) {
      add("negative_watts",
          fmt::format("{} has negative watts on {}: check the wiring and the calibration", subject, negative), false);
    }
  }

  void check_coverage(const std::vector<const Figures*>& runs, const std::string& subject) {
    const Figures mean = mean_of(runs);
    const std::string dead = lines_where(mean, std::mem_fn(&LineFigures::is_dead));
    if (!dead.empty())
      add("no_values",
          fmt::format("{} has no values on {}, so its coverage is 0%, and the total lacks those joules", subject, dead),
          true);
    if (const std::size_t count = count_runs(
            runs, [](const Figures* run) { return !run->has_no_holes() && run->total.counted_seconds > 0; })) {
      double worst = 1;
      for (const Figures* const run : runs) worst = std::min(worst, least_coverage(*run));
      const std::string lines = lines_where(mean, std::mem_fn(&LineFigures::has_holes));
      add("short_coverage",
          fmt::format("{} has a coverage of only {} on {}: time in a hole, or beyond the data, has no energy",
                      name_runs(subject, count, runs.size()),
                      format_coverage(worst) + (count > 1 || lines.find(',') != std::string::npos ? " at worst" : ""),
                      lines.empty() ? "its total" : lines),
          true);
    }
    if (const std::size_t count = count_runs(runs, [](const Figures* run) { return run->total.estimated > 0; })) {
      double worst = 0;
      for (const Figures* const run : runs) worst = std::max(worst, run->total.estimated);
      const std::string lines = lines_where(mean, [](const LineFigures& line) { return line.estimated > 0; });
      add("estimated",
          fmt::format("in {}, {}{} of {} is estimated: where values are missing, the next one stands for their time",
                      name_runs(subject, count, runs.size()),
                      count > 1 || lines.find(',') != std::string::npos || lines == "every line" ? "up to " : "",
                      format_share(worst), lines),
          true);
    }
  }

  void check_losses(std::uint64_t frames, const std::string& subject) {
    if (frames == 0) return;
    add("frames_lost", fmt::format("{} lost about {}", subject, count_of(frames, "frame")), true);
  }

  void check_doubts(const Series& series, const std::string& subject) {
    for (const auto& [code, what] :
         {std::pair{"left_running",
                    "left work running in the background, whose joules it lacks; make the command wait for it"},
          {"beside_other_work", "ran beside what an earlier command had left running, and is billed for that"},
          {"run_was_stopped", "was measured while `run` was stopped, so its end and its joules are not known"}}) {
      std::vector<std::size_t> numbers;
      for (std::size_t at = 0; at < series.runs.size(); ++at) {
        if (series.runs[at].doubts.contains(code)) numbers.push_back(at + 1);
      }
      if (numbers.empty()) continue;
      const std::string which = series.runs.size() == 1
                                    ? ""
                                    : fmt::format(" (run {})", printable(fmt::format("{}", fmt::join(numbers, ", "))));
      add(code, fmt::format("{}{} {}", subject, which, what), true);
    }
  }

  void check_series(const Series& series, const Summary& summary, const std::string& subject) {
    std::uint64_t lost = 0;
    std::size_t failed = 0;
    for (const Measurement& run : series.runs) {
      lost += run.frames_lost;
      failed += run.exit_status != 0 ? 1 : 0;
    }
    check_losses(lost, subject);
    check_doubts(series, subject);

    if (failed > 0) {
      add("command_failed",
          series.runs.size() == 1
              ? fmt::format("{} ended with status {}", subject, series.runs.front().exit_status)
              : fmt::format("{} failed {} of {} times, and those are counted", subject, failed, series.runs.size()),
          false);
    }
    const std::string brief =
        sections_where(series, [](const Figures& figures) { return is_brief(figures) && figures.has_no_holes(); });
    if (!brief.empty()) add("section_too_short", "some sections span too few samples to measure well: " + brief, false);
    const std::string uncovered =
        sections_where(series, [](const Figures& figures) { return !figures.has_no_holes(); });
    if (!uncovered.empty())
      add("short_coverage",
          "some sections reach into a hole or beyond the data, and that time has no energy: " + uncovered, true);
    const std::string crowded = sections_where(series, lacks_percentiles);
    if (!crowded.empty())
      add("no_percentiles", "so many long sections are open at once that some have no percentiles: " + crowded, false);
    if (!summary.outliers.empty()) {
      std::vector<std::size_t> numbers = summary.outliers;
      for (std::size_t& number : numbers) ++number;
      add("outlier",
          fmt::format("{} has {} among its joules (run {}), counted all the same; try a quieter machine, or --warmup",
                      subject, count_of(numbers.size(), "outlier"),
                      printable(fmt::format("{}", fmt::join(numbers, ", ")))),
          false);
    }
    if (summary.drift) {
      add("drift",
          fmt::format(
              "{} has a drift of {:+.1f}% in its joules from first to last, which the interval does not allow for; "
              "try --warmup or --cooldown",
              subject, 100 * *summary.drift),
          false);
    }
  }

  std::vector<Warning> take() { return std::move(warnings_); }

 private:
  [[nodiscard]] std::string describe_lone(const Figures& figures) const {
    std::vector<LoneValue> values;
    for (std::size_t first_line = 0; const MeterFigures& meter : figures.meters) {
      for (LoneValue value : meter.lone_values) {
        value.line += first_line;
        keep_if_weighty(values, value);
      }
      first_line += meter.lines.size();
    }
    return describe_lone_values(
        values, std::isnan(figures.total.joules) ? figures.meters[0].lines[0].joules : figures.total.joules, names_);
  }

  template <typename Predicate>
  [[nodiscard]] std::string lines_where(const Figures& figures, Predicate holds) const {
    std::vector<std::string> names;
    std::size_t index = 0;
    for (const MeterFigures& meter : figures.meters) {
      for (const LineFigures& line : meter.lines) {
        if (holds(line)) names.push_back(printable(names_[index]));
        ++index;
      }
    }
    constexpr std::size_t most_named = 16;
    if (names.size() == index && index > 1) return "every line";
    const std::string more = names.size() > most_named ? fmt::format(" and {} more", names.size() - most_named) : "";
    names.resize(std::min(names.size(), most_named));
    return fmt::format("{}{}", fmt::join(names, ", "), more);
  }

  void add(const char* code, std::string text, bool fails_strict) {
    warnings_.push_back({code, std::move(text), fails_strict});
  }

  std::vector<std::string> names_;
  std::vector<Warning> warnings_;
};

}  // namespace

std::vector<Warning> coverage_warnings(const Figures& figures, std::span<const MeterNames> meters,
                                       const std::string& subject) {
  QualityWarnings quality(meters);
  quality.check_coverage({&figures}, subject);
  return quality.take();
}

std::vector<Warning> quality_warnings(const Results& results, std::string_view subject, bool has_cut_edges) {
  QualityWarnings quality(results.meters);
  if (results.idle && !results.idle->figures.meters.empty()) {
    quality.check({&results.idle->figures}, "the idle baseline", true);
    quality.check_losses(results.idle->frames_lost, "the idle baseline");
  }
  const std::vector<Summary> summaries = summarise(results);
  for (std::size_t index = 0; index < summaries.size(); ++index) {
    const Series& series = results.series[index];
    const std::string name = summaries.size() > 1 ? "'" + printable(series.name) + "'" : std::string(subject);
    std::vector<const Figures*> runs;
    for (const Measurement& run : series.runs) runs.push_back(&run.figures);
    quality.check(runs, name, has_cut_edges);
    quality.check_series(series, summaries[index], name);
  }
  return quality.take();
}

void renew_quality_warnings(Results& results) {
  // Those of a report are about its log, and release 0.1 gave no codes.
  const auto lacks_code = [](const Warning& warning) { return warning.code == "saved"; };
  if (results.series.front().command.empty()) return;
  std::vector<Warning> fresh = quality_warnings(results, "the run", true);
  std::erase_if(results.warnings, [&](const Warning& old) {
    const auto is_of_its_kind = [&](const Warning& any) {
      return any.code == old.code || (lacks_code(old) && any.text == old.text);
    };
    // Only the sitting that measured a baseline, or met a lone value, can tell of it.
    const bool is_lasting = old.code == "lone_value" || old.text.find("the idle baseline") != std::string::npos;
    return !is_lasting &&
           (old.code == "outlier" || old.code == "drift" || std::any_of(fresh.begin(), fresh.end(), is_of_its_kind));
  });
  for (Warning& warning : fresh) add_if_new(results.warnings, std::move(warning));
}

bool fails_strict_by_code(std::string_view code) {
  constexpr std::array<std::string_view, 15> codes{
      "estimated",    "short_coverage",    "hole",           "no_values",    "frames_lost", "line_errors",
      "clipped",      "impossible_value",  "too_short",      "rows_missing", "log_removed", "total_withheld",
      "left_running", "beside_other_work", "run_was_stopped"};
  return std::count(codes.begin(), codes.end(), code) > 0;
}

std::string format_share(double share) {
  return share > 0 && share < 0.0005 ? "under 0.1%" : format_coverage(share);
}

std::string describe_coverage(const LineFigures& figures) {
  return format_coverage(figures.coverage) +
         (figures.estimated > 0 ? ", and " + format_share(figures.estimated) + " estimated" : "");
}

Warning means_warning(Time until) {
  return {"means",
          fmt::format("up to {} the store has only one-second means, which give joules but no peaks or percentiles",
                      format_time(until))};
}

std::string format_coverage(double coverage) {
  return coverage >= 1 ? "100%" : fmt::format("{:.1f}%", std::min(100 * coverage, 99.9));
}

}  // namespace powermeter
