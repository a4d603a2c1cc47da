#include "analysis/logs/tables/table_columns.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/stream/quantities.hpp"

namespace powermeter {
namespace {

using WordList = std::initializer_list<std::string_view>;

bool is_one_of(std::string_view word, WordList list) {
  return std::count(list.begin(), list.end(), word) > 0;
}

bool has_word(std::string_view title, WordList list) {
  const std::vector<std::string> words = words_of(title);
  return std::any_of(words.begin(), words.end(), [&](const std::string& word) { return is_one_of(word, list); });
}

/// What is left of a name without the words that say how it was read. Two columns with the same are one thing's.
std::string subject_of(const std::string& name) {
  std::string subject = to_lower(name);
  for (const std::string& word : words_of(name)) {
    if (is_one_of(word, {"instant", "instantaneous", "average", "avg", "mean", "min", "minimum", "max", "maximum",
                         "peak", "smoothed", "filtered", "module", "power", "draw"}))
      subject.erase(subject.find(word), word.size());
  }
  std::erase_if(subject, [](char letter) { return letter == '.' || letter == '_' || letter == ' '; });
  return subject;
}

class ColumnChoice {
 public:
  ColumnChoice(const TableHeader& header, std::span<const TextCells> rows, const TableOptions& options)
      : header_(header), rows_(rows), options_(options) {
    for (const std::string& title : header.titles) titles_.push_back(without_formula_guard(title));
  }

  TableColumns choose(bool has_events) {
    choose_time();
    const auto is_line = [](const std::string& title) { return to_lower(title).ends_with("_w"); };
    columns_.look_like_ours =
        to_key(titles_[columns_.time]) == "time" && std::any_of(titles_.begin(), titles_.end(), is_line);
    const bool is_ours = has_events && columns_.look_like_ours;
    for (const std::string& asked : options_.watts.empty() ? header_.usual_watts : options_.watts) add_asked(asked);
    if (columns_.watts.empty()) find_watts(is_ours);
    refuse_twins(!is_ours && options_.watts.empty());
    for (const std::string& asked : options_.device_columns) columns_.devices.push_back(find(asked, "--device-column"));
    if (columns_.devices.empty() && !is_ours && !header_.is_reading) find_devices();
    return std::move(columns_);
  }

 private:
  [[nodiscard]] std::string list_titles() const {
    std::vector<std::string> titles = titles_;
    std::erase(titles, "");
    return printable(join(titles, ", "), 400);
  }

  /// By its title, with or without its unit, or by its place from 1.
  [[nodiscard]] std::optional<std::size_t> look_up(std::string_view name) const {
    for (const bool has_unit : {true, false}) {
      for (std::size_t at = 0; at < titles_.size(); ++at) {
        if (to_key(has_unit ? titles_[at] : split_title(titles_[at]).text) == to_key(trim(name))) return at;
      }
    }
    const std::size_t place = parse_integer<std::size_t>(name).value_or(0);
    return place >= 1 && place <= titles_.size() ? std::optional(place - 1) : std::nullopt;
  }

  [[nodiscard]] std::size_t find(std::string_view name, std::string_view option) const {
    if (const std::optional<std::size_t> column = look_up(name)) return *column;
    throw InputError(fmt::format("{}: there is no column '{}', only {}", option, printable(name), list_titles()));
  }

  [[nodiscard]] std::string_view first_value(std::size_t column) const {
    const auto has_value = [&](const TextCells& row) { return !says_no_value(row[column]); };
    const auto row = std::find_if(rows_.begin(), rows_.end(), has_value);
    return row == rows_.end() ? "" : (*row)[column];
  }

