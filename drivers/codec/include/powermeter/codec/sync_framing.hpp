#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include <powermeter/codec/decoder.hpp>

namespace powermeter {

/// Frames of one size, with `SyncBit` set in their first byte only. There is no checksum, so a frame counts only once
/// the next sync byte stands exactly one frame size after its own.
///
/// Random bytes pass that test with a chance of one in two for each, so a burst of noise is full of short frames. It
/// shows as more bad distances between sync bytes than one fault explains, and takes a margin on each side with it.
template <unsigned SyncBit>
class SyncFraming {
 public:
  constexpr explicit SyncFraming(std::size_t frame_size) noexcept : size_(frame_size) {
    // A small chip has no division.
    while (margin_frames_ * size_ < margin_bytes) ++margin_frames_;
  }

  static bool is_sync(std::uint8_t byte) noexcept { return (byte & SyncBit) != 0; }

  /// The position of the first sync byte at or after `from`, else the size.
  static std::size_t find_sync(Bytes bytes, std::size_t from) noexcept {
    while (from < bytes.size() && !is_sync(bytes[from])) ++from;
    return from;
  }

  /// `decode_run` takes bytes from a sync byte on, and returns how many frames in a row the next sync byte confirmed.
  /// `decode_last` takes one frame that is followed by nothing.
  template <typename DecodeRun, typename DecodeLast>
  Decoded decode(Bytes bytes, InputEnd end, DecodeRun decode_run, DecodeLast decode_last) noexcept {
    Decoded result;
    result.discarded = find_sync(bytes, 0);
    if (!seen_sync_) std::swap(result.discarded, result.ignored);

    while (result.frames == 0 && result.consumed() < bytes.size()) {
      seen_sync_ = true;
      const Bytes rest = bytes.subspan(result.consumed());
      if (const std::size_t run = margin_left_ == 0 ? decode_run(rest) : 0) {
        const Margin margin = judge_margin(rest, run, end);
        result.frames = margin.safe_frames;
        result.is_amid_damage = margin.is_undecided_damage;
        if (result.frames > 0 || !margin.ends_in_burst) break;
        result.discarded += margin.frames * size_;
        margin_left_ = margin_frames_;
        continue;
      }

      const std::size_t next = find_sync(rest, 1);
      if (next == rest.size() && next <= size_) {  // So far this is a frame, but the input ends before its proof.
        if (end == InputEnd::stopped) {
          result.ignored += next;
          break;
        }
        if (next == size_ && end != InputEnd::more && margin_left_ == 0) {
          decode_last(rest);
          result.frames = 1;
          break;
        }
        if (end != InputEnd::closed) break;
      } else if (margin_left_ > 0) {
        margin_left_ = next == size_ ? margin_left_ - 1 : margin_frames_;
      } else {
        const Damage damage = judge_damage(rest, end);
        result.is_amid_damage = damage == Damage::undecided;
        if (result.is_amid_damage) break;
        if (damage == Damage::burst) margin_left_ = margin_frames_;
      }
      result.discarded += next;
    }
    result.frame_bytes = result.frames * size_;
    return result;
  }

  void reset() noexcept {
    seen_sync_ = false;
    margin_left_ = 0;
  }

  /// The commonest distance between sync bytes, or 0 if none is the rule. It tells what a board is really sending.
  static std::size_t usual_frame_size(Bytes bytes) noexcept {
    std::array<std::size_t, 33> bytes_by_size{};
    std::size_t at = find_sync(bytes, 0);
    for (std::size_t next = 0; at < bytes.size() && (next = find_sync(bytes, at + 1)) < bytes.size(); at = next) {
      if (next - at < bytes_by_size.size()) bytes_by_size[next - at] += next - at;
    }
    const auto* const best = std::max_element(bytes_by_size.begin(), bytes_by_size.end());
    return *best * 2 > bytes.size() ? static_cast<std::size_t>(best - bytes_by_size.begin()) : 0;
  }

 private:
  static constexpr std::size_t margin_bytes = 16;
  static constexpr std::size_t farthest_look_bytes = 256;

  enum class Damage { undecided, one_fault, burst };

  struct Margin {
    std::size_t frames = 0;  ///< Confirmed in a row, as far as it was worth looking.
    std::size_t safe_frames = 0;
    bool ends_in_burst = false;
    bool is_undecided_damage = false;
  };

  /// Of `run` confirmed frames, the last ones are safe only if no burst follows them closely.
  [[nodiscard]] Margin judge_margin(Bytes bytes, std::size_t run, InputEnd end) const noexcept {
    Margin margin{.frames = run, .safe_frames = run};
    Bytes after = bytes.subspan(run * size_);
    std::size_t next = 0;
    for (; (next = find_sync(after.first(std::min(after.size(), size_ + 1)), 1)) == size_ && next < after.size();
         after = after.subspan(size_)) {
      if (++margin.frames == run + margin_frames_) return margin;
    }
    if (next == after.size() && next <= size_) {
      if (end != InputEnd::more) return margin;
    } else {
      const Damage damage = judge_damage(after, end);
      if (damage == Damage::one_fault) return margin;
      margin.ends_in_burst = damage == Damage::burst;
      margin.is_undecided_damage = damage == Damage::undecided;
    }
    margin.safe_frames = margin.frames - std::min(margin.frames, margin_frames_);
    return margin;
  }

  /// For bytes that begin with a bad distance. A sync byte that was added or flipped gives two in a row.
  [[nodiscard, gnu::noinline]] Damage judge_damage(Bytes bytes, InputEnd end) const noexcept {
    const bool may_go_on = end == InputEnd::more && bytes.size() < farthest_look_bytes;
    bytes = bytes.first(std::min(bytes.size(), farthest_look_bytes));
    const std::size_t second = find_sync(bytes, 1);
    std::size_t intact_from = second;
    for (std::size_t at = second; at < bytes.size();) {
      if (at >= intact_from + margin_bytes) return Damage::one_fault;
      const std::size_t next = find_sync(bytes, at + 1);
      if (next == bytes.size() && next - at <= size_) break;
      if (next - at != size_) {
        if (at != second || (next != size_ && next != size_ + 1)) return Damage::burst;
        intact_from = next;
      }
      at = next;
    }
    return may_go_on ? Damage::undecided : Damage::one_fault;
  }

  std::size_t size_;
  std::size_t margin_frames_ = 1;
  std::size_t margin_left_ = 0;  // The sound frames that must pass before a burst is over.
  bool seen_sync_ = false;
};

}  // namespace powermeter
