#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

namespace powermeter {

using Bytes = std::span<const std::uint8_t>;

inline float little_endian_float(const std::uint8_t* bytes) noexcept {
  return std::bit_cast<float>(std::uint32_t{bytes[0]} | std::uint32_t{bytes[1]} << 8U | std::uint32_t{bytes[2]} << 16U |
                              std::uint32_t{bytes[3]} << 24U);
}

/// What follows the bytes that a decoder is given.
enum class InputEnd {
  more,     ///< More bytes may come at any moment.
  quiet,    ///< The line has paused, so nothing more belongs to a frame that looks whole.
  closed,   ///< Nothing ever. A frame that is cut short is damage.
  stopped,  ///< We stopped reading. A frame that is cut short is no loss.
};

/// What a meter with a clock of its own adds to a frame.
struct Stamp {
  std::uint16_t ticks = 0;  ///< They wrap.
  bool is_marked = false;
  bool follows_jump = false;  ///< It is more than a step after the frame before.
};

/// Where frames go, a row each. A decoder fills what its meter has.
struct FrameRoom {
  std::uint16_t* counts = nullptr;
  double* values = nullptr;
  std::size_t frames = 0;
  Stamp* stamps = nullptr;
};

/// One step through the input: bytes that were skipped, then a run of valid frames.
struct Decoded {
  std::size_t ignored = 0;    ///< Skipped, but no loss: before the first frame, or cut off by our own stop.
  std::size_t discarded = 0;  ///< Skipped as damage.
  std::size_t frames = 0;
  std::size_t frame_bytes = 0;  ///< Of all those frames together.
  bool is_amid_damage = false;  ///< The bytes that are left hold some, so their number says nothing of time.
  std::uint8_t misfits = 0;     ///< Frames among the discarded bytes, where they have no fixed size.
  bool has_restarted = false;   ///< The meter's clock began anew, so these frames' stamps only keep their order.

  /// 0 means that more input is needed.
  [[nodiscard]] std::size_t consumed() const { return ignored + discarded + frame_bytes; }
};

/// Finds frames in bytes, with no I/O, clock, heap or exceptions. How the input is split does not change the frames.
class Decoder {
 public:
  /// Call again, without the bytes consumed, until none are. `room` must hold at least one frame.
  virtual Decoded decode(Bytes bytes, InputEnd end, FrameRoom room) noexcept = 0;

  /// Prepares for a new connection.
  virtual void reset() noexcept = 0;

 protected:
  ~Decoder() = default;
};

}  // namespace powermeter
