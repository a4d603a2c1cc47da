#pragma once

#include <functional>
#include <optional>

#include "analysis/experiment/command_runner.hpp"
#include "analysis/experiment/live_meters.hpp"
#include "analysis/experiment/shared_input.hpp"

namespace powermeter {

inline constexpr std::uint64_t most_runs = 10000;

struct Schedule {
  std::uint64_t warmups = 0;
  std::uint64_t rounds = 1;                           ///< Each runs every job once.
  std::optional<std::chrono::microseconds> max_time;  ///< More rounds follow while they fit in this.
  std::optional<std::chrono::microseconds> idle;
  std::chrono::microseconds cooldown{};
  bool ignores_failure = false;
  /// A single run is reported however it ends. Of several, only those that end well are.
  bool is_single = true;
  bool resumes = false;  ///< The rounds include the runs that there are already.
};

/// Is told how an experiment is getting on.
struct ExperimentObserver {
  std::function<void(const Event&)> on_event;
  std::function<void(const std::string&)> on_warmup{};
  /// With the share that is over. If it is set, pauses wake up to call it.
  std::function<void(double, std::string_view)> on_pause{};
  /// With the share of all runs that is over, and the seconds that the rest may take.
  std::function<void(const Series&, double, double)> on_run{};
  /// With a run that has finished, and what gives all so far. It may throw `Error`.
  std::function<void(const Results&, const std::function<const Results&()>&)> save{};
};

/// Takes the jobs through their schedule, on meters that stay open.
class Experiment {
 public:
  struct Outcome {
    Results results;  ///< Of the runs that finished.
    int status = 0;
    std::string failure;  ///< With no `status`, it is our own and not the command's.
    bool was_interrupted_by_key = false;
  };

  Experiment(LiveMeters& meters, CommandRunner& runner, std::vector<PlannedCommand> jobs, const Schedule& schedule,
             ExperimentObserver observer);

  /// `start` has the meters and the method. `earlier` has runs to go on from.
  Outcome run(const Results& start, std::optional<Results> earlier);

 private:
  /// Unwinds the schedule.
  struct Stop {
    int status = 0;
    std::string reason;
  };

  void identify_meters();
  void run_schedule();
  void measure_idle(std::chrono::microseconds duration);
  void prepare(const PlannedCommand& job);
  void measure(const PlannedCommand& job);
  void keep(const PlannedCommand& job, Measurement run);
  const Results& sum_up();
  [[nodiscard]] std::size_t runs_of(const PlannedCommand& job) const;
  bool wait_for_leftovers(Nanos longest);
  void check_status(const PlannedCommand& job, int status) const;
  [[nodiscard]] bool has_time_for_a_round(std::uint64_t rounds_done) const;
  void report_run(const PlannedCommand& job) const;

  int execute(const Words& command, const PlannedCommand& job, const std::string& label, const std::string& prefix);
  int run_unmeasured(const Words& command, const PlannedCommand& job, const std::string& label);
  void wait_for_meters();
  void wait_for_data();
  void pause(Nanos duration, std::string_view label);
  void wait(const std::function<bool()>& is_over, Nanos between_checks);
  void wait_once(Nanos timeout);
  void report_events();
  void stop_if_signalled() const;

  LiveMeters& meters_;
  CommandRunner& runner_;
  std::vector<PlannedCommand> jobs_;
  Schedule schedule_;
  Outcome outcome_;
  ExperimentObserver observer_;
  std::optional<SharedInput> input_;
  std::optional<Baseline> idle_;
  Json method_;
  std::vector<Warning> of_events_;  // As of the last summing up.
  std::vector<Warning> of_quality_;
  Time began_{};
  bool are_leftovers_lasting_ = false;
  std::uint64_t runs_due_ = 0;
  std::uint64_t runs_done_ = 0;
  Nanos rounds_began_{};
  std::optional<Time> last_command_ended_;
};

}  // namespace powermeter
