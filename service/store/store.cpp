#include "service/store/store.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "drivers/base/directory.hpp"
#include "drivers/base/text.hpp"
#include "drivers/recording/csv_log.hpp"
#include "drivers/recording/event_log.hpp"
#include "drivers/recording/recorder.hpp"
#include "drivers/transport/port_holder.hpp"
#include "service/store/segment_loader.hpp"
#include "service/store/segment_reader.hpp"

namespace powermeter::service {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr auto pause_after_failure = 2s;
constexpr std::size_t most_unwritten_events = 200000;
constexpr auto longest_write = 2s;

/// Of the forms of each log, the one to serve. A crash can leave two, and the other is then removed.
std::vector<StoredLog> choose_forms(const std::string& folder) {
  for (const fs::path& path : list_directory(folder)) {
    if (path.extension() == unfinished_suffix && StoredLog::at(fs::path(path).replace_extension()))
      ::unlink(path.c_str());
  }
  std::vector<StoredLog> chosen;
  for (const StoredLog& log : list_stored_logs(folder)) {
    const bool is_twin = !chosen.empty() && chosen.back().first == log.first;
    if (!is_twin) {
      chosen.push_back(log);
    } else if (!SegmentText(log)) {
      continue;
    } else if (log.form == StoredLog::Form::means && SegmentText(chosen.back())) {
      ::unlink(log.path.c_str());
    } else {
      // Ours is known to be whole, unlike a copy that somebody may be unpacking.
      if (chosen.back().form == StoredLog::Form::plain) ::unlink(chosen.back().path.c_str());
      chosen.back() = log;
    }
  }
  return chosen;
}

void remove_files(const Segment& segment) {
  for (const std::string& path : segment.files()) ::unlink(path.c_str());
}

}  // namespace

/// Holds the lock, and shows for how long the disk has kept it.
class Store::Writing {
 public:
  explicit Writing(Store& store) : lock_(store.writing_), since_(store.writing_since_) { since_ = boot_time(); }
  Writing(const Writing&) = delete;
  Writing& operator=(const Writing&) = delete;
  ~Writing() { since_ = forever; }

 private:
  std::lock_guard<std::mutex> lock_;
  std::atomic<Nanos>& since_;
};

Store::Store(std::string folder, std::string port, SegmentLimits limits, EventSink sink)
    : folder_(std::move(folder)), sink_(std::move(sink)), port_(std::move(port)), limits_(limits) {
  take_folder();
}

void Store::configure(std::string port, SegmentLimits limits) {
  const std::lock_guard lock(mutex_);
  port_ = std::move(port);
  limits_ = limits;
}

void Store::take_folder() {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error) throw Error(fmt::format("cannot make {}: {}; check --store", folder_, error.message()));
  const std::string lock = folder_ + "/lock";
  if (lock_file_ && fs::exists(lock, error)) return;
  lock_file_.reset();
  UniqueFd file = open_output(lock, 0);
  if (::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    const std::optional<Process> holder = find_holder(lock);
    throw Error(fmt::format("{} is being written by {}; stop that, or give another --store", folder_,
                            holder ? holder->describe() : "another daemon"));
  }
  lock_file_ = std::move(file);
}

void Store::load(Time now) {
  const std::lock_guard writing(writing_);
  std::map<std::string, SchemaPtr> schemas;
  std::deque<Segment> loaded;
  std::uint64_t set_aside_count = 0;
  for (const StoredLog& log : choose_forms(folder_)) {
    Segment segment{log};
    if (segment.is_means())
      ::unlink(Segment{StoredLog::in(folder_, log.first, StoredLog::Form::plain)}.index().c_str());
    try {
      const std::optional<Time> follows = loaded.empty() ? std::nullopt : std::optional(loaded.back().last);
      if (follows >= log.first) throw Error(segment.path + " begins before the log before it ends");
      if (!load_segment(segment, follows, schemas)) {
        remove_files(segment);
      } else if (segment.last > now) {
        set_aside(segment);
        ++set_aside_count;
      } else {
        loaded.push_back(std::move(segment));
      }
    } catch (const Error& error) {
      sink_({.message = fmt::format("warning: {}; that log is left as it is, and not served", error.what())});
    }
  }
  if (set_aside_count > 0) {
    sink_({.message = fmt::format("warning: the clock is behind the store, so {} went to {}/ahead; check the clock",
                                  count_of(set_aside_count, "log"), folder_)});
  }
  const std::lock_guard lock(mutex_);
  segments_ = std::move(loaded);
  count_bytes();
}

