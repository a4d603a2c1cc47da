#pragma once

#include <array>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/check/findings.hpp"
#include "analysis/energy/figures_json.hpp"
#include "analysis/energy/warning.hpp"
#include "analysis/results/statistics.hpp"
#include "drivers/stream/source.hpp"

// All that `run` and `report` find. A report is one series of one run, with no command.

namespace powermeter {

inline constexpr int result_format_version = 1;

struct SectionFigures {
  std::string name;
  std::uint64_t count = 0;  ///< How often it was entered.
  Figures figures;
};

struct Measurement {
  Span span;
  Figures figures;
  std::vector<SectionFigures> sections{};
  std::vector<Event> markers{};  ///< Those that are no edge of a section.
  std::uint64_t frames_lost = 0;
  int exit_status = 0;
  std::set<std::string> doubts{};  ///< Why its joules may not be those of its command. Each is a warning's code.
};

/// The runs of one command, with one value for each parameter.
struct Series {
  std::string name;
  std::string command{};
  std::vector<std::pair<std::string, std::string>> parameters{};
  std::vector<Measurement> runs{};
};

struct Baseline {
  Span span;
  Figures figures;
  Variance of_watts;
  std::uint64_t frames_lost = 0;

  /// A baseline is cut into blocks, whose means show its uncertainty better than single values, which hang together.
  static std::vector<Span> blocks_of(const Span& span, double period_seconds);
  static Baseline of(const Span& span, Figures whole, const std::vector<Figures>& blocks);
};

struct DaemonClock {
  std::string port;
  ClockLink link;
};

struct Results {
  std::vector<MeterNames> meters;
  std::vector<Series> series;  ///< Each has a run.
  std::optional<Baseline> idle;
  bool has_runs = false;  ///< Whether runs are listed, even if there is only one.
  std::vector<Warning> warnings;
  std::vector<DaemonClock> daemons{};
  std::optional<check::Verdict> verdict{};

  Json method{};                   ///< Null in those of release 0.1.
  std::uint64_t planned_runs = 0;  ///< For each command.

  /// Gives every run and section its net joules.
  void subtract_idle();

  /// Null if there is none of this name.
  [[nodiscard]] const Series* find(const std::string& name) const;
  /// Of the last run.
  [[nodiscard]] Time end() const;

  /// Takes in later runs of the same meters. They keep the net joules of their own baseline.
  void add_runs(Results later);
  void add_method(const Json& other);
};

enum Measure : std::size_t { in_seconds, in_joules, in_net_joules };
inline constexpr std::array measures{in_seconds, in_joules, in_net_joules};

double amount_of(const Figures& figures, Measure measure);

struct Ratio {
  std::optional<double> value{};
  std::optional<Interval> interval{};  ///< From two runs on each side.
  std::string withheld{};              ///< Why either is missing all the same.
};

using Ratios = std::array<Ratio, 3>;  ///< For each `Measure`.

/// What the runs of a series add up to.
struct Summary {
  Figures mean;
  double energy_delay = 0;
  std::vector<SectionFigures> sections;              ///< Means over the runs that have them.
  std::array<std::optional<Estimate>, 3> estimates;  ///< For each `Measure`, from two runs on.
  Ratios ratios;                                     ///< To the first series.
  std::vector<std::size_t> outliers;                 ///< Indexes of runs, by their joules.
  std::optional<double> drift;
  bool has_doubts = false;
};

Ratios ratios_of(const Summary& ours, const Summary& theirs);

/// One for each series.
std::vector<Summary> summarise(const Results& results);

}  // namespace powermeter
