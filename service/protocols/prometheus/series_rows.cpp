#include "service/protocols/prometheus/series_rows.hpp"

#include <algorithm>
#include <cmath>
#include <deque>

namespace powermeter::service {
namespace {

// A thousand nodes are read side by side, so each holds little.
constexpr std::size_t rows_at_once = 64;

using Counts = std::array<std::optional<double>, counter_names.size()>;

/// Gives the values of all series at each time that any line's first one has.
class Scrapes {
 public:
  Scrapes(std::shared_ptr<const SeriesSpool> spool, const std::vector<LineSeries>& lines) : spool_(std::move(spool)) {
    static const SeriesSpool::Series none;
    for (const LineSeries& line : lines) {
      for (const SeriesSpool::Series* const series : line)
        cursors_.emplace_back(*spool_, series != nullptr ? *series : none);
    }
  }

  /// `Time::max()` at the end.
  Time next(std::vector<Counts>& lines) {
    Time time = Time::max();
    for (std::size_t at = 0; at < cursors_.size(); at += counter_names.size())
      time = std::min(time, cursors_[at].next_time());
    lines.resize(cursors_.size() / counter_names.size());
    for (std::size_t at = 0; at < cursors_.size() && time != Time::max(); ++at) {
      while (cursors_[at].next_time() < time) cursors_[at].take(cursors_[at].next_time());
      lines[at / counter_names.size()][at % counter_names.size()] = cursors_[at].take(time);
    }
    return time;
  }

 private:
  std::shared_ptr<const SeriesSpool> spool_;
  std::vector<SeriesSpool::Cursor> cursors_;
};

struct Mean {
  double watts = std::nan("");
  double measured = 0;  ///< Shares of the interval.
  double estimated = 0;
};

/// `is_long` says that scrapes are missing. The joules in between are then known, but not when they were used.
Mean mean_between(const Counts& before, const Counts& after, double seconds, bool is_long) {
  enum { joules, negative_joules, measured, estimated };
  if (!before[joules] || !after[joules]) return {};
  const bool has_seconds = before[measured] && after[measured];
  const bool was_reset = after[joules] < before[joules] || (has_seconds && after[measured] < before[measured]);
  // Nothing then tells for how long it has counted since.
  if (was_reset && !has_seconds) return {};
  const auto rise = [&](std::size_t counter) {
    if (!before[counter] || !after[counter]) return 0.0;
    const double now = after[counter].value_or(0);
    return was_reset || after[counter] < before[counter] ? now : now - before[counter].value_or(0);
  };
  double counted = has_seconds ? rise(measured) + rise(estimated) : seconds;
  if (!(counted > 0)) return {};
  // A counter is a little behind its scrape, by a time that varies. A true hole is over a second long.
  const double bridged = std::min(rise(estimated), seconds);
  if (counted > seconds - (was_reset ? 0 : std::min(1.0, seconds / 4))) counted = seconds;
  const double estimated_seconds = is_long ? counted : std::min(bridged, counted);
  return {(rise(joules) - rise(negative_joules)) / counted, (counted - estimated_seconds) / seconds,
          estimated_seconds / seconds};
}

class CounterRows {
 public:
  CounterRows(const std::shared_ptr<const SeriesSpool>& spool, const std::vector<LineSeries>& lines)
      : scrapes_(spool, lines), times_(spool, lines) {
    last_ = scrapes_.next(before_);
    last_timed_ = times_.next(after_);
    for (int ahead = 0; ahead < neighbours; ++ahead) time_next_interval();
  }

  bool operator()(Rows& out) {
    out.clear();
    while (out.size() < rows_at_once) {
      const Time time = scrapes_.next(after_);
      if (time == Time::max()) break;
      const double seconds = seconds_between(std::exchange(last_, time), time);
      const bool is_long = seconds > 1.75 * usual_seconds();
      const std::size_t lines = after_.size();
      out.times.push_back(time);
      out.values.resize(out.values.size() + 3 * lines + 1);
      double* const row = &out.values[out.values.size() - 3 * lines - 1];
      row[lines] = seconds;
      for (std::size_t line = 0; line < lines; ++line) {
        const Mean mean = mean_between(before_[line], after_[line], seconds, is_long);
        // A line that neither scrape has was renamed or removed, and is no loss.
        const double absent = before_[line].front() || after_[line].front() ? 0 : std::nan("");
        row[line] = mean.watts;
        row[lines + 1 + 2 * line] = mean.measured + absent;
        row[lines + 2 + 2 * line] = mean.estimated + absent;
      }
      std::swap(before_, after_);
    }
    return out.size() > 0;
  }

 private:
  static constexpr int neighbours = 4;

  void time_next_interval() {
    const Time time = times_.next(unused_);
    if (time != Time::max()) intervals_.push_back(seconds_between(std::exchange(last_timed_, time), time));
    if (intervals_.size() > 2 * neighbours + 1) intervals_.pop_front();
  }

  /// As the energy rule finds a period: the median of the nine intervals around this one.
  double usual_seconds() {
    time_next_interval();
    std::vector<double> sorted(intervals_.begin(), intervals_.end());
    std::sort(sorted.begin(), sorted.end());
    return sorted[(sorted.size() - 1) / 2];
  }

  Scrapes scrapes_;
  Scrapes times_;  // Some rows ahead of those.
  Time last_;
  Time last_timed_;
  std::vector<Counts> before_;
  std::vector<Counts> after_;
  std::vector<Counts> unused_;
  std::deque<double> intervals_;
};

}  // namespace

FetchedLog::Reader read_watts(const std::shared_ptr<const SeriesSpool>& spool, const std::vector<LineSeries>& lines) {
  return [scrapes = Scrapes(spool, lines), values = std::vector<Counts>()](Rows& out) mutable {
    out.clear();
    for (Time time; out.size() < rows_at_once && (time = scrapes.next(values)) != Time::max();) {
      out.times.push_back(time);
      for (const Counts& line : values) out.values.push_back(line.front().value_or(std::nan("")));
    }
    return out.size() > 0;
  };
}

FetchedLog::Reader read_counters(const std::shared_ptr<const SeriesSpool>& spool,
                                 const std::vector<LineSeries>& lines) {
  return CounterRows(spool, lines);
}

}  // namespace powermeter::service
