#include "analysis/experiment/experiment.hpp"

#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>

#include "analysis/results/event_warnings.hpp"
#include "analysis/results/quality_warnings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/recording/run_folder.hpp"

namespace powermeter {

using namespace std::chrono_literals;

Experiment::Experiment(LiveMeters& meters, CommandRunner& runner, std::vector<PlannedCommand> jobs,
                       const Schedule& schedule, ExperimentObserver observer)
    : meters_(meters), runner_(runner), jobs_(std::move(jobs)), schedule_(schedule), observer_(std::move(observer)) {}

Experiment::Outcome Experiment::run() {
  // Markers of the command reach us and any recorder around us, and those of other programs do not.
  const std::string channel = fmt::format("run-{}-{}", ::getpid(), boot_time().count());
  for (PlannedCommand& job : jobs_) {
    job.environment.push_back(fmt::format("{}={},{}", marker_variable, fmt::join(marker_channels(), ","), channel));
    job.environment.push_back(fmt::format("{}={}", run_folder::variable, meters_.folder()));
  }
  meters_.start(channel);

  Results& results = outcome_.results;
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
  results.meters = meters_.names();
  results.daemons = meters_.daemon_clocks();
  results.has_runs = !schedule_.is_single;
  Span measured = results.idle ? results.idle->span : Span{Time::max(), Time::min()};
  for (PlannedCommand& job : jobs_) {
    for (Measurement& run : job.series.runs) {
      run.frames_lost = meters_.frames_lost(run.span);
      measured = {std::min(measured.from, run.span.from), std::max(measured.to, run.span.to)};
    }
    if (!job.series.runs.empty()) results.series.push_back(std::move(job.series));
  }
  if (results.series.empty()) return std::move(outcome_);
  if (results.idle) results.idle->frames_lost = meters_.frames_lost(results.idle->span);
  results.subtract_idle();
  results.warnings.insert(results.warnings.end(), meters_.warnings().begin(), meters_.warnings().end());
  for (Warning& warning : event_warnings(meters_.faults(), measured)) results.warnings.push_back(std::move(warning));
  for (Warning& warning : quality_warnings(results, "the run", true)) results.warnings.push_back(std::move(warning));
  return std::move(outcome_);
}

void Experiment::run_schedule() {
  wait_for_meters();
  if (schedule_.idle) measure_idle(*schedule_.idle);
  for (std::uint64_t round = 1; round <= schedule_.warmups; ++round) {
    for (const PlannedCommand& job : jobs_) {
      prepare(job);
      if (observer_.on_warmup)
        observer_.on_warmup(fmt::format("warm-up {} of {}: {}", round, schedule_.warmups, printable(job.series.name)));
      check_status(job, run_unmeasured(job.command, job, "warm-up"));
    }
  }
  rounds_began_ = boot_time();
  for (std::uint64_t round = 0; round < schedule_.rounds || has_time_for_a_round(round); ++round) {
    for (PlannedCommand& job : jobs_) measure(job);
  }
}

void Experiment::measure_idle(std::chrono::microseconds duration) {
  meters_.begin_baseline(duration);
  pause(duration, "measuring the idle baseline");
  meters_.end();
  wait_for_data();
  outcome_.results.idle = meters_.take_baseline();
}

void Experiment::prepare(const PlannedCommand& job) {
  stop_if_signalled();
  if (job.prepare.empty()) return;
  const int status = run_unmeasured(job.prepare, job, "prepare");
  stop_if_signalled();
  if (status != 0) throw Error(fmt::format("--prepare failed with status {}", status));
}

void Experiment::measure(PlannedCommand& job) {
  prepare(job);
  if (last_command_ended_) pause(schedule_.cooldown, "cooling down");
  wait_for_meters();
  const std::string prefix = jobs_.size() > 1 ? job.series.name + ": " : "";
  const int status = execute(job.command, job, fmt::format("{}run {}", prefix, job.series.runs.size() + 1), prefix);
  if (schedule_.is_single) {
    outcome_.status = schedule_.ignores_failure && runner_.stop_signal() == 0 ? 0 : status;
  } else {
    check_status(job, status);
  }
  wait_for_data();
  job.series.runs.emplace_back(meters_.take()).exit_status = status;
  ++runs_done_;
  if (!schedule_.is_single) report_run(job);
}

void Experiment::check_status(const PlannedCommand& job, int status) const {
  stop_if_signalled();
  if (status == 0 || schedule_.ignores_failure) return;
  throw Stop{status, fmt::format("stopped, as '{}' failed with status {} (--ignore-failure goes on)",
                                 printable(job.series.name), status)};
}

bool Experiment::has_time_for_a_round(std::uint64_t rounds_done) const {
  const Nanos spent = boot_time() - rounds_began_;
  return schedule_.max_time && runs_done_ + jobs_.size() <= most_runs &&
         spent + spent / static_cast<std::int64_t>(rounds_done) <= *schedule_.max_time;
}

void Experiment::report_run(const PlannedCommand& job) const {
  if (!observer_.on_run) return;
  const double spent = to_seconds(boot_time() - rounds_began_);
  const double share = std::min(static_cast<double>(runs_done_) / static_cast<double>(schedule_.rounds * jobs_.size()),
                                schedule_.max_time ? spent / to_seconds(*schedule_.max_time) : 1);

  const double pauses =
      share < 1 ? to_seconds(schedule_.cooldown) * static_cast<double>(runs_done_) * (1 / share - 1) : 0;
  observer_.on_run(job.series, share, std::max(spent / share - spent, pauses));
}

int Experiment::execute(const Words& command, const PlannedCommand& job, const std::string& label,
                        const std::string& prefix) {
  meters_.begin(label, prefix);
  try {
    runner_.start(command, job.environment);
  } catch (const LaunchFailure&) {
    meters_.end();
    throw;
  }
  wait([&] { return runner_.status().has_value(); }, forever);
  meters_.end();
  last_command_ended_ = meters_.now();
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
