#pragma once

#include <exception>
#include <memory>
#include <mutex>

#include "drivers/recording/input_stream.hpp"
#include "drivers/stream/pipeline.hpp"
#include "drivers/stream/source.hpp"

namespace powermeter {

/// Replays a capture or bare wire bytes on the consumer's own thread, so it waits for it and drops nothing.
class FileSource final : public Source {
 public:
  /// `bare_period_seconds` is given for bare bytes, as for `Pipeline`. A capture's header must have been read.
  FileSource(const Setup& setup, std::unique_ptr<Driver> driver, std::unique_ptr<InputStream> stream,
             std::optional<double> bare_period_seconds, EventSink sink);

  bool start() override;
  bool read(Rows& out) override;
  void stop() override { stream_->stop(); }
  [[nodiscard]] Totals totals() const override;
  [[nodiscard]] Time began() const override { return began_; }
  [[nodiscard]] Time now() const override;

 private:
  void check_bare_bytes();
  Input next_input();
  void step();

  std::unique_ptr<Driver> driver_;
  std::unique_ptr<InputStream> stream_;
  EventSink sink_;
  bool is_bare_;
  Pipeline pipeline_;
  bool is_started_ = false;
  Time began_{};
  Nanos input_time_{};
  std::exception_ptr failure_;

  mutable std::mutex mutex_;
  Totals totals_;
  Time now_{};
};

}  // namespace powermeter
