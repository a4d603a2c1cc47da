#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "drivers/recording/description.hpp"
#include "drivers/recording/file_watch.hpp"
#include "drivers/recording/input_stream.hpp"
#include "drivers/stream/input.hpp"

// A capture is every `Input` of a live stream. docs/formats.md has the layout.

namespace powermeter {

/// Writes on a thread of its own, so that a slow disk never holds up the reader.
class CaptureWriter final : public InputRecorder {
 public:
  /// A file that is removed, replaced or truncated is begun again, and `on_loss` is told on the reader's thread.
  CaptureWriter(std::string path, const Setup& setup, EventSink on_loss = {});
  ~CaptureWriter() override;

  void record(const Input& input) override;
  void close() override;

 private:
  void write_until_closed();
  void join();
  void report_losses();
  std::string store(std::string_view records, bool needs_sync);

  std::string path_;
  std::string header_;
  EventSink on_loss_;
  UniqueFd file_;
  FileWatch watch_;
  std::uint64_t size_ = 0;
  std::mutex mutex_;
  std::condition_variable closing_;
  std::string unwritten_;
  std::string failure_;
  std::vector<std::string> losses_;
  Time last_time_{};
  bool is_closed_ = false;
  std::thread writer_;
};

/// Takes nothing off the stream.
bool is_capture(InputStream& stream);

/// Takes the header off the stream if it is a capture, and leaves it alone if not. Throws `InputError`.
std::optional<CaptureHeader> read_capture_header(InputStream& stream);

/// The next record, with its payload at the front of `space`. Nothing if the file ends, between records or in one.
std::optional<Input> read_capture_record(InputStream& stream, std::span<std::uint8_t> space, Nanos not_before);

}  // namespace powermeter
