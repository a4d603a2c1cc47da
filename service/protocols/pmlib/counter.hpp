#pragma once

#include <deque>

#include "analysis/energy/sums.hpp"
#include "service/daemon/served_meter.hpp"
#include "service/protocols/pmlib/spool.hpp"
#include "service/store/history_slices.hpp"

namespace powermeter::service {

/// A meter's lines as pmlib counts them, from 0 with none left out. One that is not read has no name.
std::vector<Line> pmlib_lines(const Schema& schema);

/// Turns each `stride` frames into a sample: their mean, so that no burst falls between two.
class Decimator {
 public:
  using Emit = std::function<void(std::span<const double>)>;

  Decimator(std::size_t columns, std::size_t stride) : sums_(columns), sample_(columns), stride_(stride) {}

  /// A NaN makes that line's sample NaN.
  void add(std::span<const double> frame, const Emit& emit);
  /// The share of its frames that the sample being gathered lacks; 0 if it has none.
  [[nodiscard]] double shortfall() const {
    return frames_ == 0 ? 0 : 1 - static_cast<double>(frames_) / static_cast<double>(stride_);
  }
  /// Emits what is left, however few frames it has.
  void flush(const Emit& emit);

 private:
  std::vector<EnergySum> sums_;
  std::vector<double> sample_;
  std::size_t stride_;
  std::size_t frames_ = 0;
};

/// The sets of samples of one client. The client spreads them evenly over time, so lost frames are filled in: with the
/// value that stands for them or, in a hole, with NaN.
class Counter {
 public:
  struct Choice {
    std::vector<Line> lines;
    std::size_t stride = 1;
    bool aggregates = false;
  };

  Counter(const ServedMeter& meter, Choice choice, std::string spool_folder, SpoolRoom& room);

  [[nodiscard]] bool is_running() const { return !sets_.empty() && sets_.back().to == Time::max(); }
  [[nodiscard]] bool expects_rows() const { return !sets_.empty(); }

  void drop_sets();
  void open_set();
  void close_set();

  /// Takes the rows that have come, before they can leave the history.
  void gather();
  /// Waits for the rows of the last set. Throws `Error` if the samples could not all be kept.
  void complete();

  [[nodiscard]] std::size_t series() const { return choice_.aggregates ? 1 : choice_.lines.size(); }
  /// 0, then the samples so far after each set.
  [[nodiscard]] const std::vector<std::uint64_t>& offsets() const { return offsets_; }
  /// By series, then set, then time. The samples of a set stand for equal times, so their mean is the set's.
  void for_each_value(const std::function<void(double)>& visit) const;

 private:
  void add(const Slices& slices);
  void add_frames(std::span<const double> frame, const Span& part, bool is_row);
  void finish_set();
  void keep(std::span<const double> sample);

  const ServedMeter& meter_;
  Choice choice_;
  std::vector<std::size_t> summed_ = summed_columns(choice_.lines);

  Decimator decimator_;
  const Decimator::Emit keep_ = [this](std::span<const double> sample) { keep(sample); };
  std::vector<double> no_values_;
  std::deque<Span> sets_;  // Those that rows are still to come for.
  std::optional<HistorySlices> reader_;
  Time read_until_{};
  Micros period_{};
  std::vector<bool> has_had_value_;
  bool follows_row_ = true;
  bool has_frames_ = false;
  bool has_hole_ = false;
  std::vector<std::uint64_t> offsets_{0};
  std::vector<double> shortfalls_;
  Spool spool_;
  std::string failure_;
};

}  // namespace powermeter::service
