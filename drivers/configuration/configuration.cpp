#include "drivers/configuration/configuration.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include <fmt/format.h>

#include "drivers/base/directory.hpp"
#include "drivers/base/text.hpp"
#include "drivers/base/text_decoder.hpp"
#include "drivers/configuration/ini_row.hpp"
#include "drivers/meters/devices.hpp"
#include "drivers/transport/port_name.hpp"
#include "drivers/transport/terminal_port.hpp"

namespace powermeter {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t largest_file_bytes = std::size_t{1} << 20U;
constexpr std::size_t most_sections = 1000;

std::vector<std::string_view> known_keys() {
  std::vector<std::string_view> keys{"device",     "port",    "usb_serial", "baud",   "lines", "calibration",
                                     "quantities", "latency", "max_watts",  "inside", "apart"};
  for (const Device& device : devices()) {
    for (const DeviceOption& option : device.options) {
      if (std::count(keys.begin(), keys.end(), option.name) == 0) keys.push_back(option.name);
    }
  }
  return keys;
}

std::string resolve_path(const std::string& value, const std::string& from_file) {
  if (value.starts_with("~/")) return environment_variable("HOME") + value.substr(1);
  return fs::path(from_file).parent_path() / value;
}

void apply_setting(const std::string& key, const std::string& value, Options& options) {
  const std::map<std::string_view, std::string*> texts{
      {"port", &options.port},     {"usb_serial", &options.usb_serial}, {"lines", &options.lines},
      {"inside", &options.inside}, {"quantities", &options.quantities}, {"calibration", &options.calibration}};
  if (const auto text = texts.find(key); text != texts.end()) {
    *text->second = value;
  } else if (key == "device") {
    options.device = find_device(value).name;
  } else if (key == "baud") {
    const double baud = parse_number(value).value_or(0);
    if (baud < 1 || baud > 1e8 || baud != static_cast<int>(baud))
      throw InputError("expected a baud rate, such as 57600");
    check_baud(static_cast<int>(baud));
    options.baud = static_cast<int>(baud);
  } else if (key == "max_watts") {
    options.max_watts = parse_number(trim(value.ends_with('W') ? value.substr(0, value.size() - 1) : value));
    if (!(options.max_watts > 0)) throw InputError("expected a number of watts above 0, such as 2000");
  } else if (key == "latency") {
    const auto latency = parse_duration(value);
    if (!latency) throw InputError("expected a time, such as 100ms");
    options.latency = *latency;
  } else if (key == "apart") {
    options.apart = is_yes(value);
  } else {
    options.device_options[key] = value;
  }
}

}  // namespace

bool is_yes(std::string_view value) {
  const std::string word = to_lower(value);
  if (word != "true" && word != "yes" && word != "false" && word != "no") throw InputError("expected true or false");
  return word == "true" || word == "yes";
}

void apply_settings(const Settings& settings, Options& options) {
  for (const auto& [key, setting] : settings) {
    try {
      apply_setting(key, setting.value, options);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", setting.origin, error.what()));
    }
  }
}

std::vector<std::string> Configuration::usual_places() {
  const std::string own = environment_variable("XDG_CONFIG_HOME");
  const std::string home = environment_variable("HOME");
  std::vector<std::string> places;
  if (own.starts_with('/') && own != home + "/.config") places.push_back(own + "/powermeter/powermeter.conf");
  if (!home.empty()) places.push_back(home + "/.config/powermeter/powermeter.conf");
  places.emplace_back("/etc/powermeter/powermeter.conf");
  return places;
}

Configuration Configuration::load(const std::string& path, bool may_be_new) {
  return find_and_read(path, may_be_new, false);
}

Configuration Configuration::load_keeping_faults(const std::string& path) {
  return find_and_read(path, false, true);
}

Configuration Configuration::find_and_read(const std::string& path, bool may_be_new, bool keeps_faults) {
  const std::string named = path.empty() ? environment_variable("POWERMETER_CONFIG") : path;
  std::error_code error;
  if (!named.empty())
    return {named, may_be_new && !fs::exists(named, error) ? "" : read_file(named, largest_file_bytes), keeps_faults};
  for (const std::string& place : usual_places()) {
    if (fs::exists(place, error)) return {place, read_file(place, largest_file_bytes), keeps_faults};
  }
  return {usual_places().front(), ""};
}

Configuration::Configuration(std::string path, std::string_view bytes, bool keeps_faults)
    : path_(std::move(path)), keeps_faults_(keeps_faults) {
  std::istringstream text(decode_text(bytes, path_));
  for (std::string row; std::getline(text, row);) rows_.push_back(row);
  parse();
}

void Configuration::parse() {
  sections_.clear();
  const auto in_section = [&](std::size_t place, auto work) {
    try {
      work();
    } catch (const InputError& error) {
      if (!keeps_faults_ || sections_.empty()) throw;
      std::string& fault = sections_[std::min(place, sections_.size() - 1)].fault;
      if (fault.empty()) fault = error.what();
    }
  };
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    if (sections_.size() > most_sections)
      fail(sections_.back().first_row, fmt::format("that is over the limit of {} meters", most_sections));
    in_section(most_sections, [&] { parse_row(row); });
  }
  if (sections_.empty() &&
      std::any_of(rows_.begin(), rows_.end(), [](const std::string& row) { return !parse_ini_row(row); })) {
    throw InputError(path_ + " is no configuration: it has no section such as [board]");
  }
  for (std::size_t place = 0; place < sections_.size(); ++place) {
    Options checked;
    in_section(place, [&] { apply_settings(sections_[place].settings, checked); });
  }
}

