#include "drivers/open_stream.hpp"

#include <unistd.h>

#include <algorithm>

#include <fmt/core.h>

#include "drivers/base/text.hpp"
#include "drivers/make_setup.hpp"
#include "drivers/meters/devices.hpp"
#include "drivers/recording/capture.hpp"
#include "drivers/recording/file_source.hpp"
#include "drivers/stream/live_source.hpp"
#include "drivers/timing/envelope.hpp"
#include "drivers/transport/port_name.hpp"

namespace powermeter {
namespace {

using namespace std::chrono_literals;

void require(bool condition, const char* message) {
  if (!condition) throw InputError(message);
}

void check_ranges(const Options& options) {
  require(!options.port.empty() || !options.usb_serial.empty() || is_host_device(options.device), "no port is given");
  require(options.count.value_or(1) > 0, "--count must be at least 1");
  require(options.duration.value_or(1s) > 0s, "--duration must be above 0");
  require(options.max_watts.value_or(1) > 0, "--max-watts must be above 0");
  require(options.latency >= 0s && options.latency <= 60s, "--latency must be from 0 to 60 s");
  require(options.buffer >= 100ms && options.buffer <= 1h, "--buffer must be from 0.1 s to 1 h");
  const double period = 1 / options.rate.value_or(1);
  require(period >= shortest_period_seconds && period <= longest_period_seconds,
          "--rate must be from one frame an hour to a million a second");
}

void tell(const Options& options, const std::string& message) {
  if (options.on_event && !message.empty()) options.on_event({.message = message});
}

void tell_warnings(const Options& options, const Setup& setup) {
  for (const std::string& warning : setup.warnings) tell(options, "warning: " + warning);
}

/// As far as it can be known without asking the meter.
Setup setup_before_report(Options options, const std::vector<Line>& default_table) {
  if (find_device(options.device).describes_itself()) options.lines.clear();  // It may hold names that only it knows.
  return setup_from_options(options, default_table, {});
}

std::string inquire(const Setup& setup, const Options& options, const StreamExtras& extras, KeptPort& kept) {
  const std::unique_ptr<Driver> driver = setup.device->make_driver(setup.request);
  const Flag never;
  const Flag& stop = extras.stop != nullptr ? *extras.stop : never;
  Connector connector(options.port, options.usb_serial, setup.request.port, *driver, extras.clock, options.on_event);
  std::string report;
  connector.keep_trying([&] { report = connector.inquire(stop, setup.device->only_talks ? &kept : nullptr); }, false,
                        options.wait, stop);
  return report;
}

/// The columns of some meters are known only once they have been asked.
Setup setup_of_live_meter(Options options, const StreamExtras& extras, KeptPort& kept) {
  Setup setup = setup_before_report(options, extras.default_table);
  if (!setup.device->describes_itself()) return setup;
  options.calibration.clear();  // The table has been read.
  return setup_from_options(options, setup.table, inquire(setup, options, extras, kept));
}

OpenStream open_live(const Options& options, const StreamExtras& extras) {
  require(!options.rate, "--rate is for a file of bare bytes; a live meter's rate is measured");
  if (options.device.empty() && options.usb_serial.empty() && PortName(options.port).is_absent()) {
    throw InputError(fmt::format("there is no file or port {}{}", options.port,
                                 is_host_device(options.port) ? "; try --device " + options.port : ""));
  }
  if (is_host_device(options.device) && !(options.port + options.usb_serial).empty())
    throw InputError(fmt::format("{} reads this machine's own sensors, so leave the port out", options.device));
  KeptPort kept;
  Setup setup = setup_of_live_meter(options, extras, kept);
  setup.is_simulated = extras.is_simulated;
  std::unique_ptr<Driver> driver = setup.device->make_driver(setup.request);
  const double period = driver->format().nominal_period_seconds;
  // Short enough that SIGKILL costs under half a second. The clock of a meter that streams slowly needs its arrivals.
  const bool can_wait = setup.device->pacing == Pacing::by_bytes || setup.device->pacing == Pacing::by_asking ||
                        (setup.device->pacing == Pacing::by_stamps && !driver->format().has_pauses);
  const Nanos latency = extras.is_for_file && can_wait ? 400ms : options.latency;
  LiveOptions live{options.port, options.usb_serial,   latency,      options.buffer, options.reconnect,
                   options.wait, extras.make_recorder, extras.clock, std::move(kept)};
  if (!options.capture.empty()) {
    live.make_recorder = [path = options.capture, setup, sink = options.on_event] {
      return std::make_unique<CaptureWriter>(path, setup, sink);
    };
  }
  tell(options, driver->inventory().summary);
  tell_warnings(options, setup);
  auto source = std::make_unique<LiveSource>(setup, std::move(driver), std::move(live), options.on_event);
  return {schema_of(setup, period), std::move(source), true, setup};
}

/// Bare bytes may begin with the meter's report.
Setup setup_from_bare_bytes(const Options& options, InputStream& stream) {
  const Device& device = find_device(options.device);
  if (device.pacing == Pacing::by_asking) {
    throw InputError(fmt::format(
        "{} is no capture; the replies of the {} mean nothing without their requests, so record it with --capture",
        stream.name(), device.title));
  }
  std::string report;
  if (device.describes_itself() && !device.lists_lines_unasked) {
    const Bytes start = stream.peek(512);
    report = as_text(start).substr(0, device.report_size(start));
    stream.skip(report.size());
    if (report.empty() && (!device.sends_counts() || (options.lines.empty() && options.calibration.empty()))) {
      throw InputError(
          fmt::format("{} does not begin with the report in which the {} lists its sensors; put that in front{}",
                      stream.name(), device.title, device.sends_counts() ? ", or give --lines" : ""));
    }
  }
  Setup setup = setup_from_options(options, {}, report);
  require(setup.has_values() || setup.lines.back().quantity == Quantity::watts, "--quantities needs a calibration");
  return setup;
}

}  // namespace

OpenStream open_recorded(const Options& options, std::unique_ptr<InputStream> stream) {
  const std::optional<CaptureHeader> header = read_capture_header(*stream);
  Setup setup = header ? setup_from_capture(*header, options) : setup_from_bare_bytes(options, *stream);
  std::unique_ptr<Driver> driver = setup.device->make_driver(setup.request);
  const WireFormat format = driver->format();
  const double period = options.rate ? 1 / *options.rate : format.nominal_period_seconds;
  if (!header) tell(options, driver->inventory().summary);

  std::optional<double> bare_period = header ? std::nullopt : std::optional(period);
  if (!header && !options.rate && format.stamp_wrap > 0) {
    bare_period = 0;
    tell(options,
         fmt::format("{} has only the meter's own times, which wrap, so a gap is assumed to be under {:.3g} ms",
                     stream->name(), 1e3 * format.stamp_wrap * format.tick_seconds));
  } else if (!header && !options.rate) {
    tell(options,
         fmt::format("{} has no times, so the nominal rate of {:.6g} frames/s is assumed; --rate gives the true one",
                     stream->name(), 1 / period));
  }
  auto source =
      std::make_unique<FileSource>(setup, std::move(driver), std::move(stream), bare_period, options.on_event);
  return {schema_of(setup, period), std::move(source), false, setup};
}

void require_watts(const Schema& schema, const std::string& port) {
  if (schema.columns.front().quantity != Quantity::watts)
    throw InputError("--quantities must include W, since joules need watts", "no_watts");
  if (schema.has_watts()) return;
  throw InputError(port + " has no calibration, and joules need one; run `powermeter calibrate`, or give --calibration",
                   "no_watts");
}

Setup check_options(const Options& options) {
  check_ranges(options);
  PortName(options.port).check();
  Setup setup = setup_before_report(options, {});
  setup.device->make_driver(setup.request);
  return setup;
}

OpenStream open_stream(const Options& options, const StreamExtras& extras) {
  check_ranges(options);
  const PortName port(options.port);
  port.check();
  if (port.is_daemon()) {
    require(extras.open_remote != nullptr, "this needs a meter of its own, and not a daemon's");
    return extras.open_remote(options, extras);
  }
  if (!port.is_recorded()) return open_live(options, extras);
  require(port.is_path() || ::isatty(STDIN_FILENO) == 0,
          "standard input is a terminal; name the port, or pipe bytes in");
  require(options.capture.empty(), "--capture records a live port, and this is a file already");
  OpenStream recorded = open_recorded(options, std::make_unique<InputStream>(options.port));
  tell_warnings(options, recorded.setup);
  return recorded;
}

}  // namespace powermeter
