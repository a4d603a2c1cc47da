#include "analysis/check/sacct_table.hpp"

#include <algorithm>
#include <span>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "analysis/logs/dates.hpp"
#include "drivers/base/csv_record.hpp"
#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/base/text_decoder.hpp"

namespace powermeter::check {
namespace {

constexpr std::size_t most_lines_in_a_row = 100;

bool is_among(std::string_view title, std::initializer_list<std::string_view> titles) {
  return std::count(titles.begin(), titles.end(), title) > 0;
}

bool is_free_text(std::string_view title) {
  return title.ends_with("comment") ||
         is_among(title, {"jobname", "workdir", "constraints", "submitline", "extra", "stdin", "stdout", "stderr"});
}

bool can_hold(std::string_view title, std::string_view cell) {
  if (is_free_text(title)) return true;
  if (cell.find('\n') != std::string_view::npos) return false;
  if (title == "start" || title == "end")
    return is_unset(cell) || parse_number(with_decimal_point(std::string(cell))) || WrittenDate::scan(cell);
  if (title.starts_with("jobid")) return !cell.empty() && std::isalnum(static_cast<unsigned char>(cell.front())) != 0;
  if (title == "nodelist")
    return !cell.empty() && (is_unset(cell) || cell.find_first_of(" /") == std::string_view::npos);
  if (is_among(title, {"alloccpus", "ncpus", "nnodes", "elapsed", "suspended"}))
    return cell.find_first_not_of("0123456789:-.K") == std::string_view::npos;
  return true;
}

}  // namespace

/// Finds which columns the surplus separators of a row belong to.
class SacctTable::Fitting {
 public:
  Fitting(const SacctTable& table, std::span<const std::string> pieces) : table_(table) { fit(pieces, 0); }

  std::vector<std::string> best;
  bool is_ambiguous = false;

 private:
  // NOLINTNEXTLINE(misc-no-recursion): once for each column.
  void fit(std::span<const std::string> pieces, int doubt) {
    const std::vector<std::string>& titles = table_.titles_;
    const std::size_t left = titles.size() - cells_.size();
    if (left == 0 && pieces.empty()) return keep(doubt);
    if (left == 0 || pieces.size() < left || ++tries_ > 20000) return;
    const std::string& title = titles[cells_.size()];
    const bool may_absorb =
        is_free_text(title) || (table_.separator_ == ',' && (title == "nodelist" || title.ends_with("tres")));
    std::string cell;
    for (std::size_t count = 1; count <= (may_absorb ? pieces.size() - left + 1 : 1); ++count) {
      cell += (count > 1 ? std::string(1, table_.separator_) : "") + pieces[count - 1];
      if (!can_hold(title, trim(cell))) continue;
      cells_.emplace_back(trim(cell));
      // Nodes have numbers, and bars are the syntax of constraints.
      const bool is_odd_node =
          title == "nodelist" && !is_unset(cell) && cell.find_first_of("0123456789") == std::string::npos;
      fit(pieces.subspan(count), doubt + (is_odd_node ? 100 : 0) + (count > 1 && title != "constraints" ? 1 : 0));
      cells_.pop_back();
    }
  }

  void keep(int doubt) {
    if (!best.empty() && doubt > least_doubt_) return;
    if (best.empty() || doubt < least_doubt_) {
      best = cells_;
      least_doubt_ = doubt;
      is_ambiguous = false;
    }
    for (std::size_t at = 0; at < cells_.size(); ++at)
      is_ambiguous = is_ambiguous ||
                     (cells_[at] != best[at] && is_among(table_.titles_[at], {"jobid", "start", "end", "nodelist"}));
  }

