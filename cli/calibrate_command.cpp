#include <unistd.h>

#include <memory>

#include <fmt/core.h>

#include "cli/calibration_guide.hpp"
#include "cli/console.hpp"
#include "cli/setters.hpp"
#include "cli/source_options.hpp"
#include "drivers/base/text.hpp"
#include "drivers/base/text_decoder.hpp"

namespace powermeter::cli {
namespace {

struct CalibrateArguments {
  MeterArguments meter;
  std::vector<KnownLoad> loads;
  std::optional<double> volts;
  std::optional<std::string> name;
  bool redo = false;
  bool force = false;
  std::chrono::microseconds duration = std::chrono::seconds(2);
};

SteadyReading read_meter(const Options& options) {
  const ResolvedSource source(options);
  OpenStream stream = open_stream(source.options(), {.open_remote = source.extras().open_remote});
  show_status("measuring...");
  SteadyReading reading = read_steady_until_signal(stream);
  show_status({});
  return reading;
}

void take_step(CalibrationSession& session, const CalibrateArguments& arguments) {
  if (arguments.loads.size() > 1)
    throw InputError("give one of --zero, --amperes and --watts; each load is a run of its own");
  const bool is_loaded = !arguments.loads.empty() && arguments.loads[0].amount != 0;
  if ((is_loaded || arguments.name || arguments.loads.empty()) && !arguments.meter.flags.contains("lines"))
    throw InputError("say with --lines which line that is for");
  if (arguments.redo && arguments.loads.empty())
    throw InputError("--redo starts again from a point: add --zero, --amperes or --watts");
  if (arguments.volts == 0) throw InputError("--voltage cannot be 0");

  std::vector<LineDraft> drafts;
  for (const int line : session.lines()) {
    LineDraft& draft = drafts.emplace_back(session.draft(line));
    if (arguments.name) draft.line.name = *arguments.name;
    if (arguments.volts) draft.volts = arguments.volts;
    if (arguments.redo) draft.points.clear();
    if (is_loaded && !draft.volts)
      throw InputError(fmt::format("give the supply voltage of line {} with --voltage", line));
    if (arguments.loads.empty() && draft.points.empty() && !draft.line.calibration) {
      throw InputError(fmt::format("line {} has not been measured yet; add --zero", line));
    }
  }
  if (!arguments.loads.empty()) session.measure(drafts, arguments.loads[0]);
  write_result("-", session.commit(drafts));
}

int run_calibrate(const CalibrateArguments& arguments) {
  const bool is_guided = arguments.loads.empty() && !arguments.volts && !arguments.name;
  if (is_guided && ::isatty(STDIN_FILENO) == 0) {
    throw InputError("with no terminal to ask at, give --zero, --amperes, --watts, --voltage or --name");
  }
  CalibrationSession session(arguments.meter, arguments.duration, arguments.force, read_meter);
  for (const std::string& warning : session.warnings()) say("warning: " + warning);
  is_guided ? guide_calibration(session, !arguments.meter.flags.contains("lines")) : take_step(session, arguments);
  say(session.next_step());
  return success;
}

}  // namespace

Command calibrate_command() {
  const auto arguments = std::make_shared<CalibrateArguments>();
  CalibrateArguments& given = *arguments;
  const auto add_load = [&given](bool is_watts) -> Setter {
    return [&given, is_watts](const std::string& text) {
      given.loads.push_back({text.empty() ? 0 : to_number(text, -1e5, 1e5), is_watts});
    };
  };
  const Command::Group steps{
      "Steps (with none, it asks)",
      {
          {"--zero", "", "The lines carry no load now", add_load(false)},
          {"--amperes", "A", "The lines carry this current now", add_load(false)},
          {"--watts", "W", "The lines carry this power now", add_load(true)},
          {"--voltage", "V", "The lines' supply voltage, which is assumed and not measured",
           set_number(given.volts, -1e3, 1e3)},
          {"--name", "NAME", "What to call the line",
           [&given](const std::string& text) { given.name = decode_text(text, "the name"); }},
          {"--redo", "", "Forget the lines' earlier points first", set_flag(given.redo)},
          {"--force", "", "Take a zero or a slope that is far from those of known boards", set_flag(given.force)},
          {"--duration", "TIME", "How long to measure each point (default 2s)", set_duration(given.duration)},
      }};
  return {"calibrate",
          "Find each line's slope and offset from known loads",
          {source_options(given.meter), steps},
          "  powermeter calibrate --device ardupower /dev/ttyACM0\n"
          "  powermeter calibrate --device ardupower /dev/ttyACM0 --lines 0-3 --zero\n"
          "  powermeter calibrate --device ardupower /dev/ttyACM0 --lines 0 --name cpu --voltage 12 --amperes 5",
          [arguments] { return run_calibrate(*arguments); }};
}

}  // namespace powermeter::cli
