#pragma once

#include <string>

#include "drivers/stream/device.hpp"

// Links that delay bytes, between a simulator's model and a pipeline, in made-up time.

namespace powermeter::test {

struct MadeLink {
  const Device* device = nullptr;
  std::uint64_t seed = 0;
  double speed = 1;               ///< Of the meter's crystal.
  double packet_seconds = 0.004;  ///< Of its USB adapter.
  double batch_seconds = 0;
  double mean_delay_seconds = 0;  ///< Exponential, for each packet or batch. Their order is kept.
  std::size_t read_bytes = 4095;
  bool reader_sleeps = false;
  double seconds = 10;
  double stall_at = 0;  ///< Bytes are held up from then on, for so long, and then come so many times as fast.
  double stall_seconds = 0;
  double catch_up_speed = 1e9;
  double mute_at = 0;  ///< Bytes vanish from then on, for so long.
  double mute_seconds = 0;

  /// Over all meters that are told to stream: batches every 16 to 200 ms, or delays of mean 3 or 20 ms.
  static MadeLink of(std::uint64_t seed);
  /// A prompt link but for one stall, as in a virtual machine. Every other one is at the very start.
  static MadeLink stalling(std::uint64_t seed);
  /// At a random time.
  [[nodiscard]] MadeLink with_loss(double lost_seconds) const;
  [[nodiscard]] std::string describe() const;
};

struct LinkOutcome {
  std::vector<Event> gaps;
  std::int64_t rows_missing = 0;  ///< Of the frames that were sent.
  double period_seconds = 0;
  double largest_delay_seconds = 0;
  double worst_error_seconds = 0;  ///< Of a row's time.
  std::string capture;

  /// No time may be further off.
  [[nodiscard]] double bound_seconds() const { return largest_delay_seconds + period_seconds; }
};

LinkOutcome play(const MadeLink& link, bool wants_capture = false);

}  // namespace powermeter::test
