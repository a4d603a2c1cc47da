#include <algorithm>
#include <csignal>
#include <filesystem>
#include <list>
#include <memory>

#include <fmt/core.h>

#include "analysis/experiment/experiment.hpp"
#include "analysis/render/tables.hpp"
#include "analysis/results/method.hpp"
#include "analysis/results/result_reader.hpp"
#include "cli/console.hpp"
#include "cli/overlap_options.hpp"
#include "cli/result_files.hpp"
#include "cli/saved_experiment.hpp"
#include "cli/setters.hpp"
#include "cli/source_options.hpp"
#include "cli/stream_messages.hpp"
#include "drivers/base/amounts.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::cli {
namespace {

struct RunArguments {
  MeterArguments source;
  Words meters;
  DeclaredOverlap overlap;
  PlanArguments plan;
  Schedule schedule;
  std::optional<std::uint64_t> runs;
  std::optional<std::uint64_t> min_runs;
  std::string log;
  ResultFiles files;
  bool appends = false;
};

Schedule settle_schedule(const RunArguments& arguments, std::size_t jobs) {
  Schedule schedule = arguments.schedule;
  if (arguments.runs && (arguments.min_runs || schedule.max_time))
    throw InputError("give either --runs, or --min-runs with --max-time");
  if (schedule.idle == std::chrono::microseconds(0)) throw InputError("--idle must be above 0");
  schedule.rounds = arguments.runs.value_or(arguments.min_runs.value_or(schedule.max_time ? 2 : 1));
  if (schedule.rounds * jobs > most_runs) throw InputError("that is more than the limit of 10,000 runs in all");
  schedule.is_single = jobs == 1 && !arguments.runs && !arguments.min_runs && !schedule.max_time &&
                       !arguments.appends && !schedule.resumes;
  if (arguments.appends && schedule.resumes) throw InputError("give either --append or --resume");
  if ((arguments.appends || schedule.resumes) && !is_plain_file_path(arguments.files.json))
    throw InputError("--append and --resume go on with a file; give --json FILE");
  return schedule;
}

/// For several meters, run.csv stands for run.METER.csv.
std::optional<LogOptions> log_of(const RunArguments& arguments, std::string meter) {
  std::string path = arguments.log;
  if (path.empty()) return std::nullopt;
  std::error_code error;
  if (path == "-" || path.starts_with("/dev/std") || std::filesystem::is_other(path, error)) {
    throw InputError("-o needs a file, since a log that blocks would spoil the measurement");
  }
  std::replace(meter.begin(), meter.end(), '/', '_');
  if (arguments.meters.size() > 1) path.insert(stem_of(path).size(), "." + meter);
  const IfExists if_exists = arguments.appends || arguments.schedule.resumes ? IfExists::append
                             : arguments.files.force                         ? IfExists::replace
                                                                             : IfExists::refuse;
  check_output_path(path, if_exists);
  return LogOptions{path, if_exists};
}

/// With several meters, --lines chooses among the configured lines of all, and is returned instead of passed on.
std::string take_shared_lines(RunArguments& arguments) {
  if (arguments.meters.size() < 2) return {};
  Settings& flags = arguments.source.flags;
  std::string lines = flags.contains("lines") ? flags.extract("lines").mapped().value : "";
  refuse_flags_for_several(flags);
  for (const std::string& name : arguments.meters) {
    if (std::count(arguments.meters.begin(), arguments.meters.end(), name) > 1) {
      throw InputError(fmt::format("--meter {} is given twice", printable(name)));
    }
  }
  return lines;
}

ExperimentObserver console_observer(bool names_runs) {
  ExperimentObserver observer{[messages = EventMessages()](const Event& event) mutable {
    if (const std::string message = messages.describe_unless_counted(event); !message.empty()) say(message);
  }};
  if (!can_show_status()) return observer;
  observer.on_warmup = say;
  observer.on_pause = [](double share, std::string_view label) {
    share < 1 ? show_progress(share, label) : show_status({});
  };
  // The command shares the terminal, so the bar is not drawn over: each run leaves a line.
  observer.on_run = [=](const Series& series, double share, double seconds_left) {
    const Figures& figures = series.runs.back().figures;
    const std::string label =
        fmt::format("{} left  {} in {}  {}", format_elapsed(seconds_left), with_unit(figures.total.joules, "J"),
                    with_unit(figures.seconds, "s"), names_runs ? printable(series.name, 20) : "");
    print_to_stderr(std::string(trim(progress_bar(share, label))) + '\n');
  };
  return observer;
}

Results results_before_runs(const LiveMeters& meters, const Schedule& schedule, const std::string& prepare) {
  Results results{
      meters.names(), {}, {}, false, {}, {}, {}, begin_method(to_time(HostClock().now()), meters.describe())};
  add_host_to_method(results.method);
  Json total_of = Json::array();
  const std::vector<std::string> names = full_line_names(results.meters);
  bool has_total = true;
  for (std::size_t line = 0; const MeterNames& meter : results.meters) {
    for (const LinePlace& place : meter.places) {
      if (place.inside.empty()) total_of.push_back(names[line]);
      has_total = has_total && !place.may_overlap;
      ++line;
    }
  }
  results.method.update({{"warmups", schedule.warmups},
                         {"cooldown_seconds", to_seconds(schedule.cooldown)},
                         {"prepare", text_or_null(prepare)},
                         {"total_of", has_total ? total_of : Json()}});
  return results;
}

Experiment::Outcome measure_and_save(RunArguments& arguments) {
  const Plan plan = Plan::of(arguments.plan);
  const Schedule schedule = settle_schedule(arguments, plan.jobs.size());
  const std::string lines = take_shared_lines(arguments);
  std::list<ResolvedSource> sources;
  std::vector<LiveMeterRequest> requests;
  NamedPaths logs;
  NamedPaths inputs;
  for (const std::string& name : arguments.meters.empty() ? Words(1) : arguments.meters) {
    arguments.source.meter = name;
    Options options;
    configure(arguments.source, options);
    const ResolvedSource& source = sources.emplace_back(options);
    requests.push_back({name, port_label(options), source.options(), source.extras(), log_of(arguments, name)});
    inputs.emplace_back("--calibration", options.calibration);
    if (const std::optional<LogOptions>& log = requests.back().log) {
      logs.insert(logs.end(), {{"--output", log->path}, {"the events", events_path_of(log->path)}});
    }
  }
  refuse_shared_files(logs, inputs);
  inputs.insert(inputs.end(), logs.begin(), logs.end());
  arguments.files.are_of_run = true;
  // A file that is to be continued is read first, which tells more exactly what is wrong with it.
  if (std::error_code error;
      (arguments.appends || schedule.resumes) && std::filesystem::file_size(arguments.files.json, error) + 1 > 1)
    read_results(arguments.files.json);
  arguments.files.check(inputs);

  CommandRunner runner;
  add_configured_overlap(arguments.source.config, arguments.overlap);
  LiveMeters meters(requests, lines, arguments.overlap);
  for (const std::string& warning : plan.warnings) say("warning: " + warning);
  runner.diverts_output = arguments.files.takes_output();
  const Results start = results_before_runs(meters, schedule, arguments.plan.prepare);
  SavedExperiment saved(arguments.files);
  std::optional<Results> earlier = arguments.appends || schedule.resumes
                                       ? saved.take_over(start, plan.jobs, schedule.idle.has_value(), schedule.resumes)
                                       : std::nullopt;
  ExperimentObserver observer = console_observer(plan.jobs.size() > 1);
  const ResultFiles& files = arguments.files;
  if (!(files.json + files.csv + files.markdown + files.latex).empty())
    observer.save = std::bind_front(&SavedExperiment::add_run, &saved);
  Experiment::Outcome outcome =
      Experiment(meters, runner, plan.jobs, schedule, std::move(observer)).run(start, std::move(earlier));
  show_status({});
  if (!outcome.failure.empty() && outcome.status == 0) outcome.status = run_failure;
  // While signals are still held back, so that a second Ctrl-C costs no result.
  try {
    if (!outcome.results.series.empty()) saved.finish(outcome.results);
  } catch (const Error& error) {
    if (outcome.failure != error.what())
      outcome.failure += (outcome.failure.empty() ? "" : "; ") + std::string(error.what());
    outcome.status = run_failure;
  }
  return outcome;
}

int run_run(RunArguments& arguments) {
  const Experiment::Outcome outcome = measure_and_save(arguments);
  const Results& results = outcome.results;
  print_whole_to_stderr((results.series.empty() ? "" : "\n" + results_text(results, false)) +
                        format_warnings(results.warnings));
  if (!outcome.failure.empty()) say("error: " + outcome.failure);
  // A shell goes on with its loop or script unless Ctrl-C has killed the program that it waited for.
  if (outcome.was_interrupted_by_key && outcome.status == 128 + SIGINT) static_cast<void>(std::raise(SIGINT));
  return outcome.status != 0 ? outcome.status : arguments.files.status(results.warnings);
}

}  // namespace

