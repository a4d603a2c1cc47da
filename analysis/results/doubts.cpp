#include "analysis/results/doubts.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "drivers/core/text.hpp"

namespace powermeter {
namespace {

constexpr std::uint64_t fewest_samples = 10;
// A fast meter has many samples in less, but starting a process and the link's own delay then weigh too much.
constexpr double shortest_seconds = 0.1;

bool is_brief(const Figures& figures) {
  // A line with no values at all is a matter of coverage.
  const auto is_sparse = [](const MeterFigures& meter) {
    return std::all_of(meter.lines.begin(), meter.lines.end(),
                       [](const Tally& line) { return line.samples < fewest_samples; });
  };
  return figures.seconds < shortest_seconds || std::any_of(figures.meters.begin(), figures.meters.end(), is_sparse);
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

class Doubter {
 public:
  explicit Doubter(const Results& results) : names_(full_line_names(results.meters)) {}

  void check(const std::vector<const Figures*>& runs, const std::string& subject, bool has_cut_edges) {
    const auto where = [&](auto is_flawed) {
      return static_cast<std::size_t>(std::count_if(runs.begin(), runs.end(), is_flawed));
    };
    const auto name = [&](std::size_t count) {
      return runs.size() == 1 ? subject : fmt::format("{} ({} of {} times)", subject, count, runs.size());
    };
    const Figures mean = mean_of(runs);
    if (const std::size_t count = where([](const Figures* run) { return is_brief(*run); });
        count > 0 && has_cut_edges) {
      add(fmt::format(
              "{} is too short to measure well: it spans {} in {:.3f} s, and too few samples make a rough figure",
              name(count), count_of(mean.total.samples / runs.size(), "sample"), mean.seconds),
          true);
    }
    if (const std::size_t count = where([](const Figures* run) { return run->total.coverage < 1; })) {
      const std::string lines = lines_where(mean, [](const Tally& line) { return line.coverage < 1; });
      double worst = 1;
      for (const Figures* const run : runs) worst = std::min(worst, run->total.coverage);
      add(fmt::format("{} has a coverage of only {} on {}: time in a hole, or beyond the data, is not billed",
                      name(count), format_coverage(worst) + (count > 1 ? " at worst" : ""), lines),
          true);
    }
    if (const std::size_t count = where([](const Figures* run) { return run->total.clipped > 0; })) {
      add(fmt::format("{} has {} on {}: it was beyond its sensor's range, so the joules are not known", name(count),
                      count_of(mean.total.clipped, "clipped sample"),
                      lines_where(mean, [](const Tally& line) { return line.clipped > 0; })),
          true);
    }
    std::string lone;
    const std::size_t with_lone_values = where([&](const Figures* run) {
      const std::string text = describe_lone(*run);
      if (lone.empty()) lone = text;
      return !text.empty();
    });
    if (with_lone_values > 0) add(fmt::format("{} has {}", name(with_lone_values), lone), false);
    const std::string negative = lines_where(mean, [](const Tally& line) { return line.mean_watts < -0.5; });
    if (!negative.empty()) {
      add(fmt::format("{} has negative watts on {}: check the wiring and the calibration", subject, negative), false);
    }
  }

  void check_losses(std::uint64_t frames, const std::string& subject) {
    if (frames == 0) return;
    add(fmt::format("{} lost about {}; a gap too short to be a hole is billed at the next value", subject,
                    count_of(frames, "frame")),
        true);
  }

  void check_series(const Series& series, const Summary& summary, const std::string& subject) {
    std::uint64_t lost = 0;
    std::size_t failed = 0;
    for (const Measurement& run : series.runs) {
      lost += run.frames_lost;
      failed += run.exit_status != 0 ? 1 : 0;
    }
    check_losses(lost, subject);
    if (failed > 0) {
      add(series.runs.size() == 1
              ? fmt::format("{} ended with status {}", subject, series.runs.front().exit_status)
              : fmt::format("{} failed {} of {} times, and those are counted", subject, failed, series.runs.size()),
          false);
    }
    const std::string brief =
        sections_where(series, [](const Figures& figures) { return is_brief(figures) && figures.total.coverage == 1; });
    if (!brief.empty()) add("some sections span too few samples to measure well: " + brief, false);
    const std::string uncovered =
        sections_where(series, [](const Figures& figures) { return figures.total.coverage < 1; });
    if (!uncovered.empty())
      add("some sections reach into a hole or beyond the data, and that time is not billed: " + uncovered, true);
    if (!summary.outliers.empty()) {
      std::vector<std::size_t> numbers = summary.outliers;
      for (std::size_t& number : numbers) ++number;
      add(fmt::format("{} has {} among its joules (run {}), counted all the same; try a quieter machine, or --warmup",
                      subject, count_of(numbers.size(), "outlier"),
                      printable(fmt::format("{}", fmt::join(numbers, ", ")))),
          false);
    }
    if (summary.drift) {
      add(fmt::format(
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
    return describe_lone_values(values, figures.total.joules, names_);
  }

  template <typename Predicate>
  [[nodiscard]] std::string lines_where(const Figures& figures, Predicate holds) const {
    std::vector<std::string> names;
    std::size_t index = 0;
    for (const MeterFigures& meter : figures.meters) {
      for (const Tally& line : meter.lines) {
        if (holds(line)) names.push_back(printable(names_[index]));
        ++index;
      }
    }
    return names.size() == index && index > 1 ? "every line" : fmt::format("{}", fmt::join(names, ", "));
  }

  void add(std::string text, bool fails_strict) { warnings_.push_back({std::move(text), fails_strict}); }

  std::vector<std::string> names_;
  std::vector<Warning> warnings_;
};

}  // namespace

std::vector<Warning> find_doubts(const Results& results, std::string_view subject, bool has_cut_edges) {
  Doubter doubter(results);
  if (results.idle) {
    doubter.check({&results.idle->figures}, "the idle baseline", true);
    doubter.check_losses(results.idle->frames_lost, "the idle baseline");
  }
  const std::vector<Summary> summaries = summarise(results);
  for (std::size_t index = 0; index < summaries.size(); ++index) {
    const Series& series = results.series[index];
    const std::string name = summaries.size() > 1 ? "'" + printable(series.name) + "'" : std::string(subject);
    std::vector<const Figures*> runs;
    for (const Measurement& run : series.runs) runs.push_back(&run.figures);
    doubter.check(runs, name, has_cut_edges);
    doubter.check_series(series, summaries[index], name);
  }
  std::vector<Warning> warnings = doubter.take();
  if (results.meters.size() > 1) {
    warnings.push_back(
        {"the total adds up several meters. Wall power already holds the DC rails behind it, so where "
         "they overlap, read the subtotals or choose with --lines"});
  }
  return warnings;
}

std::string format_coverage(double coverage) {
  return coverage >= 1 ? "100%" : fmt::format("{:.1f}%", std::min(100 * coverage, 99.9));
}

}  // namespace powermeter
