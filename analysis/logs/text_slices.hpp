#pragma once

#include <numeric>

#include <powermeter/error.hpp>

#include "analysis/energy/energy_rule.hpp"
#include "drivers/base/file.hpp"
#include "drivers/base/text.hpp"
#include "drivers/recording/row_parser.hpp"
#include "drivers/stream/absences.hpp"

namespace powermeter {

/// Slices from rows of watts as we write them, whose text comes in pieces: a daemon's answer, or the file of a `run`.
class TextSlices {
 public:
  /// `read` gives more of the text, or nothing at its end. A lone row stands for `period`.
  /// With `has_means`, the rows also say what time they stand for.
  TextSlices(std::function<std::string()> read, std::size_t lines, Micros period, bool has_header = false,
             Absences absences = {}, bool has_means = false)
      : read_(std::move(read)),
        stated_(has_means ? std::optional(StatedColumns::of_means(std::vector<Line>(lines))) : std::nullopt),
        width_(stated_ ? stated_->width() : lines),
        parser_(width_),
        columns_(lines),
        period_(period),
        absences_(std::move(absences)),
        is_in_header_(has_header),
        rule_({.lines = lines, .lone_row_period = period}) {
    std::iota(columns_.begin(), columns_.end(), 0);
    kept_ = columns_;
  }

  /// Before the first call: the slices will have only these lines.
  void keep_only(std::vector<std::size_t> columns) {
    kept_ = std::move(columns);
    rule_ = EnergyRule({.lines = kept_.size(), .lone_row_period = period_});
  }

  /// Null at the end. They last until the next call. Throws `Error`.
  const Slices* operator()() {
    constexpr std::size_t longest_row_bytes = std::size_t{1} << 20U;
    if (has_ended_) return nullptr;
    const std::string more = read_();
    has_ended_ = more.empty();
    if (has_ended_) return &rule_.flush();
    if (text_.size() > longest_row_bytes) throw Error("something came that is no log");
    text_ += more;

    std::string_view lines(text_.data(), text_.rfind('\n') + 1);
    const std::size_t whole_bytes = lines.size();
    // A quoted name may hold a line end.
    for (; is_in_header_ && !lines.empty(); lines.remove_prefix(1)) {
      is_quoted_ = is_quoted_ != (lines.front() == '"');
      is_in_header_ = is_quoted_ || lines.front() != '\n';
    }
    for (rows_.clear(); !lines.empty(); last_row_ = rows_.times.back()) {
      if (!parser_.take(lines, last_row_, rows_))
        throw Error("'" + printable(lines.substr(0, lines.find('\n'))) + "' is not the next row");
    }
    text_.erase(0, whole_bytes);
    if (!stated_) absences_.mark(rows_, width_, columns_);
    return &rule_.add(rows_.view(width_), kept_, stated_ ? &*stated_ : nullptr);
  }

 private:
  std::function<std::string()> read_;
  std::optional<StatedColumns> stated_;
  std::size_t width_;
  RowParser parser_;
  std::vector<std::size_t> columns_;
  std::vector<std::size_t> kept_;
  Micros period_;
  Absences absences_;
  bool is_in_header_;
  bool is_quoted_ = false;
  bool has_ended_ = false;
  EnergyRule rule_;
  std::string text_;
  Rows rows_;
  Time last_row_ = Time::min();
};

/// For a file of such rows with no header. It begins early enough for the slices after `from` to be right.
inline TextSlices read_slices(const std::string& path, std::size_t lines, Micros period, Time from) {
  const auto file = std::make_shared<UniqueFd>(open_input(path));
  const Time early = from - longest_bridge(period) - 2 * period_neighbours * period;
  auto read = [=, offset = offset_before(early, file->get(), 0, path)]() mutable {
    std::string piece = read_at(file->get(), offset, 65536, path);
    offset += piece.size();
    return piece;
  };
  return {std::move(read), lines, period};
}

}  // namespace powermeter