  void choose_time() {
    std::multimap<int, std::size_t, std::greater<>> ranked;
    for (std::size_t at = 0; at < titles_.size(); ++at) {
      const std::optional<WrittenDate> date = WrittenDate::scan(first_value(at));
      const int rank = rank_as_time(titles_[at]);
      if (date && !date->time_of_day && columns_.day == no_column) {
        columns_.day = at;
      } else if (rank > 0 || date || (at == 0 && (header_.is_row || is_moment(first_value(at))))) {
        ranked.emplace(2 * rank + (is_moment(first_value(at)) ? 1 : 0), at);
      }
    }
    if (!options_.time_column.empty()) ranked = {{0, find(options_.time_column, "--time-column")}};
    if (ranked.empty() && columns_.day != no_column) ranked = {{0, columns_.day}};
    if (ranked.empty()) throw InputError("no column is the time; give --time-column with one of: " + list_titles());
    const auto [rank, column] = *ranked.begin();
    // Two columns of dates or Unix times give the same joules.
    if (ranked.count(rank) > 1 && (rank % 2 == 0 || titles_[column] == titles_[std::next(ranked.begin())->second])) {
      throw InputError(
          fmt::format("there are two columns that may be the time, '{}' and '{}'; choose with --time-column",
                      printable(titles_[column]), printable(titles_[std::next(ranked.begin())->second])));
    }
    columns_.time = column;
    const std::optional<WrittenDate> date = WrittenDate::scan(first_value(column));
    if (!date || date->has_day()) columns_.day = no_column;
  }

  /// From its title, or else its cells.
  [[nodiscard]] std::string unit_of(std::size_t column) const {
    for (const std::string_view unit : {split_title(titles_[column]).unit, split_amount(first_value(column)).unit}) {
      if (power_exponent(unit) && (unit.size() < first_value(column).size() || unit != first_value(column)))
        return std::string(unit);
    }
    return {};
  }

  void add(std::size_t column, std::string unit) {
    const WithUnit parts = split_title(titles_[column]);
    const std::string_view name = power_exponent(parts.unit) ? parts.text : titles_[column];
    columns_.watts.push_back({column, name.empty() ? "power" : std::string(name), std::move(unit)});
  }

  void add_asked(std::string_view asked) {
    const std::size_t colon = look_up(asked) ? asked.size() : std::min(asked.rfind(':'), asked.size());
    const std::size_t column = find(asked.substr(0, colon), "--watts");
    const std::string unit = colon < asked.size() ? std::string(trim(asked.substr(colon + 1))) : unit_of(column);
    if (colon < asked.size() && !power_exponent(unit))
      throw InputError(fmt::format("--watts: expected W, mW, uW, kW or MW, and not '{}'", printable(unit)));
    if (column == columns_.time) throw InputError(fmt::format("--watts: '{}' is the time", printable(asked)));
    add(column, unit.empty() ? "W" : unit);
  }

  void find_watts(bool is_ours) {
    std::optional<std::size_t> sum;
    for (std::size_t at = 0; at < titles_.size(); ++at) {
      const std::string& title = titles_[at];
      const std::string unit = at == columns_.time ? "" : unit_of(at);
      if (!is_ours && has_word(title, {"limit", "cap", "tdp", "budget", "factor", "reactive", "apparent"})) continue;
      if (unit == "MW")
        throw InputError(fmt::format("'{0}' may be in megawatts or milliwatts; give --watts '{0}:MW' or '{0}:mW'",
                                     printable(title)));
      if (to_lower(title) == "sum_w") {
        sum = at;
      } else if (!unit.empty()) {
        add(at, unit);
      } else if (at != columns_.time && may_be_meant_as_power(title)) {
        columns_.unexplained.push_back(title);
      }
    }
    if (columns_.watts.empty() && sum) add(*sum, "W");
    if (!columns_.watts.empty()) return;
    if (std::any_of(titles_.begin(), titles_.end(),
                    [](const std::string& title) { return to_lower(title).ends_with("_raw"); }))
      throw InputError("it holds raw counts, and joules need watts; log with --calibration, or report on a capture");
    if (columns_.unexplained.empty())
      throw InputError("no column is known to be power; give --watts COLUMN:UNIT, such as 2:W, for one of: " +
                       list_titles());
    throw InputError(fmt::format("'{0}' has no unit; give it, as in --watts '{0}:W' or '{0}:mW'",
                                 printable(columns_.unexplained.front())));
  }

