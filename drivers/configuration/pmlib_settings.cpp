#include "drivers/configuration/pmlib_settings.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "drivers/base/text.hpp"
#include "drivers/base/text_decoder.hpp"
#include "drivers/calibration/lines.hpp"
#include "drivers/configuration/python_statements.hpp"
#include "drivers/meters/devices.hpp"
#include "drivers/transport/port_name.hpp"

namespace powermeter {
namespace {

/// A device or a line as the file has it. A field that could not be read is empty.
struct Entry {
  std::string where;
  std::map<std::string, std::string> fields{};

  [[nodiscard]] std::string field(const std::string& name) const {
    return fields.contains(name) ? fields.at(name) : "";
  }
};

struct DeviceEntry : Entry {
  std::vector<Entry> lines{};
};

Entry read_call(const python::Statement& statement, python::Tokens arguments, const python::Constants& constants) {
  Entry entry{fmt::format("row {}", statement.row)};
  for (const python::Tokens argument : python::split_at_commas(arguments)) {
    if (argument.size() < 3 || !argument[1].is('=')) continue;
    if (const auto value = python::evaluate(argument.subspan(2), constants))
      entry.fields[argument[0].text] = value->text;
  }
  return entry;
}

std::vector<DeviceEntry> read_python(const std::string& text, const std::string& source,
                                     std::vector<std::string>& skipped) {
  using python::Token;
  std::vector<DeviceEntry> found;
  std::map<std::string, std::size_t> device_of_variable;
  python::Constants constants;
  for (const python::Statement& statement : python::split_statements(text, source)) {
    const python::Tokens tokens = statement.tokens;
    const auto opening = std::adjacent_find(tokens.begin(), tokens.end(), [](const Token& name, const Token& next) {
      return name.kind == Token::Kind::name && (name.text == "add_line" || name.text.ends_with("Device")) &&
             next.is('(');
    });
    const std::string& variable = tokens[0].text;
    const bool assigns = tokens.size() > 2 && tokens[1].is('=');
    const std::optional<Token> value =
        assigns && !statement.is_indented ? python::evaluate(tokens.subspan(2), constants) : std::nullopt;
    // Any other statement that names a variable before an equals sign may have changed it.
    const auto equals =
        std::find_if(tokens.begin(), tokens.end(), [](const Token& token) { return token.is('=') || token.is('('); });
    for (auto target = tokens.begin(); equals != tokens.end() && equals->is('=') && target != equals; ++target)
      constants.erase(target->text);
    const auto in = std::find_if(tokens.begin(), tokens.end(), [](const Token& token) { return token.text == "in"; });
    for (auto target = tokens.begin(); variable == "for" && target != in; ++target) constants.erase(target->text);
    if (!assigns && opening == tokens.end() && device_of_variable.contains(variable)) {
      skipped.push_back(
          fmt::format("row {}: what this does to '{}', since the file is not run", statement.row, printable(variable)));
    }
    if (value) constants.insert_or_assign(variable, *value);
    if (assigns) device_of_variable.erase(variable);
    if (opening == tokens.end()) continue;

    if (statement.is_indented || !tokens.back().is(')')) {
      skipped.push_back(
          fmt::format("row {}: {} stands in a loop, a condition or an expression, and the file is not run",
                      statement.row, opening->text));
      continue;
    }
    Entry entry = read_call(statement, {opening + 2, tokens.end() - 1}, constants);
    if (opening->text != "add_line") {
      entry.fields["type"] = opening->text.substr(0, opening->text.rfind("Device"));
      if (assigns) device_of_variable[variable] = found.size();
      found.push_back({std::move(entry)});
    } else if (opening == tokens.begin() + 2 && device_of_variable.contains(variable)) {
      found[device_of_variable[variable]].lines.push_back(std::move(entry));
    } else {
      skipped.push_back(
          fmt::format("row {}: a line of '{}', which is no device that was read", statement.row, printable(variable)));
    }
  }
  return found;
}

// Through the parser's callback, since names repeat and a parsed object would keep only one of each.
std::vector<DeviceEntry> read_json(const std::string& text, const std::string& source) {
  using Json = nlohmann::json;
  std::vector<DeviceEntry> found;
  std::vector<std::string> path;
  const auto on_event = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > 32) throw InputError(source + " is nested too deeply");
    if (event == Json::parse_event_t::key) {
      path.resize(static_cast<std::size_t>(depth));
      path.back() = value.get<std::string>();
    }
    if (path.size() != static_cast<std::size_t>(depth) || depth < 2 || path[0] != "devices") return true;
    const bool is_in_lines = depth >= 4 && path[2] == "lines" && !found.empty();
    if (event == Json::parse_event_t::object_start && depth == 2) {
      found.push_back({{fmt::format("device '{}'", printable(path[1])), {{"name", path[1]}}}});
    } else if (event == Json::parse_event_t::object_start && depth == 4 && is_in_lines) {
      found.back().lines.push_back(
          {fmt::format("{}, line '{}'", found.back().where, printable(path[3])), {{"name", path[3]}}});
    } else if (event == Json::parse_event_t::value) {
      const std::string field = value.is_string() ? value.get<std::string>() : value.dump();
      if (depth == 3 && !found.empty()) found.back().fields[path[2]] = field;
      if (depth == 5 && is_in_lines && !found.back().lines.empty()) found.back().lines.back().fields[path[4]] = field;
    }
    return true;
  };
  try {
    [[maybe_unused]] const Json whole = Json::parse(text, on_event, true, true);
  } catch (const Json::exception& error) {
    throw InputError(fmt::format("{} is not valid JSON: {}", source, split(error.what(), ']').at(1)));
  }
  return found;
}

