#include "drivers/configuration/ini_row.hpp"

#include <algorithm>
#include <sstream>

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>

#include "drivers/core/text.hpp"

namespace powermeter {

std::optional<IniRow> parse_ini_row(std::string row) {
  // The library takes every # for a comment, and no semicolon. People mean one by either, but only after a space.
  constexpr char hidden_hash = '\x01';
  for (std::size_t at = 0; at < row.size(); ++at) {
    const bool is_word_start = at == 0 || row[at - 1] == ' ' || row[at - 1] == '\t';
    if (row[at] == hidden_hash) return std::nullopt;
    if ((row[at] == '#' || row[at] == ';') && is_word_start) row.resize(at);
  }
  if (trim(row).empty()) return IniRow{};  // The library takes microseconds for each row.
  std::replace(row.begin(), row.end(), '#', hidden_hash);
  const auto restored = [&](std::string text) {
    std::replace(text.begin(), text.end(), hidden_hash, '#');
    return std::string(trim(text));
  };

  // A section shows only as the prefix of a later key, so one is added.
  std::istringstream text(std::string(trim(row)) + "\nend=\n");
  try {
    const boost::program_options::options_description none;
    const auto options = boost::program_options::parse_config_file(text, none, true).options;
    if (options.size() == 2) return IniRow{{}, restored(options[0].string_key), restored(options[0].value.at(0))};
    const std::string& key = options.at(0).string_key;
    return key == "end" ? IniRow{} : IniRow{restored(key.substr(0, key.size() - 4)), {}, {}};
  } catch (const std::logic_error&) {
    return std::nullopt;
  }
}

std::string_view unquoted(std::string_view value) {
  for (const auto& [open, close] :
       {std::pair<std::string_view, std::string_view>{"\"", "\""}, {"'", "'"}, {"\u201C", "\u201D"}}) {
    if (value.size() >= open.size() + close.size() && value.starts_with(open) && value.ends_with(close)) {
      value = value.substr(open.size(), value.size() - open.size() - close.size());
    }
  }
  return value;
}

}  // namespace powermeter
