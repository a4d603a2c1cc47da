#include "drivers/open_stream.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "drivers/core/envelope.hpp"
#include "drivers/core/lines.hpp"
#include "drivers/core/live_source.hpp"
#include "drivers/core/text.hpp"
#include "drivers/meters/devices.hpp"
#include "drivers/recording/capture.hpp"
#include "drivers/recording/file_source.hpp"
#include "drivers/transport/tcp.hpp"
#include "drivers/transport/terminal_port.hpp"

namespace powermeter {
namespace {

using namespace std::chrono_literals;

void require(bool condition, const char* message) {
  if (!condition) throw InputError(message);
}

void check_ranges(const Options& options) {
  require(!options.port.empty() || !options.usb_serial.empty(), "no port is given");
  require(options.count.value_or(1) > 0, "--count must be at least 1");
  require(options.duration.value_or(1s) > 0s, "--duration must be above 0");
  require(options.latency >= 0s && options.latency <= 60s, "--latency must be from 0 to 60 s");
  require(options.buffer >= 100ms && options.buffer <= 1h, "--buffer must be from 0.1 s to 1 h");
  const double period = 1 / options.rate.value_or(1);
  require(period >= shortest_period_seconds && period <= longest_period_seconds,
          "--rate must be from one frame an hour to a million a second");
}

bool names_a_file(const std::string& port) {
  if (port.starts_with(tcp_scheme)) {
    TcpAddress::parse(port);
    return false;
  }
  if (port.find("://") != std::string::npos) {
    throw InputError(fmt::format("cannot read {}: the only kind of address is tcp://host:port", printable(port)));
  }
  if (port == "-") {
    require(::isatty(STDIN_FILENO) == 0, "standard input is a terminal; name the port, or pipe bytes in");
    return true;
  }
  std::error_code error;
  const auto status = std::filesystem::status(port, error);
  if (!std::filesystem::exists(status) && port.find(':') != std::string::npos && port.find('/') == std::string::npos) {
    throw InputError(fmt::format("there is no file {0}; for a serial server, write tcp://{0}", printable(port)));
  }
  return std::filesystem::exists(status) && !std::filesystem::is_character_file(status);
}

Request make_request(const Device& device, std::vector<int> lines, int baud,
                     const std::map<std::string, std::string>& given) {
  check_baud(baud);
  Request request{std::move(lines), device.port, {}};
  request.port.baud = baud;
  for (const DeviceOption& option : device.options) request.options[std::string(option.name)] = option.default_value;
  for (const auto& [name, value] : given) {
    if (!request.options.contains(name)) {
      throw InputError(fmt::format("the {} has no option --{}", device.title, printable(name)));
    }
    request.options[name] = value;
  }
  return request;
}

void choose_columns(Setup& setup, const std::vector<int>& numbers, const Options& options) {
  const std::vector<Line> named = name_lines(setup.table, *setup.device);
  bool has_warned = options.raw;
  for (const int number : numbers) {
    const Line& line = named[static_cast<std::size_t>(number)];
    if (setup.device->sends_counts() && !setup.table.empty() && !line.calibration && !options.raw) {
      throw InputError(fmt::format("{} has no row for line {}; add one, leave the line out, or ask for --raw",
                                   options.calibration.empty() ? "the calibration" : options.calibration, number));
    }
    const std::optional<std::string> oddity = has_warned ? std::nullopt : describe_oddity(line, *setup.device);
    if (oddity && options.on_event) options.on_event({.message = "warning: " + *oddity});
    has_warned = has_warned || oddity;
    setup.lines.push_back(line);
  }
  if (options.raw && !setup.device->sends_counts()) {
    throw InputError(fmt::format("--raw: the {} sends watts, not counts", setup.device->title));
  }
}

Setup setup_from_options(const Options& options, const StreamExtras& extras) {
  Setup setup;
  const Device& device = *(setup.device = &find_device(options.device));
  setup.table = options.calibration.empty() ? extras.default_table : load_calibration(options.calibration, device);
  const std::vector<int> numbers = !options.lines.empty()
                                       ? parse_line_list(options.lines, setup.table, device)
                                       : numbers_of(setup.table.empty() ? name_lines({}, device) : setup.table);
  setup.request = make_request(device, numbers, options.baud.value_or(device.port.baud), options.device_options);
  choose_columns(setup, numbers, options);
  setup.limits = {options.count, options.duration};
  return setup;
}

template <typename T>
std::optional<T> tighter(std::optional<T> a, std::optional<T> b) {
  return a && b ? std::min(a, b) : a ? a : b;
}

Setup setup_from_capture(const CaptureHeader& header, const Options& options) {
  Setup setup;
  const Device& device = *(setup.device = &find_device(header.device));
  if (!options.device.empty() && &find_device(options.device) != &device) {
    throw InputError(fmt::format("{} is a capture of --device {}", options.port, device.name));
  }
  require(!options.rate, "--rate is for bare bytes; a capture has its own times");
  const std::vector<int>& recorded = header.requested_lines;
  const bool is_sound =
      !recorded.empty() && recorded.back() < device.line_count &&
      std::adjacent_find(recorded.begin(), recorded.end(), std::greater_equal<>()) == recorded.end() &&
      header.limits.frames.value_or(1) > 0 &&
      std::all_of(header.table.begin(), header.table.end(), [&](const Line& line) { return is_usable(line, device); });
  if (!is_sound) throw InputError(fmt::format("the header of the capture {} is damaged", options.port));

  setup.request = make_request(device, recorded, header.baud, header.options);
  setup.table = options.calibration.empty() ? header.table : load_calibration(options.calibration, device);
  const std::vector<int> numbers =
      options.lines.empty() ? recorded : parse_line_list(options.lines, setup.table, device);
  const std::vector<int> on_wire = device.make_driver(setup.request)->format().lines;
  if (!std::includes(on_wire.begin(), on_wire.end(), numbers.begin(), numbers.end())) {
    throw InputError(fmt::format("--lines: {} holds only lines {}", options.port, format_line_list(on_wire)));
  }
  choose_columns(setup, numbers, options);
  setup.limits = {tighter(options.count, header.limits.frames), tighter(options.duration, header.limits.duration)};
  return setup;
}

OpenStream open_live(const Options& options, const StreamExtras& extras) {
  require(!options.rate, "--rate is for a file of bare bytes; a live meter's rate is measured");
  std::error_code error;
  if (options.device.empty() && options.usb_serial.empty() && !options.port.starts_with(tcp_scheme) &&
      !std::filesystem::exists(options.port, error)) {
    throw InputError(fmt::format("there is no file or port {}", options.port));
  }
  Setup setup = setup_from_options(options, extras);
  LiveOptions live{options.port,      options.usb_serial, options.latency,     options.buffer,
                   options.reconnect, options.wait,       extras.make_recorder};
  if (!options.capture.empty()) {
    live.make_recorder = [path = options.capture, setup] { return std::make_unique<CaptureWriter>(path, setup); };
  }
  std::unique_ptr<Driver> driver = setup.device->make_driver(setup.request);
  const double period = driver->format().nominal_period_seconds;
  auto source = std::make_unique<LiveSource>(setup, std::move(driver), std::move(live), options.on_event);
  return {std::move(setup), std::move(source), true, period};
}

}  // namespace

OpenStream open_recorded(const Options& options, std::unique_ptr<InputStream> stream) {
  const std::optional<CaptureHeader> header = read_capture_header(*stream);
  Setup setup = header ? setup_from_capture(*header, options) : setup_from_options(options, {});
  std::unique_ptr<Driver> driver = setup.device->make_driver(setup.request);

  std::optional<double> bare_period;
  if (!header) {
    bare_period = options.rate ? 1 / *options.rate : driver->format().nominal_period_seconds;
    if (!options.rate && options.on_event) {
      options.on_event({.message = fmt::format("{} has no times, so the nominal rate of {:.6g} frames/s is assumed; "
                                               "--rate gives the true one",
                                               stream->name(), 1 / *bare_period)});
    }
  }
  const double period = bare_period.value_or(driver->format().nominal_period_seconds);
  auto source =
      std::make_unique<FileSource>(setup, std::move(driver), std::move(stream), bare_period, options.on_event);
  return {std::move(setup), std::move(source), false, period};
}

OpenStream open_stream(const Options& options, const StreamExtras& extras) {
  check_ranges(options);
  if (!names_a_file(options.port)) return open_live(options, extras);
  require(options.capture.empty(), "--capture records a live port, and this is a file already");
  return open_recorded(options, std::make_unique<InputStream>(options.port));
}

}  // namespace powermeter
