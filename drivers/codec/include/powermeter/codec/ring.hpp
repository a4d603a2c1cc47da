#pragma once

#include <atomic>

#include <powermeter/codec/decoder.hpp>

namespace powermeter {

/// Bytes on their way from an interrupt to a decoder. `push` is for one interrupt or thread, and `decode` for another.
/// It needs only atomic loads and stores, which a Cortex-M0 has.
///
/// Each byte is kept twice, half the storage apart, so a decoder sees them in a row even across the wrap.
class ByteRing {
 public:
  /// Enough for any decoder to look as far ahead as it needs to.
  static constexpr std::size_t least_storage = 1280;

  /// It holds one byte less than half of `storage`, which must outlive it.
  constexpr explicit ByteRing(std::span<std::uint8_t> storage) noexcept
      : storage_(storage.data()), places_(storage.size() / 2) {}

  /// Once it has been full, it drops bytes until it is empty. So no frame is made of parts of two.
  void push(std::uint8_t byte) noexcept {
    const std::size_t end = end_.load(std::memory_order_relaxed);
    const std::size_t next = end + 1 == places_ ? 0 : end + 1;
    const std::size_t dropped = dropped_.load(std::memory_order_relaxed);
    if (next == start_.load(std::memory_order_acquire) || dropped != reported_.load(std::memory_order_acquire)) {
      dropped_.store(dropped + 1, std::memory_order_release);
      return;
    }
    storage_[end] = storage_[end + places_] = byte;
    end_.store(next, std::memory_order_release);
  }

  /// Takes one step of `decoder`. Call again until nothing is consumed. Dropped bytes are among the discarded ones.
  Decoded decode(Decoder& decoder, FrameRoom room, InputEnd input_end = InputEnd::more) noexcept {
    const std::size_t dropped = dropped_.load(std::memory_order_acquire);
    const std::size_t unreported = dropped - reported_.load(std::memory_order_relaxed);
    const std::size_t end = end_.load(std::memory_order_acquire);
    std::size_t start = start_.load(std::memory_order_relaxed);
    const Bytes bytes(storage_ + start, end - start + (end < start ? places_ : 0));
    Decoded step = decoder.decode(bytes, unreported > 0 ? InputEnd::closed : input_end, room);
    const bool is_at_drop = unreported > 0 && step.consumed() == 0;
    start += is_at_drop ? bytes.size() : step.consumed();
    start_.store(start < places_ ? start : start - places_, std::memory_order_release);
    if (is_at_drop) {
      decoder.reset();
      step.discarded = bytes.size() + unreported;
      reported_.store(dropped, std::memory_order_release);
    }
    return step;
  }

 private:
  std::uint8_t* storage_;
  std::size_t places_;
  std::atomic<std::size_t> start_ = 0;
  std::atomic<std::size_t> end_ = 0;
  std::atomic<std::size_t> dropped_ = 0;
  std::atomic<std::size_t> reported_ = 0;
};

}  // namespace powermeter
