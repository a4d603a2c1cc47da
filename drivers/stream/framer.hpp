#pragma once

#include <optional>
#include <vector>

#include "drivers/calibration/row_builder.hpp"
#include "drivers/stream/device.hpp"
#include "drivers/stream/input.hpp"
#include "drivers/stream/ring.hpp"
#include "drivers/timing/frame_clock.hpp"

namespace powermeter {

/// Runs the decoder over the ring, numbers the frames, and tells the clock how far the stream had come at each read.
class Framer {
 public:
  struct Damage {
    FrameNumber first;
    FrameNumber end;
    std::int64_t frames;  ///< An estimate.
    std::size_t bytes;
  };

  struct StampedFrame {
    FrameNumber number;
    bool is_marked;
  };

  Framer(const Setup& setup, Pacing pacing, Driver& driver, RowBuilder& rows, FrameClock& clock);

  [[nodiscard]] std::span<std::uint8_t> space() const { return ring_.space(); }

  /// Decodes `size` new bytes at the front of `space`. A read of none shows that the line is quiet.
  void add(std::size_t size, double seconds, bool fresh);

  /// Decodes what is left.
  void finish(InputEnd end);

  /// Prepares for a new connection.
  void reset();

  [[nodiscard]] FrameNumber decoded() const { return decoded_; }
  [[nodiscard]] std::uint64_t valid_frames() const { return valid_frames_; }
  [[nodiscard]] bool has_undecided_bytes() const { return !ring_.contents().empty() && !is_quiet_; }
  /// The meter's clock began anew. Nothing more is decoded until `reset`.
  [[nodiscard]] bool has_restarted() const { return has_restarted_; }
  [[nodiscard]] std::size_t frame_bytes() const { return format_.frame_bytes; }

  /// In order. The caller removes what it has dealt with.
  std::vector<Damage>& damage() { return damage_; }
  /// Likewise, one for each held row, if pacing is by stamps.
  std::vector<StampedFrame>& stamped() { return stamped_; }

  /// How far one frame's number is from the next.
  [[nodiscard]] double usual_step() const { return usual_step_; }

 private:
  struct Read {
    std::uint64_t end_offset;
    double seconds;
    Delivery delivery;
    double batch_began;
    bool precedes_silence = false;
  };

  Delivery join_batch(std::size_t size, double seconds, bool fresh);
  void decode(InputEnd end);
  void close_damage(bool at_end);
  void number_by_stamps(std::span<const Stamp> stamps);
  [[nodiscard]] bool is_sparse() const { return pacing_ == Pacing::by_frames || pacing_ == Pacing::by_arrival; }
  void observe_last_frame(std::size_t size);

  Decoder& decoder_;
  RowBuilder& rows_;
  FrameClock& clock_;
  Pacing pacing_;
  WireFormat format_;
  double seconds_per_byte_;

  Ring ring_;
  std::uint64_t offset_ = 0;  // Of the ring's front, in the stream.
  FrameNumber decoded_ = 0;
  std::uint64_t valid_frames_ = 0;
  std::size_t open_damage_bytes_ = 0;
  std::int64_t open_misfits_ = 0;
  std::vector<Damage> damage_;
  std::vector<Read> reads_;  // Those with bytes still in the ring, where frames are sparse.
  std::vector<Stamp> stamps_;
  std::vector<StampedFrame> stamped_;
  std::optional<std::uint16_t> last_stamp_;
  double usual_step_ = 1;
  double steps_seen_ = 0;
  double observed_position_ = 0;
  double batch_began_ = 0;
  bool is_batch_fresh_ = false;
  bool was_buffer_full_ = false;
  bool is_amid_damage_ = false;
  double last_byte_seconds_ = 0;
  bool is_quiet_ = false;
  bool has_restarted_ = false;
};

}  // namespace powermeter
