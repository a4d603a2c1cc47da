#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "drivers/stream/connection.hpp"
#include "drivers/stream/pipeline.hpp"
#include "drivers/stream/polled_driver.hpp"
#include "drivers/stream/row_queue.hpp"
#include "drivers/stream/source.hpp"

namespace powermeter {

struct LiveOptions {
  std::string port;
  std::string usb_serial;
  Nanos latency{};
  Nanos buffer{};
  bool reconnect = true;
  bool wait = false;
  /// Called once the meter has started, so that a failed start leaves no file behind. May be empty.
  std::function<std::unique_ptr<InputRecorder>()> make_recorder{};
  HostClock clock{};
  KeptPort kept{};
};

/// Reads a port on a thread of its own, asleep most of the time, and reconnects when the link breaks.
class LiveSource final : public Source {
 public:
  LiveSource(const Setup& setup, std::unique_ptr<Driver> driver, LiveOptions options, EventSink sink);
  ~LiveSource() override;

  bool start() override;
  bool read(Rows& out) override;
  void stop() override { stop_.raise(); }
  bool mark() override { return send(marker_command_); }
  void end_row() override { send(row_command_); }
  [[nodiscard]] Totals totals() const override;
  [[nodiscard]] std::string identity() const override { return connector_.identity(); }
  [[nodiscard]] Time began() const override { return to_time(attempted_); }
  [[nodiscard]] Time now() const override { return to_time(clock_.now()); }

 private:
  bool send(std::string_view command);
  void run() noexcept;
  void read_until_stopped();
  void read_connection();
  void poll_connection(PolledDriver& driver);
  void watch_host(Nanos now);
  void check_silence(Nanos silence) const;
  void connect(bool again);
  void set_connection(std::unique_ptr<Connection> connection);
  void replay_start();
  bool doze(Nanos nap, std::int64_t naps);
  bool await_arrival(Nanos timeout);
  bool drain(Input::Kind kind);
  void apply(const Input& input);
  void deliver();
  void report_overflow();
  void report_line_errors();
  [[nodiscard]] bool should_end() const;
  [[nodiscard]] Nanos sleep_time() const;
  [[nodiscard]] Nanos longest_nap() const;
  [[nodiscard]] Nanos timeout() const;

  std::unique_ptr<Driver> driver_;
  LiveOptions options_;
  EventSink sink_;
  std::optional<Nanos> duration_;
  HostClock clock_;
  Flag stop_;
  Connector connector_;
  Pipeline pipeline_;
  std::size_t frame_bytes_;
  std::string_view marker_command_;
  std::string_view row_command_;
  RowQueue queue_;

  std::mutex connection_mutex_;  // For changing it, and for using it from another thread than the reader's.
  std::unique_ptr<Connection> connection_;

  // The reader's own.
  std::unique_ptr<InputRecorder> recorder_;
  Rows rows_;
  Nanos attempted_{};  // The first connection that succeeded.
  Nanos started_{};
  Nanos delivered_{};
  Nanos woken_{};
  Time last_queued_{};
  std::optional<Event> overflow_;
  LineErrors line_errors_;
  Nanos line_errors_read_{};
  Totals own_totals_;  // What the pipeline cannot see.

  mutable std::mutex totals_mutex_;
  Totals totals_;
  std::thread reader_;
};

}  // namespace powermeter
