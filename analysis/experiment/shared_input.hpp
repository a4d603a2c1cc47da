#pragma once

#include <thread>

#include "drivers/base/file.hpp"
#include "drivers/base/wait.hpp"

namespace powermeter {

/// Gives each of several commands all of our standard input. A file is wound back. What comes from a pipe is kept and
/// given again, but is taken only once a command reads it, since it may be meant for a loop around us.
class SharedInput {
 public:
  SharedInput();
  SharedInput(const SharedInput&) = delete;
  SharedInput& operator=(const SharedInput&) = delete;
  ~SharedInput() { end(); }

  /// The descriptor for the next command's standard input. Throws `Error`.
  int begin();

  /// Returns why the command may not have had all of it, or nothing.
  std::string end();

 private:
  void feed();
  [[nodiscard]] bool give(std::string_view bytes) const;

  off_t file_offset_;
  bool is_stream_ = false;
  UniqueFd kept_;
  std::uint64_t kept_bytes_ = 0;
  bool is_at_end_ = false;
  std::string failure_;
  UniqueFd reading_end_;  // We hold it too, so a write cannot fail for lack of a reader.
  UniqueFd writing_end_;
  Flag stop_;
  std::thread feeder_;
};

}  // namespace powermeter
