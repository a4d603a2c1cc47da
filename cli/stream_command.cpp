#include <unistd.h>

#include <filesystem>
#include <limits>
#include <memory>

#include <fmt/core.h>

#include "cli/setters.hpp"
#include "cli/source_options.hpp"
#include "cli/stop_signals.hpp"
#include "cli/stream_session.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::cli {
namespace {

using namespace std::chrono_literals;

struct StreamArguments {
  MeterArguments meter;
  Options source;
  SessionOptions session;
  bool force = false;
  bool append = false;
};

void set_rotation(LogOptions& log, const std::string& text) {
  if (const std::optional<std::uint64_t> bytes = to_bytes(text)) {
    log.rotate_bytes = bytes;
    return;
  }
  log.rotate_after = parse_number(text) ? std::nullopt : parse_duration(text);  // A bare number could be either.
  if (log.rotate_after.value_or(0s) < 100ms) throw InputError("expected a time such as 1h, or a size such as 500MB");
}

bool names_file(const std::string& path) {
  std::error_code error;
  return !path.empty() && !std::filesystem::is_other(path, error) && !path.starts_with("/dev/std");
}

void settle_outputs(StreamArguments& arguments) {
  LogOptions& log = arguments.session.log;
  if (log.path == "-") log.path.clear();
  if (arguments.force && arguments.append) throw InputError("give either --force or --append");
  if (log.path.empty() && (arguments.append || log.rotates())) throw InputError("--append and --rotate need -o FILE");
  if (arguments.session.events == "-" || arguments.source.capture == "-") {
    throw InputError("--events and --capture need a file, since standard output is for the rows");
  }
  log.if_exists = arguments.force ? IfExists::replace : arguments.append ? IfExists::append : IfExists::refuse;

  if (arguments.session.events.empty() && names_file(log.path)) arguments.session.events = events_path_of(log.path);
  refuse_shared_files(
      {{"--output", log.path}, {"--events", arguments.session.events}, {"--capture", arguments.source.capture}},
      {{"PORT", arguments.source.port == "-" ? "/dev/stdin" : arguments.source.port},
       {"--calibration", arguments.source.calibration}});
  if (!arguments.source.capture.empty()) {
    check_output_path(arguments.source.capture, arguments.force ? IfExists::replace : IfExists::refuse);
  }
}

int run_stream(StreamArguments& arguments) {
  exit_on_stop_signals();
  const Settings settings = configure(arguments.meter, arguments.source);
  settle_outputs(arguments);
  if (const auto every = arguments.session.every) {
    if (*every < 1ms) throw InputError("--every must be at least 1ms");
    arguments.session.most_means = std::exchange(arguments.source.count, std::nullopt);
  }
  arguments.session.port = port_label(arguments.source);
  arguments.session.csv.raw = arguments.source.raw;
  const ResolvedSource source(arguments.source);
  StreamExtras extras = source.extras();
  const std::string& log = arguments.session.log.path;
  extras.is_for_file =
      !settings.contains("latency") && (log.empty() ? is_regular_file(STDOUT_FILENO) : names_file(log));
  return StreamSession(source.options(), extras, arguments.session).run();
}

}  // namespace

Command stream_command() {
  const auto arguments = std::make_shared<StreamArguments>();
  Options& source = arguments->source;
  SessionOptions& session = arguments->session;

  Command::Group meter = source_options(arguments->meter);
  meter.options.push_back(
      {"--rate", "FRAMES/S", "The frame rate of a file of bare wire bytes", set_number(source.rate, 1e-3, 1e6)});
  Command::Group rows{
      "Rows",
      {
          {"--raw", "", "Write converter counts in place of watts", set_flag(source.raw)},
          {"--sum", "", "Add a column with the total watts", set_flag(session.csv.sum)},
          {"--every", "TIME", "Write means over this interval, which keep the energy", set_duration(session.every)},
          {"--duration", "TIME", "End after this long, such as 10s, 5min or 7d", set_duration(source.duration)},
          {"--count", "N", "End after this many rows",
           set_whole_number(source.count, 1, std::numeric_limits<std::int64_t>::max())},
      }};
  Command::Group files{
      "Files",
      {
          {"-o,--output", "FILE", "Write here, compressed if it ends in .zst or .gz (default: standard output)",
           set_text(session.log.path)},
          {"--force", "", "Replace files that exist", set_flag(arguments->force)},
          {"--append", "", "Go on with a log that has the same columns", set_flag(arguments->append)},
          {"--rotate", "TIME|SIZE", "Start a new numbered file after this much, such as 1h or 500MB",
           [&session](const std::string& text) { set_rotation(session.log, text); }, true},
          {"--events", "FILE", "Gaps and totals as JSON Lines (default with -o: FILE.events.jsonl)",
           set_text(session.events)},
          {"--capture", "FILE", "Also record the wire bytes and their times, for replay", set_text(source.capture)},
      }};
  Command::Group trouble{
      "Trouble",
      {
          {"--strict", "", "Exit with status 3 if anything was lost", set_flag(session.strict)},
          {"--wait", "", "Wait for a port that is not there yet", set_flag(source.wait)},
          {"--no-reconnect", "", "Fail if the link breaks, instead of retrying", set_flag(source.reconnect, false)},
          {"--buffer", "TIME", "Data to keep for an output that is slow (default 10s)", set_duration(source.buffer)},
      }};
  return {"stream",
          "Log a meter as CSV, every frame",
          {meter, rows, files, trouble},
          "  powermeter stream --device ardupower sim --lines 0-3 --duration 5s\n"
          "  powermeter stream --device ardupower /dev/ttyACM0 --calibration board.csv --sum -o run.csv\n"
          "  powermeter stream --device lmg450 tcp://meter.example:4001 --every 1s -o week.csv.zst --rotate 1d\n"
          "  powermeter stream run.capture --calibration better.csv -o again.csv",
          [arguments] { return run_stream(*arguments); }};
}

}  // namespace powermeter::cli
