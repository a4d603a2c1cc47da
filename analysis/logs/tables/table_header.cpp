#include "analysis/logs/tables/table_header.hpp"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/core.h>

#include "drivers/base/csv_record.hpp"
#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

constexpr std::size_t latest_header_row = 1000;
constexpr std::array row_separators{',', ';', '\t', '|', ' '};

std::vector<std::string> contents_in(std::string_view line, char separator) {
  if (separator != ' ') return take_record(line, separator).value_or(std::vector<std::string>{});
  const TextCells cells = split_row(line, separator).value_or(TextCells{});
  return {cells.begin(), cells.end()};
}

bool is_datum(const std::string& content) {
  return !content.empty() && (parse_number(with_decimal_point(std::string(split_amount(content).text))) ||
                              (content.find_first_of(":/.-") != std::string::npos && WrittenDate::scan(content)));
}

bool names_power(const std::string& title) {
  return power_exponent(split_title(title).unit) || to_lower(title).ends_with("_raw");
}

/// Such as "s,W,W", below the titles.
bool add_units(std::vector<std::string>& titles, const std::vector<std::string>& row) {
  const auto unit_of = [](const std::string& cell) {
    const WithUnit parts = split_title(cell);
    return parts.text.empty() ? parts.unit : std::string_view();
  };
  if (row.size() > titles.size() || std::any_of(row.begin(), row.end(), is_datum) ||
      std::none_of(row.begin(), row.end(), [&](const std::string& cell) { return power_exponent(unit_of(cell)); }))
    return false;
  for (std::size_t at = 0; at < row.size(); ++at) {
    if (!unit_of(row[at]).empty() && split_title(titles[at]).unit.empty())
      titles[at] += fmt::format(" [{}]", unit_of(row[at]));
  }
  return true;
}

class HeaderSearch {
 public:
  HeaderSearch(std::string_view text, const TableOptions& options) : text_(text), options_(options) {
    while (!text.empty() && lines_.size() < latest_header_row) {
      const std::string_view line = take_row(text, ',');
      if (line.find_first_not_of(" \t\r,;|") != std::string_view::npos) lines_.push_back(line);
    }
  }

