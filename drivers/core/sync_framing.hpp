#pragma once

#include <algorithm>
#include <array>

#include "drivers/core/decoder.hpp"

namespace powermeter {

/// Frames of one size, with `SyncBit` set in their first byte only. There is no checksum, so a frame counts only once
/// the next sync byte stands exactly one frame size after its own.
template <unsigned SyncBit>
class SyncFraming {
 public:
  using Wire = std::span<const std::uint8_t>;

  explicit SyncFraming(std::size_t frame_size) noexcept : size_(frame_size) {}

  static bool is_sync(std::uint8_t byte) noexcept { return (byte & SyncBit) != 0; }

  /// The position of the first sync byte at or after `from`, else the size.
  static std::size_t find_sync(Wire bytes, std::size_t from) noexcept {
    while (from < bytes.size() && !is_sync(bytes[from])) ++from;
    return from;
  }

  /// `decode_run` takes bytes from a sync byte on, and returns how many frames in a row the next sync byte confirmed.
  /// `decode_last` takes one frame that is followed by nothing.
  template <typename DecodeRun, typename DecodeLast>
  Decoded decode(Wire bytes, InputEnd end, DecodeRun decode_run, DecodeLast decode_last) noexcept {
    Decoded result;
    std::size_t at = find_sync(bytes, 0);
    (seen_sync_ ? result.discarded : result.ignored) = at;

    while (at < bytes.size()) {
      seen_sync_ = true;
      const Wire rest = bytes.subspan(at);
      result.frames = decode_run(rest);
      if (result.frames > 0) break;

      const std::size_t next = find_sync(rest, 1);
      if (next == rest.size() && next <= size_) {  // So far this is a frame, but the input ends before its proof.
        if (end == InputEnd::stopped) {
          result.ignored += next;
          break;
        }
        if (next == size_ && end != InputEnd::more) {
          decode_last(rest);
          result.frames = 1;
          break;
        }
        if (end != InputEnd::closed) break;
      }
      result.discarded += next;
      at += next;
    }
    result.frame_bytes = result.frames * size_;
    return result;
  }

  void reset() noexcept { seen_sync_ = false; }

  /// The commonest distance between sync bytes, or 0 if none is the rule. It tells what a board is really sending.
  static std::size_t usual_frame_size(Wire bytes) noexcept {
    std::array<std::size_t, 33> bytes_by_size{};
    std::size_t at = find_sync(bytes, 0);
    for (std::size_t next = 0; at < bytes.size() && (next = find_sync(bytes, at + 1)) < bytes.size(); at = next) {
      if (next - at < bytes_by_size.size()) bytes_by_size[next - at] += next - at;
    }
    const auto* const best = std::max_element(bytes_by_size.begin(), bytes_by_size.end());
    return *best * 2 > bytes.size() ? static_cast<std::size_t>(best - bytes_by_size.begin()) : 0;
  }

 private:
  std::size_t size_;
  bool seen_sync_ = false;
};

}  // namespace powermeter
