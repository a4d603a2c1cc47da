#include "drivers/configuration/ini_row.hpp"

#include <algorithm>
#include <numeric>
#include <sstream>
#include <utility>

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <fmt/core.h>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      diagonal =
          std::exchange(row[at], std::min({row[at] + 1, row[at - 1] + 1, diagonal + (letter == to[at - 1] ? 0 : 1)}));
    }
  }
  return row.back();
}

/// The word that `word` is most likely a mistake for, or empty.
std::string_view nearest_word(std::string_view word, const std::vector<std::string_view>& words) {
  std::string_view nearest;
  std::size_t least = std::min<std::size_t>(word.size(), 3);
  for (const std::string_view candidate : words) {
    const bool overlaps =
        word.size() >= 3 && (candidate.find(word) != std::string_view::npos || word.starts_with(candidate));
    const std::size_t distance = std::min(edit_distance(word, candidate), overlaps ? 2 : least);
    if (distance < least) nearest = candidate;
    least = std::min(least, distance);
  }
  return nearest;
}

}  // namespace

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

std::optional<std::string> describe_unknown_key(std::string_view typed, const std::vector<std::string_view>& keys) {
  const std::string key = to_key(typed);
  if (std::count(keys.begin(), keys.end(), key) > 0) return std::nullopt;
  const std::string_view likely = nearest_word(key.substr(0, 100), keys);
  return fmt::format("there is no key '{}'; {}", printable(typed),
                     likely.empty() ? "the keys are " + join(keys, ", ") : fmt::format("did you mean '{}'?", likely));
}

}  // namespace powermeter
