#include "analysis/calibrate/calibration_session.hpp"

#include <cmath>
#include <filesystem>

#include <fmt/core.h>

#include "drivers/base/text.hpp"
#include "drivers/calibration/lines.hpp"
#include "drivers/meters/devices.hpp"
#include "drivers/recording/log_paths.hpp"
#include "drivers/transport/port_name.hpp"
#include "drivers/transport/usb_adapter.hpp"

namespace powermeter {
namespace {

namespace fs = std::filesystem;

std::string label_of(const Line& line) {
  return line.name.empty() ? fmt::format("line {}", line.number) : fmt::format("line {} ({})", line.number, line.name);
}

template <typename Step>
auto naming_line(const Line& line, Step step) {
  try {
    return step();
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", label_of(line), error.what()));
  }
}

std::string describe_fit(const LineDraft& draft, const SensorFit& fit) {
  const double volts = draft.volts.value();
  std::string text = fmt::format("{}: {:.3f} counts per ampere, no load at {:.2f} counts, {:g} V\n",
                                 label_of(draft.line), fit.counts_per_ampere, fit.zero_count, volts);
  text += fmt::format("  {:>10} {:>10} {:>10} {:>12}\n", "amperes", "watts", "counts", "residual, W");
  bool has_load = false;
  for (std::size_t index = 0; index < draft.points.size(); ++index) {
    const double amperes = draft.amperes_of(draft.points[index].load);
    has_load = has_load || amperes != 0;
    text += fmt::format("  {:10.3f} {:10.3f} {:10.2f} {:+12.3f}\n", amperes, amperes * volts, draft.points[index].count,
                        fit.residual_amperes[index] * volts);
  }
  text += fmt::format("  uncertainty: {:.3f} W at 95%, {}\n", std::fabs(fit.uncertainty_amperes * volts),
                      has_load ? "up to the largest load, if the loads and the voltage are true"
                               : "of the zero alone; the slope is the table's");
  if (has_load && draft.points.size() == 2) text += "  two points always fit a line; a third load would check it\n";
  return text;
}

std::string describe_pending(const LineDraft& draft) {
  if (draft.points.empty()) return fmt::format("{}: {:g} V\n", label_of(draft.line), draft.volts.value_or(0));
  return fmt::format("{}: {:.2f} counts; {} {}\n", label_of(draft.line), draft.points.back().count,
                     draft.line.calibration ? "it keeps its old calibration until it has" : "it still needs",
                     draft.volts ? "another load" : "a known load and its voltage");
}

}  // namespace

CalibrationSession::CalibrationSession(const MeterArguments& arguments, std::chrono::microseconds duration,
                                       bool is_forced, Reader read)
    : is_forced_(is_forced),
      read_(std::move(read)),
      configuration_(Configuration::load(arguments.config, true)),
      selection_(select(arguments)),
      options_(options_of(selection_.settings)),
      device_(find_device(options_.device)),
      name_(choose_name(arguments)),
      table_path_(options_.calibration.empty() ? configuration_.table_path_for(name_) : options_.calibration),
      work_(table_path_, device_) {
  options_.duration = duration;
  for (const Configuration::Section& other : configuration_.sections()) {
    const auto table = other.settings.find("calibration");
    if (is_forced || other.name == selection_.meter || table == other.settings.end() ||
        !PortName(options_.port).is_meter())
      continue;
    if (is_same_file(table->second.value, table_path_) &&
        (selection_.meter.empty() || arguments.flags.contains("calibration"))) {
      throw InputError(fmt::format("{} is the table of [{}], which is not this port; --force writes to it anyway",
                                   table_path_, other.name));
    }
  }
  if (!name_.empty()) configuration_.check_writable();
  if (!options_.calibration.empty()) check_output_path(table_path_, IfExists::replace);
}

Selection CalibrationSession::select(const MeterArguments& arguments) const {
  if (!arguments.name_a_meter()) throw InputError("give a PORT, or --meter NAME; `powermeter list` shows both");
  // With a port, a name that is not there yet is the name to give it.
  const bool is_new =
      !arguments.meter.empty() && configuration_.find(arguments.meter) == nullptr && arguments.flags.contains("port");
  Selection selection = select_meter(configuration_, is_new ? "" : arguments.meter, arguments.flags);
  if (is_new && !selection.meter.empty())
    throw InputError(fmt::format("--meter: that port is configured already, as [{}]", selection.meter));
  if (is_new && safe_meter_name(arguments.meter) != arguments.meter) {
    throw InputError(
        fmt::format("--meter: a new name has letters, digits, - and _, such as {}", safe_meter_name(arguments.meter)));
  }

  return selection;
}

Options CalibrationSession::options_of(const Settings& settings) {
  Options options{.raw = true, .reconnect = false};
  apply_settings(settings, options);
  options.quantities.clear();
  if (const Device& device = find_device(options.device); !device.sends_counts()) {
    throw InputError(fmt::format("the {} gives watts by itself, so there is nothing to calibrate", device.title));
  }
  // The port is opened anew for each point, and must be the same board each time.
  if (options.usb_serial.empty()) options.usb_serial = usb_adapter_of(options.port).value_or(UsbAdapter{}).serial;
  return options;
}

std::string CalibrationSession::choose_name(const MeterArguments& arguments) const {
  const bool has_table = !options_.calibration.empty();
  if (!selection_.meter.empty()) return has_table ? "" : selection_.meter;
  if (!PortName(options_.port).is_meter()) {
    if (!has_table) throw InputError("this port cannot be configured, so name the table with --calibration");
    return {};
  }
  if (has_table) return arguments.meter;
  // Files that are left from another board must not be built on.
  const auto is_taken = [&](const std::string& name) {
    std::error_code error;
    const std::string table = configuration_.table_path_for(name);
    return configuration_.find(name) != nullptr || fs::exists(table, error) || fs::exists(table + ".points", error);
  };
  if (!arguments.meter.empty() && is_taken(arguments.meter)) {
    throw InputError(
        fmt::format("--meter: {} is left from some board; choose another name, or go on with it through --calibration",
                    configuration_.table_path_for(arguments.meter)));
  }
  if (!arguments.meter.empty()) return arguments.meter;
  std::string name(device_.name);
  for (int number = 2; is_taken(name); ++number) name = fmt::format("{}-{}", device_.name, number);
  return name;
}

std::vector<int> CalibrationSession::lines(std::string_view list) const {
  const std::vector<Line> table = work_.table();
  if (list.empty()) list = options_.lines;
  return !list.empty() ? parse_line_list(list, table, device_)
                       : numbers_of(table.empty() ? name_lines({}, device_) : table);
}

void CalibrationSession::measure(std::vector<LineDraft>& drafts, KnownLoad load) const {
  std::vector<int> numbers(drafts.size());
  std::transform(drafts.begin(), drafts.end(), numbers.begin(),
                 [](const LineDraft& draft) { return draft.line.number; });
  Options options = options_;
  options.lines = format_line_list(numbers);
  options.calibration.clear();
  const SteadyReading reading = read_(options);
  for (std::size_t index = 0; index < drafts.size(); ++index) {
    naming_line(drafts[index].line, [&] { drafts[index].add_point(load, reading.lines[index]); });
  }
}

std::string CalibrationSession::commit(std::vector<LineDraft> drafts) {
  std::string report;
  CalibrationWork changed = work_;
  for (LineDraft& draft : drafts) {
    const std::optional<SensorFit> fit = naming_line(draft.line, [&] {
      std::optional<SensorFit> result = draft.refit(device_);
      const LineDraft& before = work_.draft(draft.line.number);
      const bool has_new_point =
          !draft.points.empty() && (before.points.empty() || before.points.back().count != draft.points.back().count);
      if (has_new_point && !is_forced_) draft.check_plausible(before.line, device_);
      return result;
    });
    report += fit ? describe_fit(draft, *fit) : describe_pending(draft);
    changed.draft(draft.line.number) = draft;
  }
  changed.save();
  work_ = std::move(changed);
  if (!name_.empty()) update_configuration();
  return report;
}

void CalibrationSession::update_configuration() {
  const bool is_new = configuration_.find(name_) == nullptr;
  if (is_new) {
    configuration_.set(name_, "device", std::string(device_.name));
    remember_port(configuration_, name_, options_.port);
    if (options_.baud) configuration_.set(name_, "baud", std::to_string(*options_.baud));
  }
  // A table with no rows is no table, so it is named only once it has one.
  const bool gains_table = !work_.table().empty() && !configuration_.find(name_)->settings.contains("calibration");
  if (gains_table) {
    configuration_.set(name_, "calibration",
                       options_.calibration.empty() ? fs::path(table_path_).filename() : fs::absolute(table_path_));
  }
  if (is_new || gains_table) configuration_.save();
}

std::string CalibrationSession::next_step() const {
  if (work_.table().empty())
    return "no line is calibrated yet; go on with a known load: --lines N --voltage V --amperes A";
  const std::string& meter = name_.empty() ? selection_.meter : name_;
  const Configuration::Section* const section = configuration_.find(meter);
  const bool is_configured = section != nullptr && section->settings.contains("calibration") &&
                             is_same_file(section->settings.at("calibration").value, table_path_);
  return fmt::format("the table is {}; for watts: powermeter stream {}", table_path_,
                     is_configured
                         ? "--meter " + meter
                         : fmt::format("--device {} {} --calibration {}", device_.name, options_.port, table_path_));
}

}  // namespace powermeter
