#pragma once

#include <functional>
#include <string>
#include <vector>

#include "drivers/base/file.hpp"
#include "drivers/base/wait.hpp"

namespace powermeter {

/// A file or a pipe that can be looked into before it is read. Waits throw `Interrupted` after `stop`.
class InputStream {
 public:
  /// "-" is standard input.
  explicit InputStream(const std::string& path);
  InputStream(UniqueFd fd, std::string name);
  /// From a function that waits for the next bytes, and gives none at the end.
  InputStream(std::function<std::string()> next_piece, std::string name);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] std::uint64_t offset() const { return offset_; }

  /// At least `size` bytes, unless the input ends first or sends nothing for `timeout`.
  Bytes peek(std::size_t size, Nanos timeout = forever);
  void skip(std::size_t size);

  /// Whatever is there, up to the size of `into`; 0 at the end.
  std::size_t read(std::span<std::uint8_t> into);

  /// Whether a read would have to wait.
  [[nodiscard]] bool is_dry() const;

  void stop() { stop_.raise(); }
  [[nodiscard]] bool is_stopped() const { return stop_.raised(); }

 private:
  bool fill();
  [[nodiscard]] bool wait(Nanos timeout) const;

  UniqueFd fd_;
  std::function<std::string()> next_piece_;
  std::string name_;
  bool is_regular_;
  Flag stop_;
  std::vector<std::uint8_t> buffer_;
  std::size_t start_ = 0;
  std::uint64_t offset_ = 0;
};

}  // namespace powermeter
