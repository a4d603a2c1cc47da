#pragma once

#include <string>

#include "drivers/base/file.hpp"

namespace powermeter::cli {

/// A file of measurements, which may be written again and again, and never at the cost of other measurements. What was
/// there before moves to PATH.1, PATH.2 and so on. If another `run` is still writing it, ours goes there instead.
/// Everything throws `Error`.
class KeptFile {
 public:
  explicit KeptFile(std::string path) : path_(std::move(path)) {}

  /// Makes the file that is there ours, to go on with. Returns false if there is none.
  bool take_over();

  /// Whole or not at all.
  void write(std::string_view text);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_ours() const { return has_written_; }

 private:
  [[nodiscard]] UniqueFd lock_folder() const;
  [[nodiscard]] bool lock();

  std::string path_;
  UniqueFd lock_;
  bool has_written_ = false;
};

}  // namespace powermeter::cli
