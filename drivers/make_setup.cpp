#include "drivers/make_setup.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "drivers/base/text.hpp"
#include "drivers/calibration/lines.hpp"
#include "drivers/meters/devices.hpp"
#include "drivers/stream/quantities.hpp"
#include "drivers/transport/terminal_port.hpp"

namespace powermeter {
namespace {

Request make_request(const Device& device, std::vector<int> lines, int baud,
                     const std::map<std::string, std::string>& given) {
  if (!device.port.is_host) check_baud(baud);
  if (device.port.is_host && baud != 0) throw InputError(fmt::format("--baud: {} has no port", device.name));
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

std::vector<Quantity> quantities_of(const Device& device, const std::string& list) {
  return parse_quantities(list.empty() ? "W" : list, device.quantities, device.title);
}

Inventory inventory_of(const Setup& setup) {
  const bool is_known = !setup.request.report.empty() || setup.device->lists_lines_unasked;
  return is_known ? setup.device->make_driver(setup.request)->inventory() : Inventory{};
}

void check_calibration(const Setup& setup, const Line& line, const Options& options) {
  if (!setup.device->sends_counts() || line.calibration || options.raw) return;
  // One that describes itself has not been asked yet, or is a file with no report.
  if (!setup.table.empty() && !setup.device->describes_itself()) {
    throw InputError(fmt::format("{} has no row for line {}; add one, leave the line out, or ask for --raw",
                                 options.calibration.empty() ? "the calibration" : options.calibration, line.number));
  }
  if (line.quantity != Quantity::watts && (!setup.device->describes_itself() || !setup.request.report.empty())) {
    throw InputError(fmt::format("--quantities: line {} has no calibration, so it gives only counts", line.number));
  }
}

void add_sensor_warnings(Setup& setup, const Inventory& inventory, const std::vector<int>& chosen,
                         const Options& options) {
  const auto holds = [](const std::vector<int>& numbers, int number) {
    return std::count(numbers.begin(), numbers.end(), number) > 0;
  };
  std::vector<int> left_out = numbers_of(inventory.lines);
  for (const auto& [number, warning] : inventory.warnings) {
    if (holds(chosen, number) || !holds(left_out, number)) setup.warnings.push_back(warning);
  }
  for (const Line& own : inventory.lines) {
    for (const Line& row : setup.table) {
      if (row.number != own.number || !row.calibration || !own.calibration || !holds(chosen, own.number)) continue;
      const double ratio = row.calibration->counts_per_ampere / own.calibration->counts_per_ampere;
      if (ratio > 1 / 1.5 && ratio < 1.5) continue;
      setup.warnings.push_back(
          fmt::format("the table gives line {} a slope of {:g} counts per ampere, where its sensor has about {:g}",
                      own.number, row.calibration->counts_per_ampere, own.calibration->counts_per_ampere));
    }
  }
  std::erase_if(left_out, [&](int number) { return holds(numbers_of(setup.table), number) || holds(chosen, number); });
  if (setup.table.empty() || !options.lines.empty() || left_out.empty()) return;
  setup.warnings.push_back(fmt::format(
      "the sensors on {} are left out, since the table has no row for them; --lines takes them all the same",
      format_line_list(left_out)));
}

void choose_columns(Setup& setup, const Inventory& inventory, const std::vector<int>& numbers,
                    const std::vector<Quantity>& quantities, const Options& options) {
  const Device& device = *setup.device;
  if (options.raw && !device.sends_counts())
    throw InputError(fmt::format("--raw: the {} gives watts, not counts", device.title));
  if (options.raw && quantities.back() != Quantity::watts) throw InputError("give either --raw or --quantities");
  const std::vector<Line> named = name_lines(lay_over(setup.table, inventory.lines), device);
  const std::vector<int> present = numbers_of(inventory.lines);
  bool has_warned = options.raw;
  for (const int number : numbers) {
    if (!present.empty() && !std::binary_search(present.begin(), present.end(), number)) {
      throw InputError(fmt::format("this {} has no sensor on line {}, only on {}; check --lines and the table",
                                   device.title, number, format_line_list(present)));
    }
    Line line = named[static_cast<std::size_t>(number)];
    const std::optional<std::string> oddity = has_warned ? std::nullopt : describe_oddity(line, device);
    if (oddity) setup.warnings.push_back(*oddity);
    has_warned = has_warned || oddity;
    for (const Quantity quantity : quantities) {
      line.quantity = quantity;
      check_calibration(setup, line, options);
      setup.lines.push_back(line);
    }
  }
  add_sensor_warnings(setup, inventory, numbers, options);
}

template <typename T>
std::optional<T> tighter(std::optional<T> a, std::optional<T> b) {
  return a && b ? std::min(a, b) : a ? a : b;
}

bool is_valid(const CaptureHeader& header, const Device& device) {
  const std::vector<int>& lines = header.requested_lines;
  const bool has_valid_report =
      device.describes_itself()
          ? !header.report.empty() && device.report_size(as_bytes(header.report)) == header.report.size()
          : header.report.empty();
  return has_valid_report && !lines.empty() && lines.back() < device.line_count &&
         std::adjacent_find(lines.begin(), lines.end(), std::greater_equal<>()) == lines.end() &&
         header.limits.frames.value_or(1) > 0 && header.max_watts.value_or(1) > 0 &&
         std::all_of(header.table.begin(), header.table.end(),
                     [&](const Line& line) { return is_usable(line, device); });
}

}  // namespace

Setup setup_from_options(const Options& options, const std::vector<Line>& default_table, const std::string& report) {
  Setup setup;
  const Device& device = *(setup.device = &find_device(options.device));
  setup.table = options.calibration.empty() ? default_table : load_calibration(options.calibration, device);
  setup.request = make_request(device, numbers_of(name_lines({}, device)), options.baud.value_or(device.port.baud),
                               options.device_options);
  setup.request.quantities = quantities_of(device, options.quantities);
  setup.request.report = report;

  const Inventory inventory = inventory_of(setup);
  const std::vector<Line>& own = inventory.lines;
  if (!options.lines.empty()) {
    setup.request.lines = parse_line_list(options.lines, lay_over(setup.table, own), device);
  } else if (!setup.table.empty() || !own.empty()) {
    setup.request.lines = numbers_of(setup.table.empty() ? own : setup.table);
    if (setup.table.empty())
      std::erase_if(setup.request.lines, [&](int line) { return std::ranges::count(inventory.extras, line) > 0; });
  }
  choose_columns(setup, inventory, setup.request.lines, setup.request.quantities, options);
  setup.limits = {options.count, options.duration};
  if (!options.raw) setup.max_watts = options.max_watts;
  return setup;
}

Setup setup_from_capture(const CaptureHeader& header, const Options& options) {
  Setup setup;
  const Device& device = *(setup.device = &find_device(header.device));
  if (!options.device.empty() && &find_device(options.device) != &device) {
    throw InputError(fmt::format("{} is a capture of --device {}", options.port, device.name));
  }
  if (options.rate) throw InputError("--rate is for bare bytes; a capture has its own times");
  if (!is_valid(header, device)) throw InputError(fmt::format("the header of the capture {} is damaged", options.port));

  setup.request = make_request(device, header.requested_lines, header.baud, header.options);
  setup.request.quantities = quantities_of(device, header.quantities);
  setup.request.report = header.report;
  setup.table = options.calibration.empty() ? header.table : load_calibration(options.calibration, device);
  const Inventory inventory = inventory_of(setup);
  const std::vector<int> numbers = options.lines.empty()
                                       ? setup.request.lines
                                       : parse_line_list(options.lines, lay_over(setup.table, inventory.lines), device);
  const std::vector<Quantity> quantities =
      options.quantities.empty() && !options.raw ? setup.request.quantities : quantities_of(device, options.quantities);

  const WireFormat wire = device.make_driver(setup.request)->format();
  if (!std::includes(wire.lines.begin(), wire.lines.end(), numbers.begin(), numbers.end())) {
    throw InputError(fmt::format("--lines: {} holds only lines {}", options.port, format_line_list(wire.lines)));
  }
  if (!device.sends_counts() &&
      !std::includes(wire.quantities.begin(), wire.quantities.end(), quantities.begin(), quantities.end())) {
    throw InputError(fmt::format("{} holds only the quantities {}", options.port, format_quantities(wire.quantities)));
  }
  choose_columns(setup, inventory, numbers, quantities, options);
  setup.limits = {tighter(options.count, header.limits.frames), tighter(options.duration, header.limits.duration)};
  if (!options.raw) setup.max_watts = options.max_watts ? options.max_watts : header.max_watts;
  setup.is_simulated = header.is_simulated;
  return setup;
}

}  // namespace powermeter
