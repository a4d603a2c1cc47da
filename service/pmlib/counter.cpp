#include "service/pmlib/counter.hpp"

namespace powermeter::service {
namespace {

// The C client counts a reply's bytes in an int.
constexpr std::uint64_t most_counter_values = 250'000'000;
constexpr std::size_t most_sets = 1'000'000;

}  // namespace

std::vector<Line> pmlib_lines(const Layout& layout) {
  std::vector<Line> lines(static_cast<std::size_t>(layout.setup.lines.back().number) + 1);
  for (int number = 0; Line & line : lines) line.number = number++;
  for (const Line& line : layout.setup.distinct_lines()) lines[static_cast<std::size_t>(line.number)] = line;
  return lines;
}

void Decimator::add(std::span<const double> frame, const Emit& emit) {
  for (std::size_t column = 0; column < frame.size(); ++column) {
    if (!std::isnan(frame[column])) sums_[column].add(frame[column], 1);
  }
  if (++frames_ == stride_) flush(emit);
}

void Decimator::spoil() {
  for (LineSum& sum : sums_) sum.add(std::nan(""), 1);
}

void Decimator::flush(const Emit& emit) {
  if (std::exchange(frames_, 0) == 0) return;
  for (std::size_t column = 0; column < sums_.size(); ++column)
    sample_[column] = std::exchange(sums_[column], {}).mean_watts();
  emit(sample_);
}

Counter::Counter(const ServedMeter& meter, Choice choice, std::string spool_folder)
    : meter_(meter),
      choice_(std::move(choice)),
      spool_folder_(std::move(spool_folder)),
      projection_(choice_.lines),
      decimator_(choice_.lines.size(), choice_.stride),
      no_values_(choice_.lines.size(), std::nan("")),
      spool_(series(), spool_folder_) {}

void Counter::drop_sets() {
  sets_.clear();
  decimator_ = Decimator(choice_.lines.size(), choice_.stride);
  offsets_ = {0};
  shortfalls_.clear();
  spool_ = Spool(series(), spool_folder_);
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
    // From a little before, to see how long the first value stands.
    cursor_.emplace(meter_.history(), now - meter_.health().layout->reach());
    last_row_ = {};
  }
  sets_.push_back({now, Time::max()});
}

void Counter::close_set() {
  sets_.back().to = meter_.now();
}

void Counter::gather() {
  const double measured = meter_.history().period_seconds();
  period_seconds_ = measured > 0 ? measured : to_seconds(meter_.health().layout->period);
  while (!sets_.empty()) {
    const std::optional<Cursor::Piece> piece = cursor_.value().next();
    if (!piece) return;
    const Batch batch = projection_.apply(piece->layout, piece->batch);
    for (std::size_t row = 0; row < batch.rows(); ++row)
      add_frame(batch.times[row], batch.values.subspan(row * batch.columns, batch.columns), *piece->layout);
  }
}

void Counter::add_frame(Time time, std::span<const double> frame, const Layout& layout) {
  const bool follows_hole = is_hole(time - last_row_, layout.period);
  const std::span<const double> filler = follows_hole ? no_values_ : frame;
  const bool follows_gap = seconds_between(last_row_, time) > 1.75 * period_seconds_;
  for (; !sets_.empty() && sets_.front().to < time; finish_set()) {
    if (follows_gap) fill(sets_.front().to, 0, filler);
    // A set between two frames still has the value that stands for it.
    if (!has_frames_) decimator_.add(filler, keep_);
  }
  if (!sets_.empty() && sets_.front().from < time) {
    if (follows_gap) fill(time, 1, filler);
    decimator_.add(frame, keep_);
    has_frames_ = true;
  }
  last_row_ = time;
}

void Counter::fill(Time until, double frames_short, std::span<const double> frame) {
  const double seconds = seconds_between(std::max(last_row_, sets_.front().from), until);
  for (auto left = std::llround(seconds / period_seconds_ - frames_short); left > 0 && failure_.empty(); --left) {
    if (frame.data() == no_values_.data()) {
      decimator_.spoil();
      has_hole_ = true;
    }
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
  double sum = 0;
  for (std::size_t line = 0; line < sample.size(); ++line) sum += choice_.lines[line].name.empty() ? 0 : sample[line];
  if (spool_.samples() * series() >= most_counter_values) failure_ = "it has more than the limit of 250 million values";
  try {
    if (failure_.empty()) spool_.add(choice_.aggregates ? std::span(&sum, 1) : sample);
  } catch (const Error& error) {
    failure_ = error.what();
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
  for (; !sets_.empty(); finish_set()) {
    fill(sets_.front().to, 0, no_values_);
    if (!has_frames_) decimator_.add(no_values_, keep_);
  }
  if (!failure_.empty()) throw Error(failure_);
  if (std::exchange(has_hole_, false)) meter_.tell("warning: a pmlib counter spans a hole, and gets NaN for it");
}

}  // namespace powermeter::service
