#include "drivers/recording/event_log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include <fmt/core.h>
#include <powermeter/error.hpp>

namespace powermeter {
namespace {

constexpr std::size_t most_unwritten_bytes = std::size_t{16} << 20U;
constexpr off_t reserved_bytes = 8192;

/// A crash may have left half an event, which would spoil the next one.
void cut_torn_event(int fd, const std::string& path) {
  const std::uint64_t size = file_size(fd);
  const std::size_t piece = std::min<std::uint64_t>(size, 65536);
  const std::string tail = read_at(open_input(path).get(), size - piece, piece, path);
  const std::size_t torn = tail.size() - (tail.rfind('\n') + 1);
  if (torn > 0 && ::ftruncate(fd, static_cast<off_t>(size - torn)) != 0) throw_errno("cannot write " + path);
}

}  // namespace

void EventLog::check(const std::string& path, IfExists if_exists) {
  check_output_path(path, IfExists::append);
  std::error_code error;
  if (if_exists == IfExists::replace || !std::filesystem::is_regular_file(path, error)) return;
  constexpr std::string_view opening = R"({"type":)";
  if (!opening.starts_with(read_at(open_input(path).get(), 0, opening.size(), path))) {
    throw InputError(fmt::format("{} exists and is not an events file; --force replaces it", path));
  }
}

EventLog::EventLog(std::string path, IfExists if_exists, DiskSync* sync) : path_(std::move(path)), sync_(sync) {
  open(path_, if_exists == IfExists::replace ? O_TRUNC : 0);
}

void EventLog::open(const std::string& path, int flags) {
  file_ = open_output(path, O_APPEND | flags);
  ::fcntl(file_.get(), F_SETFL, O_APPEND | O_NONBLOCK);
  if (is_regular_file(file_.get())) cut_torn_event(file_.get(), path);
  if (sync_ != nullptr) ticket_ = sync_->watch(file_.get(), path);
  size_ = file_size(file_.get());
  watch_ = FileWatch(file_.get());
}

void EventLog::add(std::string_view lines) {
  if (first_line_.empty()) first_line_ = lines.substr(0, lines.find('\n') + 1);
  unwritten_ += lines;
}

std::optional<Event> EventLog::start_again_if_lost(Time now) {
  std::string message = watch_.find_loss(size_);
  if (message.empty()) return std::nullopt;
  message += " while it was being written, so it lacks the earlier events" + watch_.free_name();
  open(std::string(watch_.path()), 0);
  if (!unwritten_.starts_with(first_line_)) unwritten_.insert(0, first_line_);
  return removed_from_log(now, std::move(message));
}

void EventLog::flush() {
  if (unwritten_.empty()) return;
  std::string_view rest = unwritten_;
  ssize_t size = 0;
  while (!rest.empty() && (size = ::write(file_.get(), rest.data(), rest.size())) > 0) {
    rest.remove_prefix(static_cast<std::size_t>(size));
  }
  const std::string failure = size < 0 && errno != EAGAIN ? describe_errno("cannot write " + path_) : "";
  size_ += unwritten_.size() - rest.size();
  unwritten_.erase(0, unwritten_.size() - rest.size());
  if (!failure.empty()) throw Error(failure);
  if (unwritten_.size() > most_unwritten_bytes) throw Error(fmt::format("cannot write {}: it takes no data", path_));
  // So that there is room to say so when the rows have filled the disk.
  ::fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, static_cast<off_t>(file_size(file_.get())), reserved_bytes);
}

}  // namespace powermeter