/// Under the lock.
void Store::count_bytes() {
  health_.bytes = health_.means_bytes = 0;
  health_.means_until.reset();
  for (const Segment& segment : segments_) {
    health_.bytes += segment.bytes();
    if (!segment.is_means()) continue;
    health_.means_bytes += segment.bytes();
    health_.means_until = segment.last;
  }
}

void Store::set_aside(const Segment& segment) {
  std::error_code error;
  const fs::path ahead = fs::path(folder_) / "ahead";
  fs::create_directory(ahead, error);
  for (const std::string& path : segment.files()) fs::rename(path, ahead / fs::path(path).filename(), error);
}

void Store::add(const SchemaPtr& schema, const Batch& batch, Time follows) {
  const Writing writing(*this);
  std::unique_lock settings(mutex_);
  const SegmentLimits limits = limits_;
  settings.unlock();

  const Time first = batch.times.front();
  if (first >= retry_at_) {
    try {
      if (!recorder_ || written_.schema != schema || written_.bytes() >= limits.bytes ||
          first - written_.first >= limits.length || first >= new_segment_at_)
        begin_segment(schema, first, follows);
      recorder_.value().write(batch);
      written_.last = batch.times.back();
      totals_.frames += batch.rows();
      publish();
      if (unstored_rows_ > 0) {
        write(StoredEvent::of_unstored({unstored_after_, first}, unstored_rows_, health().failure));
        sink_({.message = "storing again, without " + count_of(std::exchange(unstored_rows_, 0), "row")});
      }
      while (!unwritten_events_.empty()) {
        write(unwritten_events_.front());
        const std::lock_guard lock(mutex_);
        unwritten_events_.pop_front();
      }
      const std::lock_guard lock(mutex_);
      health_.failure.clear();
      return;
    } catch (const Error& error) {
      const bool is_stored = totals_.frames > 0 && written_.last == batch.times.back();
      fail(error.what());
      retry_at_ = first + pause_after_failure;
      if (is_stored) return;
    }
  }
  if (unstored_rows_ == 0) unstored_after_ = follows;
  unstored_rows_ += batch.rows();
  const std::lock_guard lock(mutex_);
  health_.rows_unstored += batch.rows();
}

void Store::begin_segment(const SchemaPtr& schema, Time first, Time follows) {
  finish_segment({});
  take_folder();
  if (!sync_) sync_ = std::make_unique<DiskSync>();
  written_ = {StoredLog::in(folder_, first, StoredLog::Form::plain), schema, first, follows};
  if (first >= new_segment_at_) new_segment_at_ = Time::max();
  totals_ = {};
  const LogOptions log{.path = written_.path, .starts_again = false};
  ::unlink(written_.events().c_str());
  std::unique_lock lock(mutex_);
  const RecorderOptions options{port_, {}, log, written_.events()};
  lock.unlock();
  recorder_.emplace(*schema, options, sink_);
  recorder_->open(
      first, seconds_member("clock_step_seconds", clock_step_) + seconds_member("follows", follows.time_since_epoch()),
      sync_.get());
  written_.header_bytes = recorder_->log().bytes();
  written_.measure_files();
}

/// One with no rows is removed.
void Store::finish_segment(const std::string& error) {
  if (!recorder_) return;
  const std::shared_ptr<void> close(nullptr, [this](void* /*nothing*/) {
    recorder_.reset();
    const std::lock_guard lock(mutex_);
    is_newest_open_ = false;
  });
  if (recorder_->log().rows_written() == 0) return remove_files(written_);
  recorder_->write_summary(written_.last, totals_, {}, error);
  measure(written_);
}

