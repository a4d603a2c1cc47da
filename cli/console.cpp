#include "cli/console.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include <fmt/core.h>

#include "drivers/base/wait.hpp"

namespace powermeter::cli {
namespace {

bool& is_status_shown() {
  static bool shown = false;
  return shown;
}

std::string erase_status() {
  return std::exchange(is_status_shown(), false) ? "\r\x1B[K" : "";
}

}  // namespace

void print_to_stderr(std::string_view text) {
  pollfd writable{STDERR_FILENO, POLLOUT, 0};
  if (text.empty() || !wait_for_any({&writable, 1}, std::chrono::milliseconds(50))) return;
  [[maybe_unused]] const bool written = write_all(STDERR_FILENO, text);
}

void print_whole_to_stderr(std::string_view text) {
  [[maybe_unused]] const bool written = write_all(STDERR_FILENO, erase_status().append(text));
}

void say(std::string_view message) {
  print_to_stderr(fmt::format("{}powermeter: {}\n", erase_status(), message));
}

bool can_show_status() {
  const pid_t foreground = ::tcgetpgrp(STDERR_FILENO);
  return ::isatty(STDERR_FILENO) != 0 && (foreground <= 0 || foreground == ::getpgrp());
}

void show_status(std::string_view status) {
  if (!can_show_status()) return;
  // A line that wraps could not be taken back.
  winsize window{};
  ::ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  print_to_stderr(erase_status().append(status.substr(0, window.ws_col > 0 ? window.ws_col - 1U : 79U)));
  is_status_shown() = !status.empty();
}

std::string progress_bar(double fraction, std::string_view label) {
  constexpr int width = 30;
  fraction = std::clamp(fraction, 0.0, 1.0);
  const std::string done(static_cast<std::size_t>(fraction * width), '#');
  return fmt::format("[{:.<{}}] {:3.0f}%  {}", done, width, 100 * fraction, label);
}

void show_progress(double fraction, std::string_view label) {
  show_status(progress_bar(fraction, label));
}

std::string format_elapsed(double seconds) {
  const auto whole = static_cast<long long>(seconds);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

void write_result(const std::string& path, std::string_view text) {
  show_status({});
  write_whole(path, text);
}

}  // namespace powermeter::cli