Command run_command() {
  const auto arguments = std::make_shared<RunArguments>();
  PlanArguments& plan = arguments->plan;
  Schedule& schedule = arguments->schedule;

  const Command::Group meter = source_options(arguments->source, arguments->meters);
  Command::Group commands{
      "Commands",
      {
          {"-c,--command", "SHELL", "In place of -- COMMAND; give it again to compare several",
           add_text(plan.shell_commands), true},
          {"--name", "NAME", "What to call each command", add_text(plan.names), true},
          {"--param", "NAME=A,B", "Compare these values or a range such as 1..8, put in for {NAME} and set as $NAME",
           add_text(plan.parameters), true},
          {"--prepare", "SHELL", "Run this before each run, unmeasured", set_text(plan.prepare)},
          {"--ignore-failure", "", "Count a run that fails, and go on", set_flag(schedule.ignores_failure)},
      }};
  Command::Group runs{
      "Runs",
      {
          {"--runs", "N", "Run each command this often, in turns", set_whole_number(arguments->runs, 1, most_runs)},
          {"--min-runs", "N", "Run each at least this often (default 2),",
           set_whole_number(arguments->min_runs, 1, most_runs)},
          {"--max-time", "TIME", "and go on while another round fits in this time", set_duration(schedule.max_time)},
          {"--warmup", "N", "First run each this often, unmeasured", set_whole_number(schedule.warmups, 0, most_runs)},
          {"--cooldown", "TIME", "Wait this long between runs", set_duration(schedule.cooldown)},
          {"--idle", "TIME", "First measure a baseline for this long, and give net joules",
           set_duration(schedule.idle)},
      }};
  Command::Group results = arguments->files.options();
  results.options.insert(
      results.options.begin(),
      {{"-o,--output", "FILE", "Also keep the log, with each run as a section", set_text(arguments->log)},
       {"--append", "", "Add these runs to those in the --json file", set_flag(arguments->appends)},
       {"--resume", "", "Make only the runs that the --json file still lacks", set_flag(schedule.resumes)}});
  return {
      "run",
      "Measure the joules of a command, given after --",
      {meter, overlap_options(arguments->overlap), commands, runs, results},
      "  powermeter run --device ardupower sim --lines 0-3 -- sleep 2\n"
      "  powermeter run --meter node --runs 10 --warmup 1 --idle 5s --json solve.json -- ./solve big.in\n"
      "  powermeter run --meter node --runs 5 --param threads=1,2,4 -- make -B -j{threads}\n"
      "  powermeter run --meter wall --meter rails --inside rails=wall --runs 5 -c 'gzip -kf data' -c 'zstd -f data'",
      [arguments] { return run_run(*arguments); },
      &plan.words};
}

}  // namespace powermeter::cli