/// By way of a table of one row, so that it is held to the same checks as any other.
Line read_line(const Entry& entry, const Device& device) {
  std::string table = "line,name,voltage,slope,offset_counts\n";
  for (const std::string name : {"number", "name", "voltage", "slope", "offset"}) {
    const bool is_needed = name == "number" || (name != "name" && device.sends_counts());
    if (is_needed && !parse_number(entry.field(name)))
      throw InputError(fmt::format("its {0} is not given as a plain number, such as {0}=1", name));
    table.append(csv_cell(entry.field(name))).append(name == "offset" ? "\n" : ",");
  }
  try {
    return parse_calibration(table, "", device).front();
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    throw InputError(std::string(trim(message.substr(message.find(':') + 1))));
  }
}

std::string port_of(std::string_view url) {
  if (!url.starts_with("file:")) return std::string(url);
  url.remove_prefix(std::min(url.find_first_not_of('/', 5), url.size()));
  return fmt::format("/{}", url);
}

void take_over(const DeviceEntry& entry, PmlibSettings& settings) {
  const auto skip = [&](const Entry& what, std::string_view why) {
    settings.skipped.push_back(fmt::format("{}: {}", what.where, why));
  };
  const auto device = std::find_if(devices().begin(), devices().end(), [&](const Device& candidate) {
    return !candidate.pmlib_type.empty() && to_lower(candidate.pmlib_type) == to_lower(trim(entry.field("type")));
  });
  PmlibMeter meter{entry.field("name"), nullptr, port_of(entry.field("url")), {}};
  if (device == devices().end()) {
    skip(entry, fmt::format("'{}' is of the type {}, which has no driver", printable(meter.name),
                            printable(entry.field("type"))));
    return;
  }
  if (!meter.port.starts_with('/') && PortName(meter.port).kind() != PortName::Kind::tcp) {
    skip(entry, fmt::format("'{}' has no url that names a serial port", printable(meter.name)));
    return;
  }
  meter.device = &*device;

  std::map<int, std::vector<std::pair<const Entry*, Line>>> by_number;
  for (const Entry& line_entry : entry.lines) {
    try {
      const Line line = read_line(line_entry, *device);
      by_number[line.number].emplace_back(&line_entry, line);
    } catch (const InputError& error) {
      skip(line_entry, error.what());
    }
  }
  for (const auto& [number, candidates] : by_number) {
    if (candidates.size() == 1) {
      meter.table.push_back(candidates.front().second);
      continue;
    }
    for (const auto& candidate : candidates)
      skip(*candidate.first, fmt::format("line {} is given more than once", number));
  }
  settings.meters.push_back(std::move(meter));
}

}  // namespace

PmlibSettings parse_pmlib_settings(std::string_view bytes, const std::string& source) {
  const std::string text = decode_text(bytes, source);
  const bool is_json = source.ends_with(".json") || trim(text).starts_with('{');
  PmlibSettings settings;
  for (const DeviceEntry& entry : is_json ? read_json(text, source) : read_python(text, source, settings.skipped)) {
    take_over(entry, settings);
  }
  return settings;
}

}  // namespace powermeter
