#include "analysis/energy/account.hpp"

#include <algorithm>
#include <utility>

#include "analysis/energy/rule.hpp"
#include "drivers/core/overrange.hpp"

namespace powermeter {
namespace {

constexpr std::size_t most_undecided = 200000;
constexpr std::size_t most_holes = 1000;
constexpr std::uint64_t most_exact_in_long_logs = 16384;

}  // namespace

EnergyAccount::EnergyAccount(std::vector<std::size_t> columns, int max_count,
                             std::optional<std::chrono::microseconds> period)
    : sources_(std::move(columns)),
      max_count_(max_count),
      columns_(sources_.size() + 1),
      period_(period.value_or(std::chrono::microseconds(0))),
      is_period_final_(period.has_value()) {}

void EnergyAccount::begin_span(WindowId window, Time from) {
  windows_[window].spans.push_back({from, Time::max()});
}

void EnergyAccount::end_span(WindowId window, Time to) {
  windows_.at(window).spans.back().to = to;
}

void EnergyAccount::add(const Batch& batch) {
  if (batch.rows() == 0) return;
  find_reached_spans(batch);
  row_sums_.assign(batch.rows(), 0);
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    cut_pieces(batch, column);
    for (const auto& [window, span] : reached_) bill(*window, span, column, pieces_);
  }
  for (const auto& [window, span] : reached_) count_flaws(*window, span, batch);
  coarsen_long_sections();

  for (const Time time : batch.times) {
    if (last_row_ != Time::min()) intervals_.add(static_cast<double>((time - last_row_).count()) / 1000);
    last_row_ = time;
  }
  if (!first_row_) first_row_ = batch.times.front();
  if (undecided_ > most_undecided) decide_long_intervals();
}

void EnergyAccount::find_reached_spans(const Batch& batch) {
  const Time earliest = batch.times.front() - longest_sure_interval;
  reached_.clear();
  for (auto& [id, window] : windows_) {
    const std::vector<Span>& spans = window.spans;
    while (window.passed_spans < spans.size() && spans[window.passed_spans].to < earliest) ++window.passed_spans;
    for (std::size_t at = window.passed_spans; at < spans.size() && spans[at].from < batch.times.back(); ++at) {
      window.sums.resize(columns_.size());
      reached_.emplace_back(&window, spans[at]);
    }
  }
}

void EnergyAccount::cut_pieces(const Batch& batch, std::size_t column) {
  const bool is_line = column < sources_.size();
  Column& state = columns_[column];
  Time previous = state.previous;
  LoneValueFinder finder = state.finder;
  pieces_.resize(batch.rows());
  Piece* next = pieces_.data();
  for (std::size_t row = 0; row < batch.rows(); ++row) {
    const double watts = is_line ? batch.value(row, sources_[column]) : row_sums_[row];
    row_sums_[row] += watts;
    if (!std::isfinite(watts)) continue;
    if (const std::optional<LoneValue> lone = finder.add(batch.times[row], watts)) keep_lone(*lone, column);
    const Piece piece{std::exchange(previous, batch.times[row]), batch.times[row], watts};
    if (piece.from >= piece.to - longest_sure_interval) {
      *next++ = piece;
    } else {
      state.undecided.push_back(piece);
      ++undecided_;
    }
  }
  pieces_.resize(static_cast<std::size_t>(next - pieces_.data()));
  state.previous = previous;
  state.finder = finder;
}

void EnergyAccount::keep_lone(LoneValue value, std::size_t column) {
  const auto whole = windows_.find(0);
  if (column == sources_.size() || whole == windows_.end()) return;
  const Span& span = whole->second.spans.back();
  value.line = column;
  // The value that ends after the window may still reach into it.
  if (value.time > span.from && value.time - period() < span.to) keep_if_weighty(lone_values_, value);
}

void EnergyAccount::bill(Window& window, const Span& span, std::size_t column, std::span<const Piece> pieces) {
  if (span.to <= span.from) return;
  auto piece =
      std::partition_point(pieces.begin(), pieces.end(), [&](const Piece& any) { return any.to <= span.from; });
  if (piece == pieces.end() || piece->from >= span.to) return;
  window.sums.resize(columns_.size());
  Sum& sum = window.sums[column];
  // Summing each batch apart keeps the rounding of a long log small.
  double microjoules = 0;
  std::chrono::microseconds covered{};
  const Time counted = sum.last_counted;
  for (; piece != pieces.end() && piece->from < span.to; ++piece) {
    const std::chrono::microseconds length = std::min(piece->to, span.to) - std::max(piece->from, span.from);
    microjoules += piece->watts * static_cast<double>(length.count());
    covered += length;
    // A value that reaches into two spans of one window is still one sample.
    if (piece->to != counted) sum.watts.add(piece->watts);
  }
  sum.last_counted = (piece - 1)->to;
  sum.microjoules += microjoules;
  sum.covered += covered;
}

void EnergyAccount::count_flaws(Window& window, const Span& span, const Batch& batch) {
  const auto first = std::upper_bound(batch.times.begin(), batch.times.end(), span.from);
  for (auto row = static_cast<std::size_t>(first - batch.times.begin()); row < batch.rows(); ++row) {
    if ((row > 0 ? batch.times[row - 1] : last_row_) >= span.to) break;
    if (batch.counts.empty() && std::isfinite(row_sums_[row])) continue;
    for (std::size_t column = 0; column < sources_.size(); ++column) {
      const std::size_t cell = row * batch.columns + sources_[column];
      if (!std::isfinite(batch.values[cell]) && batch.times[row] <= span.to) ++window.sums[column].missing;
      if (batch.counts.empty() ? is_overrange(batch.values[cell])
                               : batch.counts[cell] == 0 || batch.counts[cell] == max_count_) {
        ++window.sums[column].clipped;
      }
    }
  }
}

