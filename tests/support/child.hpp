#pragma once

#include <sys/resource.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "drivers/base/file.hpp"
#include "tests/support/files.hpp"

namespace powermeter::test {

using Arguments = std::vector<std::string>;

inline Arguments operator+(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

struct Outcome {
  int status = 0;  ///< 128 and up for a signal.
  std::string out;
  std::string err;
  rusage usage{};

  [[nodiscard]] double cpu_seconds() const;
};

struct ChildOptions {
  int in = -1;  ///< Descriptors for its standard streams. By default, no input, and output for `Outcome`.
  int out = -1;
  int err = -1;
  Arguments environment{};  ///< Added to ours.
};

/// A process that is killed if it is still running at the end.
class Child {
 public:
  explicit Child(const Arguments& command, const ChildOptions& options = {});
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] int pid() const { return pid_; }
  void signal(int number) const;

  [[nodiscard]] bool has_ended() const;
  /// Throws if it has not ended in time.
  Outcome wait(std::chrono::seconds limit = std::chrono::seconds(90));
  Outcome stop(int signal_number);

  /// So far.
  [[nodiscard]] std::string out() const { return slurp(streams_ / "out"); }
  [[nodiscard]] std::string err() const { return slurp(streams_ / "err"); }

  [[nodiscard]] double peak_mebibytes() const;
  [[nodiscard]] std::size_t open_descriptors() const;

 private:
  TempDir streams_;
  int pid_ = 0;
};

/// The built program, followed by these arguments.
Arguments program(const Arguments& arguments);

inline Outcome run(const Arguments& command, const ChildOptions& options = {}) {
  return Child(command, options).wait();
}

struct Pipe {
  Pipe();
  UniqueFd read_end;
  UniqueFd write_end;
};

std::string read_to_end(int fd);

/// Throws, naming `what`, if the condition does not come true in half a minute.
void wait_until(std::string_view what, const std::function<bool()>& condition);

void sleep_seconds(double seconds);

}  // namespace powermeter::test