  const SacctTable& table_;
  std::vector<std::string> cells_;
  int least_doubt_ = 0;
  int tries_ = 0;
};

bool is_unset(std::string_view cell) {
  return is_among(to_lower(cell), {"", "unknown", "none", "none assigned", "(null)"});
}

SacctTable::SacctTable(std::string_view bytes, const std::string& source) {
  const std::string text = decode_text(bytes, source) + '\n';
  const auto lines = static_cast<std::size_t>(std::count(text.begin(), text.end(), '\n'));
  if (lines > 5'000'000) throw InputError(source + " has more than the limit of 5,000,000 rows, empty ones included");
  std::size_t number = 1;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view before = rest;
    const std::string_view line = rest.substr(0, rest.find('\n'));
    // Exports that were joined each bring their header.
    std::string titles = to_lower(line);
    std::erase_if(titles, [](char letter) { return letter == ' ' || letter == '_'; });
    const std::optional<CsvHeader> header =
        titles.find("nodelist") != std::string::npos ? as_header(titles, "nodelist") : std::nullopt;
    if (header && titles_.empty()) {
      separator_ = header->separator;
      has_quotes_ = separator_ != '|' || line.find('"') != std::string_view::npos;
      titles_ = header->cells;
      if (titles_.size() > 256 || lines * titles_.size() > 20'000'000)
        throw InputError(source +
                         " has more than the limit of 20,000,000 cells, empty ones included, or of 256 columns");
      while (titles_.back().empty()) titles_.pop_back();
    } else if (header && (header->cells.size() < titles_.size() ||
                          !std::equal(titles_.begin(), titles_.end(), header->cells.begin()))) {
      throw InputError(fmt::format("{}, row {}: this header differs from the first; export all with the same columns",
                                   source, number));
    }
    if (header || titles_.empty() || line.find_first_not_of(" \t\r,;|\"") == std::string_view::npos) {
      rest.remove_prefix(line.size() + 1);
    } else {
      take_row(rest, number);
    }
    number += static_cast<std::size_t>(std::count(before.begin(), before.end() - rest.size(), '\n'));
  }
  if (titles_.empty())
    throw InputError(
        source +
        " has no header row with a column 'nodelist'; make it with: sacct -P -o JobID,JobName,User,Start,End,NodeList");
}

std::vector<std::string> SacctTable::take_cells(std::string_view& text) const {
  // A quotation mark that is never closed must not swallow the file.
  std::string_view near = text.substr(0, text.find('\n', 4096) + 1 == 0 ? text.size() : text.find('\n', 4096) + 1);
  const std::size_t size = near.size();
  if (std::optional<std::vector<std::string>> cells = has_quotes_ ? take_record(near, separator_) : std::nullopt) {
    text.remove_prefix(size - near.size());
    return std::move(*cells);
  }
  const std::vector<std::string_view> cells = split(text.substr(0, text.find('\n')), separator_);
  text.remove_prefix(text.find('\n') + 1);
  return {cells.begin(), cells.begin() + std::min<std::ptrdiff_t>(std::ssize(cells), most_cells_in_a_record)};
}

void SacctTable::take_row(std::string_view& text, std::size_t number) {
  const std::string_view line = text.substr(0, text.find('\n'));
  std::vector<std::string> pieces = take_cells(text);
  const bool is_short = pieces.size() < titles_.size();
  std::string_view rest = text;
  for (std::size_t lines = 1;
       pieces.size() < titles_.size() && lines < most_lines_in_a_row && !rest.empty() && !has_quotes_; ++lines) {
    const std::vector<std::string> more = take_cells(rest);
    pieces.back() += "\n" + more.front();
    pieces.insert(pieces.end(), more.begin() + 1, more.end());
  }
  while (pieces.size() > titles_.size() && pieces.back().empty() && !is_free_text(titles_.back())) pieces.pop_back();
  // A spreadsheet leaves out empty cells at the end.
  if (has_quotes_) pieces.resize(std::max(pieces.size(), titles_.size()));
  if (pieces.size() == titles_.size() && !is_short && !line.starts_with('#'))
    return rows_.push_back({number, std::move(pieces)});

  Fitting fitting(*this, pieces);
  if (!fitting.best.empty() && !fitting.is_ambiguous) {
    text = rest;
    return rows_.push_back({number, std::move(fitting.best)});
  }
  const bool has_date =
      line.find_first_of("0123456789") != std::string_view::npos && line.find(separator_) != std::string_view::npos;
  const bool goes_on_with_last = is_short && !rows_.empty() && is_free_text(titles_.back()) && !has_date;
  if (is_comment(line) || goes_on_with_last) return;
  rows_.push_back({number,
                   {},
                   fmt::format("'{}' {}", printable(line),
                               fitting.is_ambiguous ? "can be read in two ways" : "does not fit the columns")});
}

std::optional<std::size_t> SacctTable::column(std::initializer_list<std::string_view> titles) const {
  for (const std::string_view title : titles) {
    const auto found = std::find(titles_.begin(), titles_.end(), title);
    if (found != titles_.end()) return static_cast<std::size_t>(found - titles_.begin());
  }
  return std::nullopt;
}

}  // namespace powermeter::check
