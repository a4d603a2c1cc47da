#include "drivers/recording/capture.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include <fmt/core.h>

#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view signature = "powermeter capture ";
constexpr std::string_view version = "1";
constexpr std::size_t record_header_bytes = 13;
constexpr std::size_t largest_header_bytes = 65536;
constexpr std::size_t largest_backlog_bytes = std::size_t{64} << 20U;

std::string take_line(InputStream& stream) {
  for (std::size_t known = 0;;) {
    const std::string_view text = as_text(stream.peek(known + 1));
    if (const std::size_t end = text.find('\n', known); end != std::string_view::npos) {
      std::string line(text.substr(0, end));
      stream.skip(end + 1);
      return line;
    }
    if (text.size() == known || text.size() > largest_header_bytes) {
      throw InputError(fmt::format("the header of the capture {} is cut short", stream.name()));
    }
    known = text.size();
  }
}

}  // namespace

CaptureWriter::CaptureWriter(std::string path, const Setup& setup, EventSink on_loss)
    : path_(std::move(path)),
      header_(fmt::format("{}{}\n{}\n", signature, version, format_capture_header(setup))),
      on_loss_(std::move(on_loss)),
      file_(open_output(path_, O_TRUNC | O_APPEND)),
      watch_(file_.get()),
      writer_([this] { write_until_closed(); }) {}

CaptureWriter::~CaptureWriter() {
  join();
}

void CaptureWriter::record(const Input& input) {
  const std::lock_guard lock(mutex_);
  if (unwritten_.size() > largest_backlog_bytes) failure_ = fmt::format("cannot write {}: it takes no data", path_);
  if (!failure_.empty()) throw Error(failure_);
  last_time_ = to_time(input.time);
  report_losses();
  unwritten_ += static_cast<char>(input.kind);
  append_little_endian(unwritten_, static_cast<std::uint64_t>(input.time.count()), 8);
  append_little_endian(unwritten_, input.payload.size(), 4);
  unwritten_ += as_text(input.payload);
}

void CaptureWriter::close() {
  join();
  report_losses();
  if (!failure_.empty()) throw Error(failure_);
}

void CaptureWriter::report_losses() {
  for (std::string& message : std::exchange(losses_, {})) {
    if (on_loss_) on_loss_(removed_from_log(last_time_, std::move(message)));
  }
}

/// Returns what had happened to the file, if anything.
std::string CaptureWriter::store(std::string_view records, bool needs_sync) {
  std::string loss = watch_.find_loss(size_);
  if (!loss.empty()) {
    loss += " while it was being written, so it lacks the earlier bytes" + watch_.free_name();
    file_ = open_output(watch_.path(), O_APPEND);
    watch_ = FileWatch(file_.get());
    size_ = 0;
  }
  const std::string_view header = size_ == 0 ? header_ : std::string_view();
  if (!write_all(file_.get(), header) || !write_all(file_.get(), records) || (needs_sync && !sync_data(file_.get())))
    throw_errno("cannot write " + path_);
  size_ += header.size() + records.size();
  return loss;
}

void CaptureWriter::join() {
  {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
  }
  closing_.notify_one();
  if (writer_.joinable()) writer_.join();
}

void CaptureWriter::write_until_closed() {
  constexpr int writes_between_syncs = 20;
  std::string piece;
  std::unique_lock lock(mutex_);
  for (int writes = 1; failure_.empty() && (writes == 1 || !is_closed_ || !unwritten_.empty()); ++writes) {
    const bool is_last = closing_.wait_for(lock, 250ms, [&] { return is_closed_; });
    piece.clear();
    std::swap(piece, unwritten_);
    lock.unlock();
    try {
      std::string loss = store(piece, is_last || writes % writes_between_syncs == 0);
      lock.lock();
      if (!loss.empty()) losses_.push_back(std::move(loss));
    } catch (const Error& error) {
      lock.lock();
      failure_ = error.what();
    }
  }
}

bool is_capture(InputStream& stream) {
  return as_text(stream.peek(signature.size())).starts_with(signature);
}

std::optional<CaptureHeader> read_capture_header(InputStream& stream) {
  if (!is_capture(stream)) return std::nullopt;
  const std::string found = take_line(stream).substr(signature.size());
  if (found.ends_with('\r')) {
    throw InputError(
        fmt::format("the capture {} was damaged by a change of line ends; copy it as binary", stream.name()));
  }
  if (found != version) {
    throw InputError(
        fmt::format("{} is a capture of format {}, which needs a newer powermeter", stream.name(), printable(found)));
  }
  return parse_capture_header(take_line(stream), stream.name());
}

std::optional<Input> read_capture_record(InputStream& stream, std::span<std::uint8_t> space, Nanos not_before) {
  const Bytes header = stream.peek(record_header_bytes);
  if (header.size() < record_header_bytes) return std::nullopt;
  const auto kind = static_cast<char>(header[0]);
  const std::uint64_t time = little_endian(header.subspan(1, 8));
  const std::size_t size = little_endian(header.subspan(9, 4));
  if (std::string_view("FDRBCS").find(kind) == std::string_view::npos || size > space.size() || time >> 62U != 0 ||
      Nanos(time) < not_before) {
    throw InputError(fmt::format("the capture {} is damaged at byte {}", stream.name(), stream.offset()));
  }
  const Bytes record = stream.peek(record_header_bytes + size);
  if (record.size() < record_header_bytes + size) return std::nullopt;
  std::copy_n(record.begin() + record_header_bytes, size, space.begin());
  stream.skip(record_header_bytes + size);
  return Input{static_cast<Input::Kind>(kind), Nanos(time), space.first(size)};
}

}  // namespace powermeter