  std::optional<TableHeader> find(std::string_view& rest) {
    for (std::size_t at = 0; at < lines_.size(); ++at) {
      std::optional<TableHeader> header = as_tool_header(lines_[at], line_at(next_row(at)));
      for (const char separator : row_separators) {
        if (!header) header = as_titles(at, separator, true);
      }
      if (header) return finish(at, std::move(*header), rest);
    }
    for (std::size_t at = 0; at < lines_.size(); ++at) {
      for (const char separator : row_separators) {
        std::optional<TableHeader> header = as_titles(at, separator, false);
        if (!header) header = as_first_row(at, separator);
        if (header) return finish(at, std::move(*header), rest);
      }
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] std::string_view line_at(std::size_t at) const { return at < lines_.size() ? lines_[at] : ""; }

  [[nodiscard]] std::size_t next_row(std::size_t at) const {
    while (is_comment(line_at(++at))) {
    }
    return at;
  }

  /// A sure header names its time and its power. Any other must have a row below it.
  [[nodiscard]] std::optional<TableHeader> as_titles(std::size_t at, char separator, bool must_be_sure) const {
    std::string_view line = lines_[at];
    // A column of row numbers may be called "#".
    if (is_comment(line) && (separator == ' ' || line.substr(1).find(separator) != 0)) {
      if (must_be_sure || next_row(at) != at + 1) return std::nullopt;
      line = trim(trim(line).substr(1));
    }
    TableHeader header{separator, contents_in(line, separator)};
    std::vector<std::string>& titles = header.titles;
    const auto is_value = [](const std::string& title) {
      return is_datum(title) && title.find('_') == std::string::npos;
    };
    const auto is_time = [](const std::string& title) { return to_key(title) == "time"; };
    const bool has_values = std::any_of(titles.begin(), titles.end(), is_value);
    if (titles.size() < 2 || (has_values && std::none_of(titles.begin(), titles.end(), is_time))) return std::nullopt;
    const auto names_time = [&](const std::string& title) {
      return rank_as_time(title) > 0 || to_key(title) == to_key(options_.time_column + (title.empty() ? "?" : ""));
    };
    std::vector<std::string> row = contents_in(line_at(next_row(at)), separator);
    if (std::any_of(titles.begin(), titles.end(), names_time) && add_units(titles, row))
      row = contents_in(line_at(next_row(next_row(at))), separator);
    const bool has_row = row.size() >= 2 && std::any_of(row.begin(), row.end(), is_datum);
    // "Power in W, by time" is a title, and any sentence splits at spaces.
    if (must_be_sure) {
      const bool is_sure = std::any_of(titles.begin(), titles.end(), names_power) &&
                           (has_row && row.size() == titles.size()
                                ? std::any_of(titles.begin(), titles.end(), names_time)
                                : separator != ' ' && std::any_of(titles.begin(), titles.end(), is_time));
      return is_sure ? std::optional(header) : std::nullopt;
    }
    if (!has_row || has_values) return std::nullopt;
    for (std::size_t column = 0; column < std::min(titles.size(), row.size()); ++column) {
      const bool has_times = names_time(titles[column]) ? is_datum(row[column]) : is_moment(row[column]);
      if (has_times && goes_on_alike(next_row(at), separator, row.size())) return header;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<TableHeader> as_first_row(std::size_t at, char separator) const {
    const std::vector<std::string> row = contents_in(lines_[at], separator);
    if (row.size() < 2 || !is_datum(row.front()) || !goes_on_alike(at, separator, row.size())) return std::nullopt;
    TableHeader header{separator, {}, {}, true};
    while (header.titles.size() < row.size())
      header.titles.push_back(fmt::format("column{}", header.titles.size() + 1));
    return header;
  }

  /// Details of an export, such as "Date,2026-03-01", are no table.
  [[nodiscard]] bool goes_on_alike(std::size_t at, char separator, std::size_t cells) const {
    const std::vector<std::string> row = contents_in(line_at(next_row(at)), separator);
    return next_row(at) >= lines_.size() || (row.size() == cells && std::any_of(row.begin(), row.end(), is_datum));
  }

  TableHeader finish(std::size_t at, TableHeader header, std::string_view& rest) const {
    std::vector<std::string> titles = header.titles;
    if (!header.is_row && add_units(titles, contents_in(line_at(next_row(at)), header.separator))) at = next_row(at);
    rest = text_.substr(static_cast<std::size_t>(lines_[at].data() - text_.data()) +
                        (header.is_row ? 0 : lines_[at].size() + 1));
    return header;
  }

  std::string_view text_;
  const TableOptions& options_;
  std::vector<std::string_view> lines_;  // Those that are not empty.
};

}  // namespace

std::optional<TableHeader> take_header(std::string_view& lines, const TableOptions& options) {
  return HeaderSearch(lines, options).find(lines);
}

int rank_as_time(std::string_view title) {
  static const std::set<std::string_view> sure{"time", "timestamp", "datetime", "date", "epoch",
                                               "unix", "unixtime",  "t",        "ts",   "stamp"};
  static const std::set<std::string_view> beside{"of", "day", "utc", "local", "iso", "in"};
  static const std::set<std::string_view> relative{"elapsed", "relative", "uptime"};
  if (to_key(title) == "time") return 4;
  const WithUnit parts = split_title(title);
  if (power_exponent(parts.unit)) return 0;
  const std::vector<std::string> words = words_of(parts.text);
  const auto count_in = [&](const std::set<std::string_view>& set) {
    return std::count_if(words.begin(), words.end(), [&](const std::string& word) { return set.contains(word); });
  };
  if (count_in(sure) > 0 && count_in(sure) + count_in(beside) == std::ssize(words)) return 3;
  if (count_in(relative) > 0 || (words.empty() && time_exponent(parts.unit))) return 2;
  return count_in(sure) > 0 ? 1 : 0;
}

bool is_moment(std::string_view content) {
  return parse_number(with_decimal_point(std::string(content))) > 9e8 || WrittenDate::scan(content);
}

}  // namespace powermeter
