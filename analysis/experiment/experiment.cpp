#include "analysis/experiment/experiment.hpp"

#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>

#include "analysis/logs/logged_runs.hpp"
#include "analysis/results/event_warnings.hpp"
#include "analysis/results/method.hpp"
#include "analysis/results/quality_warnings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/recording/run_folder.hpp"

namespace powermeter {

using namespace std::chrono_literals;

constexpr Nanos longest_wait_for_leftovers = 30s;

Experiment::Experiment(LiveMeters& meters, CommandRunner& runner, std::vector<PlannedCommand> jobs,
                       const Schedule& schedule, ExperimentObserver observer)
    : meters_(meters), runner_(runner), jobs_(std::move(jobs)), schedule_(schedule), observer_(std::move(observer)) {}

Experiment::Outcome Experiment::run(const Results& start, std::optional<Results> earlier) {
  Results& results = outcome_.results = std::move(earlier).value_or(start);
  method_ = start.method;
  results.meters = start.meters;
  results.has_runs = !schedule_.is_single;
  std::erase_if(results.warnings, [](const Warning& warning) { return warning.code == "stopped"; });
  std::uint64_t most_so_far = 0;
  for (const PlannedCommand& job : jobs_) most_so_far = std::max<std::uint64_t>(most_so_far, runs_of(job));
  schedule_.rounds =
      schedule_.resumes ? std::max(schedule_.rounds, results.planned_runs) : schedule_.rounds + most_so_far;
  if (schedule_.rounds * jobs_.size() > most_runs)
    throw InputError("that is more than the limit of 10,000 runs in all");
  results.planned_runs = schedule_.is_single ? 0 : schedule_.rounds;
  for (const PlannedCommand& job : jobs_)
    runs_due_ += schedule_.rounds - std::min<std::uint64_t>(runs_of(job), schedule_.rounds);
  if (runs_due_ == 0) return std::move(outcome_);
  if (!schedule_.is_single || schedule_.warmups > 0) input_.emplace();
  runner_.accept_leftovers();

  // Markers of the command reach us and any recorder around us, and those of other programs do not.
  const std::string channel = fmt::format("run-{}-{}", ::getpid(), boot_time().count());
  for (PlannedCommand& job : jobs_) {
    job.environment.push_back(fmt::format("{}={},{}", marker_variable, fmt::join(marker_channels(), ","), channel));
    job.environment.push_back(fmt::format("{}={}", run_folder::variable, meters_.folder()));
  }
  meters_.start(channel);

  try {
    run_schedule();
  } catch (const Stop& stop) {
    outcome_.status = stop.status;
    results.warnings.push_back(
        {"stopped", fmt::format("{}, after {}", stop.reason, count_of(runs_done_, "finished run"))});
  } catch (const Error& error) {
    const auto* const launch = dynamic_cast<const LaunchFailure*>(&error);
    outcome_.status = launch != nullptr ? launch->status : 0;
    outcome_.failure = error.what();
  }
  if (const std::string failure = meters_.finish(); !failure.empty() && outcome_.failure.empty()) {
    outcome_.status = 0;
    outcome_.failure = failure;
  }

  outcome_.was_interrupted_by_key = runner_.was_interrupted_by_key();
  if (!results.series.empty()) sum_up();
  return std::move(outcome_);
}

const Results& Experiment::sum_up() {
  Results& results = outcome_.results;
  results.daemons = meters_.daemon_clocks();
  // An outage may be told of long after it began.
  for (Series& series : results.series) {
    for (Measurement& run : series.runs) run.frames_lost = std::max(run.frames_lost, meters_.frames_lost(run.span));
  }
  if (results.idle) results.idle->frames_lost = meters_.frames_lost(results.idle->span);
  for (const Warning& warning : meters_.warnings()) add_if_new(results.warnings, warning);
  std::erase_if(results.warnings, [&](const Warning& warning) {
    return std::count(of_events_.begin(), of_events_.end(), warning) +
               std::count(of_quality_.begin(), of_quality_.end(), warning) >
           0;
  });
  of_events_ = event_warnings(meters_.faults(), {began_, results.end()});
  if (runs_done_ > 0) of_quality_ = quality_warnings(results, "the run", true);
  results.warnings.insert(results.warnings.end(), of_events_.begin(), of_events_.end());
  renew_quality_warnings(results);
  return results;
}

std::size_t Experiment::runs_of(const PlannedCommand& job) const {
  const Series* const series = outcome_.results.find(job.series.name);
  return series != nullptr ? series->runs.size() : 0;
}

/// A meter tells its serial number only as it starts.
void Experiment::identify_meters() {
  Results& results = outcome_.results;
  method_["meters"] = meters_.describe();
  if (results.series.empty()) results.method = method_;
  if (const std::string difference = meter_difference(results.method, method_); !difference.empty())
    throw Error("no run is added, since this one has " + difference);
}

void Experiment::run_schedule() {
  wait_for_meters();
  identify_meters();
  began_ = meters_.now();
  if (schedule_.idle) measure_idle(*schedule_.idle);
  for (std::uint64_t round = 1; round <= schedule_.warmups; ++round) {
    for (const PlannedCommand& job : jobs_) {
      prepare(job);
      if (observer_.on_warmup)
        observer_.on_warmup(fmt::format("warm-up {} of {}: {}", round, schedule_.warmups, printable(job.series.name)));
      check_status(job, run_unmeasured(job.command, job, "warm-up"));
      wait_for_leftovers(longest_wait_for_leftovers);
    }
  }
  rounds_began_ = boot_time();
  for (std::uint64_t round = 0; round < schedule_.rounds || has_time_for_a_round(round); ++round) {
    for (const PlannedCommand& job : jobs_) {
      if (runs_of(job) <= round) measure(job);
    }
  }
}

void Experiment::measure_idle(std::chrono::microseconds duration) {
  meters_.begin_baseline(duration);
  pause(duration, "measuring the idle baseline");
  meters_.end();
  wait_for_data();
  idle_ = meters_.take_baseline();
}

void Experiment::prepare(const PlannedCommand& job) {
  stop_if_signalled();
  if (job.prepare.empty()) return;
  const int status = run_unmeasured(job.prepare, job, "prepare");
  // Such as a server for the command. Any that an earlier run has left stay a doubt.
  if (!are_leftovers_lasting_) runner_.accept_leftovers();
  stop_if_signalled();
  if (status != 0) throw Error(fmt::format("--prepare failed with status {}", status));
}

void Experiment::measure(const PlannedCommand& job) {
  if (runs_done_ > 0) wait_for_leftovers(longest_wait_for_leftovers);
  prepare(job);
  if (last_command_ended_) pause(schedule_.cooldown, "cooling down");
  std::set<std::string> doubts;
  if (are_leftovers_lasting_ && runner_.has_leftovers()) doubts.insert("beside_other_work");
  wait_for_meters();
  const std::string prefix = jobs_.size() > 1 ? job.series.name + ": " : "";
  const std::string label = fmt::format("{}run {}", prefix, runs_of(job) + 1);
  const int status = execute(job.command, job, label, prefix);
  if (runner_.was_stopped()) doubts.insert("run_was_stopped");
  const bool counts = schedule_.is_single || (runner_.stop_signal() == 0 && (status == 0 || schedule_.ignores_failure));
  if (!counts) meters_.note(label + std::string(left_out_suffix));
  if (schedule_.is_single) {
    outcome_.status = schedule_.ignores_failure && runner_.stop_signal() == 0 ? 0 : status;
  } else {
    check_status(job, status);
  }
  // The last stage of a pipeline may end a moment after the shell.
  if (doubts.empty() && runner_.stop_signal() == 0 && !wait_for_leftovers(50ms)) doubts.insert("left_running");
  if (status != 0) meters_.note(fmt::format("{}{}{}", label, status_suffix, status));
  for (const std::string& doubt : doubts) meters_.note(fmt::format("{}{}{}", label, doubt_suffix, doubt));
  wait_for_data();
  Measurement run = meters_.take();
  run.exit_status = status;
  run.doubts = std::move(doubts);
  keep(job, std::move(run));
}

void Experiment::keep(const PlannedCommand& job, Measurement run) {
  Results& results = outcome_.results;
  Results one{results.meters, {job.series}, idle_, results.has_runs, {}, {}, {}, method_};
  run.frames_lost = meters_.frames_lost(run.span);
  one.series.front().runs.push_back(std::move(run));
  one.subtract_idle();
  results.add_runs(one);
  ++runs_done_;
  if (schedule_.is_single) return;
  one.method["continues"] = results.method["date"];
  if (observer_.save) observer_.save(one, [this]() -> const Results& { return sum_up(); });
  last_command_ended_ = meters_.now();
  report_run(job);
}

/// Returns whether they have all ended. Once some have outlasted the longest wait, they are taken for servers.
bool Experiment::wait_for_leftovers(Nanos longest) {
  const Nanos deadline = boot_time() + (are_leftovers_lasting_ ? 0s : longest);
  for (bool has_told = longest < 1s; runner_.has_leftovers(); last_command_ended_ = meters_.now()) {
    if (boot_time() >= deadline || runner_.stop_signal() != 0) {
      are_leftovers_lasting_ = are_leftovers_lasting_ || longest == longest_wait_for_leftovers;
      return false;
    }
    if (!std::exchange(has_told, true))
      observer_.on_event({.message = "waiting for what the last command has left running"});
    wait_once(std::min<Nanos>(deadline - boot_time(), 1s));
    report_events();
  }
  return true;
}

void Experiment::check_status(const PlannedCommand& job, int status) const {
  stop_if_signalled();
  if (status == 0 || schedule_.ignores_failure) return;
  throw Stop{status, fmt::format("stopped, as '{}' failed with status {} (--ignore-failure goes on)",
                                 printable(job.series.name), status)};
}

bool Experiment::has_time_for_a_round(std::uint64_t rounds_done) const {
  const Nanos spent = boot_time() - rounds_began_;
  return schedule_.max_time && (rounds_done + 1) * jobs_.size() <= most_runs &&
         spent + spent / static_cast<std::int64_t>(runs_done_) * std::ssize(jobs_) <= *schedule_.max_time;
}

void Experiment::report_run(const PlannedCommand& job) const {
  if (!observer_.on_run) return;
  const double spent = to_seconds(boot_time() - rounds_began_);
  const double share = std::min(static_cast<double>(runs_done_) / static_cast<double>(runs_due_),
                                schedule_.max_time ? spent / to_seconds(*schedule_.max_time) : 1);

  const double pauses =
      share < 1 ? to_seconds(schedule_.cooldown) * static_cast<double>(runs_done_) * (1 / share - 1) : 0;
  observer_.on_run(*outcome_.results.find(job.series.name), share, std::max(spent / share - spent, pauses));
}

int Experiment::execute(const Words& command, const PlannedCommand& job, const std::string& label,
                        const std::string& prefix) {
  const int input = input_ ? input_->begin() : STDIN_FILENO;
  meters_.begin(label, prefix);
  try {
    runner_.start(command, job.environment, input);
  } catch (const LaunchFailure&) {
    meters_.end();
    meters_.note(label + std::string(left_out_suffix));
    throw;
  }
  wait([&] { return runner_.status().has_value(); }, forever);
  meters_.end();
  last_command_ended_ = meters_.now();
  if (const std::string failure = input_ ? input_->end() : ""; !failure.empty()) {
    meters_.note(label + std::string(left_out_suffix));
    throw Error(failure);
  }
  return runner_.status().value();
}

/// It is still a section of the log, which keeps its markers apart from those of the runs.
int Experiment::run_unmeasured(const Words& command, const PlannedCommand& job, const std::string& label) {
  const int status = execute(command, job, label, label + ": ");
  meters_.take();
  return status;
}

/// The first value of a run must hold nothing of the command before it.
void Experiment::wait_for_meters() {
  wait([&] { return runner_.stop_signal() != 0 || meters_.is_ready(last_command_ended_.value_or(Time::min())); }, 5ms);
  stop_if_signalled();
}

/// A finished run is worth a short wait even after Ctrl-C.
void Experiment::wait_for_data() {
  const Nanos began = boot_time();
  wait([&] { return meters_.is_complete() || (runner_.stop_signal() != 0 && boot_time() - began > 2s); }, 5ms);
  report_events();
}

void Experiment::pause(Nanos duration, std::string_view label) {
  const Nanos began = boot_time();
  for (Nanos spent = 0ns; spent < duration && runner_.stop_signal() == 0; spent = boot_time() - began) {
    if (observer_.on_pause) observer_.on_pause(to_seconds(spent) / to_seconds(duration), label);
    wait_once(observer_.on_pause ? std::min<Nanos>(duration - spent, 500ms) : duration - spent);
    report_events();
  }
  if (observer_.on_pause) observer_.on_pause(1, label);
  stop_if_signalled();
}

void Experiment::wait(const std::function<bool()>& is_over, Nanos between_checks) {
  // The end of a command is stamped before anything else is done.
  for (runner_.handle_signals(); !is_over(); wait_once(between_checks)) report_events();
}

void Experiment::wait_once(Nanos timeout) {
  std::vector<pollfd> descriptors{{runner_.fd(), POLLIN, 0}};
  for (const int fd : meters_.mail_fds()) descriptors.push_back({fd, POLLIN, 0});
  wait_for_any(descriptors, timeout);
  runner_.handle_signals();
}

void Experiment::report_events() {
  for (const Event& event : meters_.handle_mail()) observer_.on_event(event);
}

void Experiment::stop_if_signalled() const {
  if (runner_.stop_signal() != 0) throw Stop{128 + runner_.stop_signal(), "interrupted"};
}

}  // namespace powermeter
