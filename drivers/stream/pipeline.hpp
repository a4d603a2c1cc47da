#pragma once

#include <memory>
#include <optional>

#include "drivers/calibration/row_builder.hpp"
#include "drivers/calibration/value_screen.hpp"
#include "drivers/stream/framer.hpp"
#include "drivers/stream/input.hpp"
#include "drivers/stream/loss_ledger.hpp"
#include "drivers/stream/reading.hpp"

namespace powermeter {

/// Inputs in, timed and calibrated rows out. It reads no clock and does no I/O, so a replay gives the same rows.
class Pipeline {
 public:
  /// With `assumed_period_seconds`, the times of the inputs are ignored and rows are timed from 0: at that period
  /// or, if it is 0, by their stamps.
  Pipeline(const Setup& setup, Driver& driver, EventSink sink, std::optional<double> assumed_period_seconds = {});

  /// Where the next wire bytes belong.
  [[nodiscard]] std::span<std::uint8_t> space() const { return framer_.space(); }

  /// Wire bytes must lie at the front of `space`.
  void apply(const Input& input);

  /// Swaps the finished rows into `out`. Returns false if there are none.
  bool take(Rows& out);

  /// Whether the input has ended, or a limit was reached.
  [[nodiscard]] bool is_done() const { return is_done_; }
  [[nodiscard]] bool wants_every_arrival() const { return clock_->wants_every_arrival(); }
  [[nodiscard]] bool has_undecided_bytes() const { return framer_.has_undecided_bytes(); }
  [[nodiscard]] double period_seconds() const { return clock_->period_seconds() * framer_.usual_step(); }
  [[nodiscard]] double longest_usual_delay_seconds() const { return clock_->longest_usual_delay_seconds(); }
  [[nodiscard]] std::optional<double> residual_seconds() const { return clock_->residual_seconds(); }
  [[nodiscard]] std::uint64_t valid_frames() const { return framer_.valid_frames() + readings_; }
  [[nodiscard]] std::optional<Time> first_row() const { return first_row_; }
  [[nodiscard]] const Totals& totals() const { return ledger_.totals(); }

 private:
  void add_reading(Bytes encoded);
  void close(Time now);
  void begin_outage(Time now, double seconds, std::string_view reason);
  void end_connection(InputEnd end, double seconds);
  void follow_timings(double seconds, bool final);
  void follow(const FrameTiming& timing);
  void book_damage(bool even_if_no_row_follows);
  [[nodiscard]] std::size_t rows_before(FrameNumber end);
  void time_rows(std::size_t count, const FrameTiming& timing);
  std::size_t apply_limits(std::span<const Time> times, double period_seconds);

  Limits limits_;
  Pacing pacing_;
  std::unique_ptr<FrameClock> clock_;
  RowBuilder rows_;
  ValueScreen screen_;
  Framer framer_;
  LossLedger ledger_;
  double queued_seconds_ = 0;
  double queue_growth_seconds_ = 0;

  std::optional<Time> origin_;  // The clock counts seconds from here, which keeps a double precise for years.
  FrameNumber next_frame_ = 0;  // The first that is neither a finished row nor booked as lost.
  std::size_t booked_damage_ = 0;
  std::size_t used_stamps_ = 0;
  Reading reading_;  // The last one.
  std::uint64_t readings_ = 0;
  bool follows_reading_ = false;  // On this connection.
  std::optional<Time> first_row_;
  std::optional<double> period_before_outage_;
  bool is_done_ = false;
};

}  // namespace powermeter
