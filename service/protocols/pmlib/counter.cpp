#include "service/protocols/pmlib/counter.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace powermeter::service {
namespace {

// The C client counts a reply's bytes in an int.
constexpr std::uint64_t most_counter_values = 250'000'000;
constexpr std::size_t most_sets = 1'000'000;

}  // namespace

std::vector<Line> pmlib_lines(const Schema& schema) {
  std::vector<Line> lines(static_cast<std::size_t>(schema.columns.back().number) + 1);
  for (int number = 0; Line & line : lines) line.number = number++;
  for (const Line& line : schema.lines()) lines[static_cast<std::size_t>(line.number)] = line;
  return lines;
}

void Decimator::add(std::span<const double> frame, const Emit& emit) {
  for (std::size_t column = 0; column < frame.size(); ++column) {
    sums_[column].add(frame[column], 1);
  }
  if (++frames_ == stride_) flush(emit);
}

void Decimator::flush(const Emit& emit) {
  if (std::exchange(frames_, 0) == 0) return;
  for (std::size_t column = 0; column < sums_.size(); ++column)
    sample_[column] = std::exchange(sums_[column], {}).mean_watts();
  emit(sample_);
}

Counter::Counter(const ServedMeter& meter, Choice choice, std::string spool_folder, SpoolRoom& room)
    : meter_(meter),
      choice_(std::move(choice)),

      decimator_(choice_.lines.size(), choice_.stride),
      no_values_(choice_.lines.size(), std::nan("")),
      has_had_value_(choice_.lines.size()),
      spool_(series(), std::move(spool_folder), room) {}

void Counter::drop_sets() {
  sets_.clear();
  decimator_ = Decimator(choice_.lines.size(), choice_.stride);
  offsets_ = {0};
  shortfalls_.clear();
  spool_.clear();
  failure_.clear();
  has_frames_ = false;
  has_hole_ = false;
}

void Counter::open_set() {
  const Time now = meter_.now();
  if (offsets_.size() + sets_.size() > most_sets) {
    failure_ = "it has more than the limit of a million sets";
    sets_.clear();
  }
  if (sets_.empty()) {
    reader_.emplace(meter_.history(), now, choice_.lines, true);
    period_ = meter_.health().schema->period();
  }
  sets_.push_back({now, Time::max()});
}

void Counter::close_set() {
  sets_.back().to = meter_.now();
}

void Counter::gather() {
  for (const Slices* slices = nullptr; !sets_.empty() && (slices = reader_.value().next()) != nullptr;) add(*slices);
}

void Counter::add(const Slices& slices) {
  slices.for_each(all_time, [&](const Slice& slice) {
    // After a slice with no row may come only the rest of a row's interval, which then goes by its length too.
    const bool is_row = slice.rows > 0 && follows_row_;
    follows_row_ = slice.rows > 0;
    if (is_row) period_ = slice.span.length();
    for (std::size_t line = 0; line < slice.watts.size(); ++line)
      has_had_value_[line] = has_had_value_[line] || slice.cover(line).is_own;
    for (; !sets_.empty() && sets_.front().to < slice.span.to; finish_set()) {
      if (slice.rows == 0) add_frames(slice.watts, overlap_of(slice.span, sets_.front()), false);
      // A set between two frames still has the value that stands for it.
      if (!has_frames_) decimator_.add(slice.watts, keep_);
    }
    if (!sets_.empty() && sets_.front().from < slice.span.to)
      add_frames(slice.watts, overlap_of(slice.span, sets_.front()), is_row);
    read_until_ = slice.span.to;
  });
}

/// A row is one frame. Any other time is as many as were lost in it.
void Counter::add_frames(std::span<const double> frame, const Span& part, bool is_row) {
  for (auto left = is_row ? 1 : std::llround(to_seconds(part.length()) / to_seconds(period_));
       left > 0 && failure_.empty(); --left) {
    decimator_.add(frame, keep_);
    has_frames_ = true;
  }
}

void Counter::finish_set() {
  const double shortfall = decimator_.shortfall();
  decimator_.flush(keep_);
  if (failure_.empty()) {
    offsets_.push_back(spool_.samples());
    shortfalls_.push_back(shortfall);
  }
  sets_.pop_front();
  has_frames_ = false;
}

void Counter::keep(std::span<const double> sample) {
  // A line that is not read, or has had no value, adds nothing.
  double sum = std::count(has_had_value_.begin(), has_had_value_.end(), true) > 0 ? 0 : std::nan("");
  for (const std::size_t line : summed_) sum += has_had_value_[line] ? sample[line] : 0;
  has_hole_ = has_hole_ || std::isnan(sum);
  if (spool_.samples() * series() >= most_counter_values) failure_ = "it has more than the limit of 250 million values";
  try {
    if (failure_.empty()) spool_.add(choice_.aggregates ? std::span(&sum, 1) : sample);
  } catch (const Error& error) {
    failure_ = error.what();
    spool_.clear();
  }
}

void Counter::for_each_value(const std::function<void(double)>& visit) const {
  std::uint64_t sample = 0;
  std::size_t set = 0;
  double previous = 0;
  spool_.for_each_piece([&](std::span<const double> piece) {
    for (const double watts : piece) {
      if (sample == offsets_.back()) sample = set = 0;
      while (sample == offsets_[set + 1]) ++set;
      // Each sample of a set gives up an equal part of the last one's shortfall, and so begins within the one before.
      const double lack = shortfalls_[set] / static_cast<double>(offsets_[set + 1] - offsets_[set]);
      const double overlap = static_cast<double>(sample++ - offsets_[set]) * lack / (1 - lack);
      visit(overlap > 0 ? watts + (previous - watts) * overlap : watts);
      previous = watts;
    }
  });
}

void Counter::complete() {
  if (!sets_.empty()) meter_.await(sets_.back().to + std::chrono::microseconds(1));
  gather();
  if (!sets_.empty()) add(reader_.value().flush());
  for (; !sets_.empty(); finish_set()) {
    add_frames(no_values_, overlap_of({read_until_, Time::max()}, sets_.front()), false);
    if (!has_frames_) decimator_.add(no_values_, keep_);
  }
  if (!failure_.empty()) throw Error(failure_);
  if (std::exchange(has_hole_, false)) meter_.tell("warning: a pmlib counter spans a hole, and gets NaN for it");
}

}  // namespace powermeter::service
