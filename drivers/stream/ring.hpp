#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace powermeter {

/// A byte queue whose memory is mapped twice in a row, so that its contents and its free space are each one
/// contiguous span, across the wrap too. For one thread.
class Ring {
 public:
  /// The capacity is rounded up to whole pages.
  explicit Ring(std::size_t capacity);
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring();

  [[nodiscard]] std::span<std::uint8_t> space() const { return {memory_ + start_ + size_, capacity_ - size_}; }
  [[nodiscard]] std::span<const std::uint8_t> contents() const { return {memory_ + start_, size_}; }

  /// Adds bytes that were written to the front of `space`.
  void commit(std::size_t size) { size_ += size; }

  void consume(std::size_t size) {
    size_ -= size;
    start_ += size;
    if (start_ >= capacity_) start_ -= capacity_;
  }

 private:
  std::size_t capacity_;
  std::uint8_t* memory_ = nullptr;
  std::size_t start_ = 0;
  std::size_t size_ = 0;
};

}  // namespace powermeter
