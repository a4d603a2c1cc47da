#include "drivers/recording/event_log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <iterator>

#include <fmt/format.h>

#include "drivers/recording/decimal.hpp"
#include "drivers/recording/description.hpp"

namespace powermeter {
namespace {

constexpr int format_version = 1;
constexpr std::size_t most_unwritten_bytes = std::size_t{16} << 20U;
constexpr off_t reserved_bytes = 8192;

std::string_view name_of(Event::Cause cause) {
  switch (cause) {
    case Event::Cause::damage:
      return "damage";
    case Event::Cause::missing_bytes:
      return "missing_bytes";
    case Event::Cause::slow_consumer:
      return "slow_consumer";
    case Event::Cause::disconnected:
      return "disconnected";
    case Event::Cause::none:
      break;
  }
  return "unknown";
}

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

EventLog::EventLog(std::string path, IfExists if_exists, DiskSync* sync)
    : path_(std::move(path)), file_(open_output(path_, O_APPEND | (if_exists == IfExists::replace ? O_TRUNC : 0))) {
  ::fcntl(file_.get(), F_SETFL, O_APPEND | O_NONBLOCK);
  if (is_regular_file(file_.get())) cut_torn_event(file_.get(), path_);
  if (sync != nullptr) ticket_ = sync->watch(file_.get(), path_);
}

void EventLog::add_start(Time time, const Setup& setup, const std::string& port) {
  begin("start", time);
  unwritten_ += fmt::format(R"(,"format_version":{},"version":"{}","port":{},{}}})"
                            "\n",
                            format_version, POWERMETER_VERSION, json_string(port), describe_setup(setup));
}

void EventLog::add(const Event& event) {
  const auto out = std::back_inserter(unwritten_);
  switch (event.type) {
    case Event::Type::gap:
      begin("gap", event.time);
      fmt::format_to(out, R"(,"cause":"{}","frames_lost":{},"bytes_discarded":{},"rows_dropped":{})",
                     name_of(event.cause), event.frames_lost, event.bytes_discarded, event.rows_dropped);
      if (event.uncertainty.count() != 0) add_seconds("uncertainty_seconds", event.uncertainty);
      break;
    case Event::Type::reconnect:
      begin("reconnect", event.time);
      fmt::format_to(out, R"(,"frames_lost":{})", event.frames_lost);
      break;
    case Event::Type::clock_step:
      begin("clock_step", event.time);
      break;
    case Event::Type::marker:
      begin("marker", event.time);
      fmt::format_to(out, R"(,"label":{})", json_string(event.message));
      if (event.edge != Event::Edge::none) {
        fmt::format_to(out, R"(,"edge":"{}")", event.edge == Event::Edge::begin ? "begin" : "end");
      }
      unwritten_ += event.is_hardware ? ",\"hardware\":true}\n" : "}\n";
      return;
    case Event::Type::notice:
      return;
  }
  if (event.duration.count() != 0) add_seconds("seconds", event.duration);
  if (!event.message.empty()) fmt::format_to(out, R"(,"message":{})", json_string(event.message));
  unwritten_ += "}\n";
}

void EventLog::add_summary(Time time, const Totals& totals, std::uint64_t rows,
                           const std::map<std::string, int>& warnings, const std::string& error) {
  const auto out = std::back_inserter(unwritten_);
  begin("summary", time);
  fmt::format_to(out,
                 R"(,"frames":{},"frames_lost":{},"bytes_discarded":{},"resyncs":{},"rows_dropped":{},"clipped":{})"
                 R"(,"gaps":{},"reconnects":{},"rows":{},"warnings":{{)",
                 totals.frames, totals.frames_lost, totals.bytes_discarded, totals.resyncs, totals.rows_dropped,
                 totals.clipped, totals.gaps, totals.reconnects, rows);
  for (std::string_view separator; const auto& [kind, lines] : warnings) {
    fmt::format_to(out, R"({}"{}":{})", std::exchange(separator, ","), kind, lines);
  }
  unwritten_ += error.empty() ? "}}\n" : fmt::format("}},\"error\":{}}}\n", json_string(error));
}

void EventLog::flush() {
  if (unwritten_.empty()) return;
  std::string_view rest = unwritten_;
  ssize_t size = 0;
  while (!rest.empty() && (size = ::write(file_.get(), rest.data(), rest.size())) > 0) {
    rest.remove_prefix(static_cast<std::size_t>(size));
  }
  const std::string failure = size < 0 && errno != EAGAIN ? describe_errno("cannot write " + path_) : "";
  unwritten_.erase(0, unwritten_.size() - rest.size());
  if (!failure.empty()) throw Error(failure);
  if (unwritten_.size() > most_unwritten_bytes) throw Error(fmt::format("cannot write {}: it takes no data", path_));
  // So that there is room to say so when the rows have filled the disk.
  ::fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, static_cast<off_t>(file_size(file_.get())), reserved_bytes);
}

void EventLog::begin(std::string_view type, Time time) {
  fmt::format_to(std::back_inserter(unwritten_), R"({{"type":"{}")", type);
  add_seconds("time", time.time_since_epoch());
}

void EventLog::add_seconds(std::string_view key, std::chrono::microseconds value) {
  std::array<char, longest_decimal> digits{};
  const std::string_view text(digits.data(), write_seconds(digits.data(), value));
  fmt::format_to(std::back_inserter(unwritten_), R"(,"{}":{})", key, text);
}

}  // namespace powermeter