void Store::publish() {
  written_.text_bytes = recorder_.value().log().bytes();
  const std::lock_guard lock(mutex_);
  if (segments_.empty() || segments_.back().first != written_.first) {
    health_.bytes += segments_.emplace_back(written_).bytes();
    is_newest_open_ = true;
  }
  Segment& segment = segments_.back();
  health_.bytes += written_.text_bytes - segment.text_bytes;
  segment.text_bytes = written_.text_bytes;
  segment.last = written_.last;
}

/// After its events or its index have grown. `segment` is a copy, so that the disk is not asked under the lock.
void Store::measure(Segment segment) {
  segment.measure_files();
  const std::lock_guard lock(mutex_);
  if (Segment* const known = find(segment)) {
    health_.bytes += segment.other_bytes - known->other_bytes;
    if (known->is_means()) health_.means_bytes += segment.other_bytes - known->other_bytes;
    known->other_bytes = segment.other_bytes;
  }
}

Segment* Store::find(const Segment& copy) {
  const auto found = std::partition_point(segments_.begin(), segments_.end(),
                                          [&](const Segment& any) { return any.first < copy.first; });
  return found != segments_.end() && found->path == copy.path ? &*found : nullptr;
}

std::vector<Segment> Store::unindexed_segments() const {
  const std::lock_guard lock(mutex_);
  std::vector<Segment> found;
  std::copy_if(segments_.begin(), segments_.end(), std::back_inserter(found),
               [](const Segment& segment) { return segment.indexed_until != segment.last; });
  return found;
}

void Store::set_indexed(const Segment& segment, std::optional<Time> until) {
  measure(segment);
  const std::lock_guard lock(mutex_);
  if (Segment* const known = find(segment)) known->indexed_until = until;
}

void Store::fail(const std::string& reason) {
  try {
    finish_segment(reason);
  } catch (const Error&) {
    // The next start repairs it.
  }
  sync_.reset();
  const std::lock_guard lock(mutex_);
  if (health_.failure.empty()) sink_({.message = "warning: rows are not being stored: " + reason});
  health_.failure = reason;
}

void Store::add(const StoredEvent& stored) {
  const Writing writing(*this);
  if (stored.event.type == Event::Type::clock_step) clock_step_ += stored.event.duration;
  if (stored.is_clock_followed()) {
    clock_step_ -= stored.event.duration;
    new_segment_at_ = stored.event.time + stored.event.duration;
  }
  try {
    write(stored);
  } catch (const Error&) {
    const std::lock_guard lock(mutex_);
    if (unwritten_events_.size() < most_unwritten_events) unwritten_events_.push_back(stored);
  }
}

/// A marker goes beside the rows of its time, where `report` looks for it, and anything else to the newest segment.
void Store::write(const StoredEvent& stored) {
  std::unique_lock lock(mutex_);
  if (segments_.empty()) throw Error("nothing is stored yet");
  auto segment = segments_.end() - 1;
  while (stored.event.type == Event::Type::marker && segment != segments_.begin() && segment->first > stored.event.time)
    --segment;
  const Segment chosen = *segment;
  lock.unlock();
  if (recorder_ && chosen.first == written_.first) {
    stored.add_to(totals_);
    recorder_->note(stored.json);
    recorder_->flush(written_.last);
  } else {
    EventLog events(chosen.events(), IfExists::append, nullptr);
    events.add(stored.json);
    events.flush();
  }
  measure(chosen);
}

void Store::close() {
  const std::lock_guard writing(writing_);
  try {
    finish_segment({});
    if (sync_) std::exchange(sync_, nullptr)->close();
  } catch (const Error& error) {
    fail(error.what());
  }
}