/// A heading begins a section even if it is faulty, so that the keys below it go to no other meter.
void Configuration::parse_row(std::size_t row) {
  const std::optional<IniRow> parsed = parse_ini_row(rows_[row]);
  const std::string_view text = trim(rows_[row]);
  if (!parsed) {
    if (sections_.empty() && !text.starts_with('[')) return;  // A title.
    if (text.starts_with('[')) sections_.push_back({std::string(trim(text.substr(1, text.find(']') - 1))), {}, row});
    fail(row, fmt::format("'{}' is neither [NAME] nor KEY = VALUE", printable(rows_[row])));
  }
  if (parsed->section) {
    const Section* const earlier = find(*parsed->section);
    const std::size_t earlier_row = earlier != nullptr ? earlier->first_row : row;
    sections_.push_back({*parsed->section, {}, row});
    if (parsed->section->empty()) fail(row, "a meter needs a name");
    if (earlier_row != row)
      fail(row, fmt::format("[{}] is also in row {}", printable(*parsed->section), earlier_row + 1));
  } else if (!parsed->key.empty() || !parsed->value.empty()) {
    add_setting(parsed->key, parsed->value, row);
  }
}

void Configuration::add_setting(const std::string& key, std::string_view value, std::size_t row) {
  const std::string name = to_key(key);
  if (const auto problem = describe_unknown_key(key, known_keys())) fail(row, *problem);
  if (sections_.empty()) fail(row, fmt::format("'{}' must come after a meter's name, such as [board]", name));
  Section& section = sections_.back();
  if (const auto [earlier, is_new] = section.row_of_key.emplace(name, row); !is_new) {
    fail(row, fmt::format("'{}' is also in row {}", name, earlier->second + 1));
  }
  value = unquoted(value);
  if (value.empty()) fail(row, fmt::format("'{}' has no value", name));
  const bool is_path = name == "calibration" || (name == "port" && PortName(std::string(value)).is_path());
  section.settings[name] = {is_path ? resolve_path(std::string(value), path_) : std::string(value),
                            fmt::format("{}, row {}", path_, row + 1)};
}

const Configuration::Section* Configuration::find(std::string_view name) const {
  const std::string wanted = to_lower(name);
  const auto found = std::find_if(sections_.begin(), sections_.end(), [&](const Section& section) {
    return section.name.size() == wanted.size() && to_lower(section.name) == wanted;
  });
  return found == sections_.end() ? nullptr : &*found;
}

std::string Configuration::table_path_for(std::string_view name) const {
  return resolve_path(safe_meter_name(name) + ".csv", path_);
}

void Configuration::set(const std::string& name, const std::string& key, const std::string& value) {
  const std::string row = fmt::format("{} = {}", key, value);
  const std::optional<IniRow> read_back = value.find('\n') == std::string::npos ? parse_ini_row(row) : std::nullopt;
  if (!read_back || read_back->value != value) {
    throw InputError(fmt::format("'{}' cannot be written in a configuration file", printable(value)));
  }
  if (const Section* section = find(name); section == nullptr) {
    if (!rows_.empty() && !rows_.back().empty()) rows_.emplace_back();
    rows_.insert(rows_.end(), {fmt::format("[{}]", name), row});
  } else if (section->row_of_key.contains(key)) {
    rows_[section->row_of_key.at(key)] = row;
  } else {
    std::size_t last = section->first_row;
    for (const auto& other : section->row_of_key) last = std::max(last, other.second);
    rows_.insert(rows_.begin() + static_cast<std::ptrdiff_t>(last) + 1, row);
  }
  parse();
}

void Configuration::remove(const std::string& name, const std::string& key) {
  const Section* const section = find(name);
  if (section == nullptr || !section->row_of_key.contains(key)) return;
  rows_.erase(rows_.begin() + static_cast<std::ptrdiff_t>(section->row_of_key.at(key)));
  parse();
}

void Configuration::save() const {
  replace_file(path_, fmt::format("{}\n", fmt::join(rows_, "\n")), true);
}

void Configuration::check_writable() const {
  std::error_code error;
  fs::path folder = fs::absolute(path_, error).parent_path();
  while (!fs::exists(folder, error) && folder.has_relative_path()) folder = folder.parent_path();
  if (fs::is_other(path_, error)) throw InputError(fmt::format("cannot write {}: it is not a regular file", path_));
  if (::access(folder.c_str(), W_OK) != 0) {
    throw InputError(describe_errno("cannot write " + path_) + "; use sudo, or give --config a file of your own");
  }
}

void Configuration::fail(std::size_t row, std::string_view problem) const {
  throw InputError(fmt::format("{}, row {}: {}", path_, row + 1, problem));
}

std::string safe_meter_name(std::string_view name) {
  std::string safe;
  for (const char letter : name.substr(0, 64)) {
    const bool is_plain =
        (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
    if (is_plain || letter == '_') {
      safe += letter;
    } else if (!safe.empty() && !safe.ends_with('-')) {
      safe += '-';
    }
  }
  if (safe.ends_with('-')) safe.pop_back();
  return safe.empty() ? "meter" : safe;
}

}  // namespace powermeter
