#pragma once

#include <algorithm>
#include <map>

#include "cli/command.hpp"
#include "drivers/base/strings.hpp"
#include "drivers/transport/tcp.hpp"

// Options' values. Everything throws `InputError`, saying what was expected.

namespace powermeter::cli {

std::chrono::microseconds to_duration(std::string_view text);
double to_number(std::string_view text, double least, double most);
std::uint64_t to_whole_number(std::string_view text, std::uint64_t least, std::uint64_t most);

std::string to_word(const std::string& text, std::initializer_list<std::string_view> words);

/// Such as "500MB" or "2GiB". Nothing if it has no unit of size.
std::optional<std::uint64_t> to_bytes(std::string_view text);

inline Setter set_text(std::string& target) {
  return [&target](const std::string& text) { target = text; };
}

inline Setter add_text(std::vector<std::string>& target) {
  return [&target](const std::string& text) { target.push_back(text); };
}

template <typename Target>
Setter set_whole_number(Target& target, std::uint64_t least, std::uint64_t most) {
  return [&target, least, most](const std::string& text) { target = to_whole_number(text, least, most); };
}

inline Setter set_flag(bool& target, bool value = true) {
  return [&target, value](const std::string& /*text*/) { target = value; };
}

template <typename Target>
Setter set_duration(Target& target) {
  return [&target](const std::string& text) { target = to_duration(text); };
}

template <typename Target>
Setter set_number(Target& target, double least, double most) {
  return [&target, least, most](const std::string& text) { target = to_number(text, least, most); };
}

template <typename Target>
Setter set_baud(Target& target) {
  return [&target](const std::string& text) { target = static_cast<int>(to_whole_number(text, 1, 100000000)); };
}

/// Declares the options that the rows of a table of meters bring, each once.
template <typename Table>
void add_meter_options(const Table& table, const std::function<Setter(const std::string&)>& setter_for,
                       Command::Group& group) {
  for (const auto& row : table) {
    for (const auto& option : row.options) {
      const std::string name(option.name);
      if (std::any_of(group.options.begin(), group.options.end(),
                      [&](const auto& known) { return known.names == "--" + name; }))
        continue;
      // Meters that mean the same by it share a sentence.
      std::map<std::pair<std::string_view, std::string_view>, std::string> owners;
      for (const auto& other : table) {
        for (const auto& its : other.options) {
          if (its.name == name) owners[{its.help, its.default_value}].append(other.name).append(", ");
        }
      }
      const std::string help = join(owners, ". ", [](const auto& meaning) {
        const auto& [text, default_value] = meaning.first;
        return fmt::format("{} ({}{}{})", text, meaning.second.substr(0, meaning.second.size() - 2),
                           default_value.empty() ? "" : "; default ", default_value);
      });
      group.options.push_back({"--" + name, "VALUE", help, setter_for(name)});
    }
  }
}

/// The host is left empty where only a port is given.
TcpAddress to_listening_address(const std::string& text, int default_port);

}  // namespace powermeter::cli