  static bool may_be_meant_as_power(const std::string& title) {
    const std::string key = to_lower(title);
    const auto is_its_unit = [&](const QuantityName& name) { return key.ends_with(to_lower(name.suffix)); };
    if (key.empty() || std::any_of(quantity_names.begin(), quantity_names.end(), is_its_unit)) return false;
    return split_title(title).unit.empty() && !has_word(title, {"coverage", "estimated", "hours"}) &&
           (key.find("power") != std::string::npos || key.find("watt") != std::string::npos);
  }

  void refuse_twins(bool also_of_one_subject) const {
    std::map<std::string, std::size_t> seen;
    for (const TableColumns::Watts& watts : columns_.watts) {
      const auto [other, is_new] =
          seen.emplace(also_of_one_subject ? subject_of(watts.name) : watts.name, watts.column);
      const std::string& first = titles_[other->second];
      if (is_new) continue;
      if (first == titles_[watts.column]) throw InputError(fmt::format("there are two columns '{}'", printable(first)));
      throw InputError(fmt::format("'{}' and '{}' are two readings of one thing; choose one, as in --watts '{}'",
                                   printable(first), printable(titles_[watts.column]), printable(first)));
    }
  }

  [[nodiscard]] std::size_t count_distinct(std::size_t column) const {
    std::set<std::string_view> values;
    for (const TextCells& row : rows_) values.insert(row[column]);
    return values.size();
  }

  /// A column "gpu" may as well hold its load, "index" a row's number, and "name" a program's phase.
  [[nodiscard]] bool names_devices(std::size_t column) const {
    const std::string key = to_key(titles_[column]);
    const bool is_identity = has_word(key, {"index", "uuid", "serial", "bus"}) || key.ends_with("_id");
    const bool is_kind = is_one_of(key, {"gpu", "device", "sensor", "channel", "outlet", "socket", "package", "meter"});
    const std::size_t distinct = count_distinct(column);
    if ((!is_identity && !is_kind && !is_one_of(key, {"name", "id", "line", "domain", "zone"})) ||
        has_word(key, {"job", "run", "step", "phase", "epoch", "sample", "row"}) || distinct == rows_.size())
      return false;
    bool takes_turns = distinct > 1;
    for (std::size_t row = distinct; row < std::min(rows_.size(), 4 * distinct); ++row)
      takes_turns = takes_turns && rows_[row][column] == rows_[row - distinct][column];
    const bool shares_times = distinct > 1 && count_distinct(columns_.time) < rows_.size();
    return takes_turns || shares_times || is_identity || (is_kind && !parse_number(first_value(column)));
  }

  /// At most one that names a host, and one that names a device in it.
  void find_devices() {
    std::optional<std::size_t> device;
    for (std::size_t at = 0; at < titles_.size() && !rows_.empty(); ++at) {
      const auto is_it = [&](const TableColumns::Watts& watts) { return watts.column == at; };
      if (at == columns_.time || std::any_of(columns_.watts.begin(), columns_.watts.end(), is_it)) continue;
      if (is_one_of(to_key(titles_[at]),
                    {"host", "hostname", "node", "nodename", "node_name", "instance", "server", "machine"})) {
        if (columns_.devices.empty()) columns_.devices.push_back(at);
      } else if (names_devices(at) && (!device || count_distinct(at) > count_distinct(*device))) {
        device = at;
      }
    }
    if (device) columns_.devices.push_back(*device);
  }

  const TableHeader& header_;
  std::span<const TextCells> rows_;
  const TableOptions& options_;
  std::vector<std::string> titles_;
  TableColumns columns_;
};

}  // namespace

TableColumns TableColumns::of(const TableHeader& header, std::span<const TextCells> rows, const TableOptions& options,
                              bool has_events) {
  return ColumnChoice(header, rows, options).choose(has_events);
}

}  // namespace powermeter