std::vector<Segment> Store::segments(Time after, Time until) const {
  const std::lock_guard lock(mutex_);
  const auto is_over = [&](const Segment& segment) { return segment.last <= after; };
  std::vector<Segment> found;
  for (auto segment = std::partition_point(segments_.begin(), segments_.end(), is_over); segment != segments_.end();
       ++segment) {
    found.push_back(*segment);
    if (segment->first > until) break;
  }
  return found;
}

std::optional<Segment> Store::oldest() const {
  const std::lock_guard lock(mutex_);
  return segments_.empty() ? std::nullopt : std::optional(segments_.front());
}

std::optional<Segment> Store::newest() const {
  const std::lock_guard lock(mutex_);
  return segments_.empty() ? std::nullopt : std::optional(segments_.back());
}

void Store::for_each_event(const Span& window, const StoredEventSink& visit) const {
  std::vector<std::string> paths;
  std::set<std::string> unwritten;
  {
    // A segment has the events up to the next one's first row, and those that were told of a little late.
    const std::lock_guard lock(mutex_);
    const auto has_begun = [&](const Segment& segment) { return segment.first <= window.from; };
    auto segment = std::partition_point(segments_.begin(), segments_.end(), has_begun);
    segment -= std::min<std::ptrdiff_t>(segment - segments_.begin(), 2);
    for (bool is_past = false; segment != segments_.end() && !is_past; ++segment) {
      paths.push_back(segment->events());
      is_past = segment->first > window.to;
    }
    for (const StoredEvent& stored : unwritten_events_) {
      if (stored.touches(window)) unwritten.insert(stored.json);
    }
  }
  for (const std::string& path : paths) {
    read_stored_events(path, [&](const StoredEvent& stored) {
      if (stored.touches(window) && !unwritten.contains(stored.json)) visit(stored);
    });
  }
  for (const std::string& json : unwritten) visit({parse_event(json), json});
}

std::optional<Segment> Store::oldest_finished(const std::function<bool(const Segment&)>& fits) const {
  const std::lock_guard lock(mutex_);
  const auto end = segments_.end() - (is_newest_open_ ? 1 : 0);
  const auto found = std::find_if(segments_.begin(), end, fits);
  return found == end ? std::nullopt : std::optional(*found);
}

bool Store::remove(const Segment& segment) {
  std::unique_lock lock(mutex_);
  if (std::erase_if(segments_, [&](const Segment& any) { return any.path == segment.path; }) == 0) return false;
  count_bytes();
  lock.unlock();
  remove_files(segment);
  return true;
}

void Store::replace(const Segment& old, Segment fresh) {
  if (fresh.is_means()) ::unlink(fresh.index().c_str());
  if (std::rename((fresh.path + std::string(unfinished_suffix)).c_str(), fresh.path.c_str()) != 0)
    throw_errno("cannot write " + fresh.path);
  // Or a power cut could keep the removal and lose the new name.
  const UniqueFd folder(::open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder || (::fsync(folder.get()) != 0 && errno != EINVAL)) throw_errno("cannot sync " + folder_);
  fresh.measure_files();
  {
    const std::lock_guard lock(mutex_);
    if (Segment* const known = find(old)) *known = fresh;
    count_bytes();
  }
  ::unlink(old.path.c_str());
  if (fresh.is_means()) ::unlink(old.index().c_str());
}

bool Store::has_replaced(const Segment& segment) {
  const std::lock_guard lock(mutex_);
  return find(segment) == nullptr;
}

Store::Health Store::health() const {
  const std::lock_guard lock(mutex_);
  Health health = health_;
  health.unwritten_events = unwritten_events_.size();
  if (const Nanos waited = boot_time() - writing_since_.load(); waited > longest_write)
    health.failure = fmt::format("the disk has not answered for {:.0f} s", to_seconds(waited));
  return health;
}

bool write_state(const std::string& path, const std::string& line) {
  const UniqueFd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  return file && write_all(file.get(), line + '\n') && ::ftruncate(file.get(), std::ssize(line) + 1) == 0;
}

}  // namespace powermeter::service