/// Once the whole is past exact percentiles, long sections need not each keep a million values either.
void EnergyAccount::coarsen_long_sections() {
  const auto whole = windows_.find(0);
  const auto is_coarse = [](const Sum& sum) { return !sum.watts.is_exact(); };
  if (whole == windows_.end() || std::none_of(whole->second.sums.begin(), whole->second.sums.end(), is_coarse)) return;
  for (const auto& [window, span] : reached_) {
    for (Sum& sum : window->sums) {
      if (sum.watts.count() > most_exact_in_long_logs) sum.watts.coarsen();
    }
  }
}

void EnergyAccount::decide_long_intervals() {
  if (undecided_ == 0 || intervals_.count() == 0) return;
  const std::chrono::microseconds usual = period();
  Span hull{Time::max(), Time::min()};
  for (Column& column : columns_) {
    for (Piece& piece : column.undecided) {
      decide(piece, usual);
      hull = {std::min(hull.from, piece.from), std::max(hull.to, piece.to)};
    }
  }
  for (auto& [id, window] : windows_) {
    const auto is_over = [&](const Span& span) { return span.to <= hull.from; };
    for (auto span = std::partition_point(window.spans.begin(), window.spans.end(), is_over);
         span != window.spans.end() && span->from < hull.to; ++span) {
      for (std::size_t column = 0; column < columns_.size(); ++column)
        bill(window, *span, column, columns_[column].undecided);
    }
  }
  for (Column& column : columns_) column.undecided.clear();
  undecided_ = 0;
}

void EnergyAccount::decide(Piece& piece, std::chrono::microseconds usual) {
  if (piece.from == Time::min()) {
    if (piece.to == first_row_) decided_.first_period = usual;
  } else if (is_hole(piece.to - piece.from, usual)) {
    decided_.shortest_hole = std::min(decided_.shortest_hole, piece.to - piece.from);
    if (holes_.size() < most_holes) holes_.emplace(piece.from, piece.to - usual);
  } else {
    decided_.longest_bridged = std::max(decided_.longest_bridged, piece.to - piece.from);
    return;
  }
  decided_.least_period = std::min(decided_.least_period, usual);
  decided_.most_period = std::max(decided_.most_period, usual);
  piece.from = piece.to - usual;
}

bool EnergyAccount::finish() {
  if (std::exchange(is_period_final_, true) || intervals_.count() == 0) return true;
  period_ = median_interval();
  // A crystal's drift is not worth a second pass.
  const std::chrono::microseconds slack = std::max(period_ / 1000, std::chrono::microseconds(2));
  return decided_.least_period >= period_ - slack && decided_.most_period <= period_ + slack &&
         is_hole(decided_.shortest_hole, period_) && !is_hole(decided_.longest_bridged, period_);
}

bool EnergyAccount::has_passed(Time end) {
  if (intervals_.count() == 0 || last_row_ < end) return false;
  const auto has_later_value = [&](const Column& column) { return column.previous >= end; };
  return std::all_of(columns_.begin(), columns_.end() - 1, has_later_value) ||
         (last_row_ - end > longest_sure_interval && is_hole(last_row_ - end, period()));
}

MeterFigures EnergyAccount::take(WindowId window, double seconds) {
  decide_long_intervals();
  MeterFigures figures;
  if (window == 0) {
    for (std::size_t column = 0; column < sources_.size(); ++column) {
      if (const std::optional<LoneValue> lone = columns_[column].finder.finish()) keep_lone(*lone, column);
    }
    figures.lone_values = std::exchange(lone_values_, {});
  }
  std::vector<Sum> sums = std::move(windows_[window].sums);
  windows_.erase(window);
  sums.resize(columns_.size());

  for (Sum& unread : sums) {
    const Sum sum = std::move(unread);
    Tally& line =
        figures.lines.emplace_back(Tally{.samples = sum.watts.count(), .missing = sum.missing, .clipped = sum.clipped});
    if (sum.covered.count() == 0) continue;
    const auto covered = static_cast<double>(sum.covered.count());
    line.joules = sum.microjoules / 1e6;
    line.mean_watts = sum.microjoules / covered;
    line.coverage = std::min(covered / std::round(seconds * 1e6), 1.0);
    line.percentiles = sum.watts.percentiles();
  }
  figures.sum.percentiles = figures.lines.back().percentiles;
  figures.lines.pop_back();
  // A row with an empty cell has no sum, and may have been the peak.
  if (std::any_of(figures.lines.begin(), figures.lines.end(), [](const Tally& line) { return line.missing > 0; }) &&
      figures.lines.size() > 1) {
    figures.sum.percentiles.reset();
  }
  return figures;
}

std::optional<Span> EnergyAccount::extent() {
  if (!first_row_ || intervals_.count() == 0) return std::nullopt;
  return Span{*first_row_ - decided_.first_period.value_or(period()), last_row_};
}

std::chrono::microseconds EnergyAccount::period() {
  if (!is_period_final_ && intervals_.count() > intervals_behind_period_ + intervals_behind_period_ / 8) {
    intervals_behind_period_ = intervals_.count();
    period_ = median_interval();
  }
  return period_;
}

std::chrono::microseconds EnergyAccount::median_interval() const {
  return std::chrono::microseconds(std::llround(intervals_.percentiles()[5] * 1000));
}

std::vector<Span> EnergyAccount::holes() const {
  std::vector<Span> merged;
  for (const auto& [from, to] : holes_) {
    if (merged.empty() || from > merged.back().to) merged.push_back({from, to});
    merged.back().to = std::max(merged.back().to, to);
  }
  return merged;
}

}  // namespace powermeter
