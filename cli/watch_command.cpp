#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <mutex>
#include <utility>

#include <fmt/core.h>

#include "analysis/render/live_view.hpp"
#include "cli/console.hpp"
#include "cli/setters.hpp"
#include "cli/source_options.hpp"
#include "cli/stop_signals.hpp"
#include "cli/stream_messages.hpp"
#include "drivers/base/directory.hpp"
#include "drivers/base/text.hpp"
#include "drivers/stream/event_mailbox.hpp"

namespace powermeter::cli {
namespace {

using namespace std::chrono_literals;

struct WatchArguments {
  MeterArguments meter;
  Options source;
  std::chrono::microseconds every = 500ms;
};

bool speaks_utf8() {
  for (const char* const name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    const std::string locale = to_lower(environment_variable(name));
    if (!locale.empty()) return locale.find("utf") != std::string::npos;
  }
  return false;
}

/// Draws each picture over the last on a terminal, and one under another elsewhere.
class Canvas {
 public:
  [[nodiscard]] LiveView::Screen screen() const {
    winsize window{};
    if (!is_terminal_ || ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_col == 0)
      return {.has_unicode = has_unicode_};
    return {window.ws_col, std::max<std::size_t>(window.ws_row, 2) - 2, has_unicode_};
  }

  /// Returns false if nobody reads it any more.
  bool show(const std::vector<std::string>& rows) {
    std::string text = std::exchange(back_to_top_, {});
    for (const std::string& row : rows) text += row + (is_terminal_ ? "\x1B[K\n" : "\n");
    if (is_terminal_) {
      // Wrapping is off meanwhile, since a row that wraps would not be drawn over.
      text = "\x1B[?7l" + text + "\x1B[J\x1B[?7h";
      back_to_top_ = fmt::format("\r\x1B[{}A", rows.size());
    } else {
      text += '\n';
    }
    if (write_all(STDOUT_FILENO, text)) return true;
    if (errno != EPIPE) failure_ = describe_errno("cannot write standard output");
    return false;
  }

  [[nodiscard]] const std::string& failure() const { return failure_; }

  /// Leaves the last picture where it is.
  void move_on() { back_to_top_.clear(); }

 private:
  bool is_terminal_ = ::isatty(STDOUT_FILENO) != 0 && environment_variable("TERM") != "dumb";
  bool has_unicode_ = speaks_utf8();
  std::string back_to_top_;
  std::string failure_;
};

class WatchSession {
 public:
  WatchSession(const ResolvedSource& source, std::chrono::microseconds every) {
    Options options = source.options();
    options.on_event = [this](const Event& event) { mailbox_.post(event); };
    stream_ = open_stream(options, source.extras());

    every_ = every;
    stale_after_ = 1s + options.latency + 2 * stream_.schema.period();
    view_.emplace(stream_.schema, every);
    if (!stream_.schema.has_values) say(calibration_advice);
  }

  int run() {
    const StopSignals signals([&] { stream_.source->stop(); });
    std::exception_ptr read_failure;
    std::thread reader([&] {
      try {
        read();
      } catch (const std::exception&) {
        read_failure = std::current_exception();
      }
      has_ended_.raise();
    });
    for (bool is_last = false; !is_last;) {
      is_last = !has_ended_.sleep(every_);
      if (!draw()) stream_.source->stop();
    }
    reader.join();
    if (read_failure) std::rethrow_exception(read_failure);
    if (!canvas_.failure().empty()) throw Error(canvas_.failure());
    return success;
  }

 private:
  void read() {
    for (Rows rows; stream_.source->read(rows);) {
      const std::lock_guard lock(mutex_);
      view_.value().add(rows.view(stream_.schema.width()));
      if (!first_row_) first_row_ = rows.times.front();
      last_row_ = rows.times.back();
    }
  }

  bool draw() {
    std::vector<Event> events;
    mailbox_.collect(events);
    for (const Event& event : events) {
      const std::string message = messages_.describe_unless_counted(event);
      if (message.empty()) continue;
      canvas_.move_on();
      say(message);
    }
    std::unique_lock lock(mutex_);
    const Time now = stream_.source->now();
    const bool is_stale = stream_.is_live && now - last_row_ > stale_after_;
    std::vector<std::string> rows = view_.value().draw(canvas_.screen(), is_stale);
    if (rows.empty() || !first_row_) return true;
    const Totals totals = stream_.source->totals();
    rows.push_back(fmt::format("{}  {} lost  {} clipped", format_elapsed(seconds_between(*first_row_, last_row_)),
                               totals.frames_lost + totals.rows_dropped, totals.clipped));
    if (totals.impossible_values > 0) rows.back() += fmt::format("  {} impossible", totals.impossible_values);
    if (is_stale) rows.back() += fmt::format("  NO DATA for {:.0f} s", seconds_between(last_row_, now));
    lock.unlock();
    return canvas_.show(rows);
  }

  EventMailbox mailbox_;
  OpenStream stream_;
  std::chrono::microseconds every_{};
  std::chrono::microseconds stale_after_{};
  Canvas canvas_;
  EventMessages messages_;
  Flag has_ended_;

  std::mutex mutex_;
  std::optional<LiveView> view_;
  std::optional<Time> first_row_;
  Time last_row_{};
};

int run_watch(WatchArguments& arguments) {
  exit_on_stop_signals();
  if (arguments.every < 50ms) throw InputError("--every must be at least 50ms");
  configure(arguments.meter, arguments.source);
  const ResolvedSource source(arguments.source);
  return WatchSession(source, arguments.every).run();
}

}  // namespace

Command watch_command() {
  const auto arguments = std::make_shared<WatchArguments>();
  return {"watch",
          "Show a meter live, with a bar and a sparkline for each line",
          {source_options(arguments->meter),
           {"View",
            {
                {"--every", "TIME", "Show means over this interval (default 500ms)", set_duration(arguments->every)},
                {"--duration", "TIME", "End after this long", set_duration(arguments->source.duration)},
            }}},
          "  powermeter watch --device ardupower sim --lines 0-3\n"
          "  powermeter watch --meter wall --every 2s",
          [arguments] { return run_watch(*arguments); }};
}

}  // namespace powermeter::cli
