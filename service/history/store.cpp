#include "service/history/store.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>
#include <set>

#include <fmt/core.h>

#include "drivers/core/text.hpp"
#include "drivers/transport/directory.hpp"
#include "drivers/transport/port_holder.hpp"

namespace powermeter::service {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr auto pause_after_failure = 2s;
constexpr std::size_t most_unwritten_notes = 10000;

void remove_files(const Segment& segment) {
  for (const std::string& path : segment.files()) ::unlink(path.c_str());
}

}  // namespace

Store::Store(std::string folder, std::string port, SegmentLimits limits, EventSink sink)
    : folder_(std::move(folder)), port_(std::move(port)), limits_(limits), sink_(std::move(sink)) {
  take_folder();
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
  std::map<std::string, LayoutPtr> layouts;
  std::deque<Segment> loaded;
  std::uint64_t set_aside_count = 0;
  for (const fs::path& path : list_directory(folder_)) {
    const std::optional<Time> first = Segment::time_in(path.filename().string());
    if (!first) continue;
    Segment segment{.log = path, .layout = {}, .first = *first};
    if (!loaded.empty()) segment.layout_before = loaded.back().layout;
    try {
      const std::optional<Time> follows = loaded.empty() ? std::nullopt : std::optional(loaded.back().last);
      if (follows >= first) throw Error(segment.log + " begins before the log before it ends");
      if (!load_segment(segment, follows, layouts)) {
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
  for (const Segment& segment : segments_) health_.bytes += segment.bytes;
}

void Store::set_aside(const Segment& segment) {
  std::error_code error;
  const fs::path ahead = fs::path(folder_) / "ahead";
  fs::create_directory(ahead, error);
  for (const std::string& path : segment.files()) fs::rename(path, ahead / fs::path(path).filename(), error);
}

void Store::add(const LayoutPtr& layout, const Batch& batch, Time follows) {
  const std::lock_guard writing(writing_);
  const Time first = batch.times.front();
  if (first >= retry_at_) {
    try {
      if (!writer_ || writer_->segment().layout != layout || writer_->segment().bytes >= limits_.bytes ||
          first - writer_->segment().first >= limits_.length) {
        begin_segment(layout, first, follows);
      }
      sync_->check();
      writer_->add(batch);
      publish();
      if (unstored_rows_ > 0) {
        write(Note::of_unstored({unstored_after_, first}, unstored_rows_, health().failure));
        sink_({.message = "storing again, without " + count_of(std::exchange(unstored_rows_, 0), "row")});
      }
      while (!unwritten_notes_.empty()) {
        write(unwritten_notes_.front());
        const std::lock_guard lock(mutex_);
        unwritten_notes_.pop_front();
      }
      const std::lock_guard lock(mutex_);
      health_.failure.clear();
      return;
    } catch (const Error& error) {
      const bool is_stored = writer_ && writer_->rows() > 0 && writer_->segment().last == batch.times.back();
      if (!writer_) remove_files({.log = folder_ + "/" + Segment::name_for(first), .layout = {}});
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

void Store::begin_segment(const LayoutPtr& layout, Time first, Time follows) {
  const std::optional<Segment> before = newest();
  const Segment segment{folder_ + "/" + Segment::name_for(first), layout, first, first, follows, 0,
                        before ? before->layout : nullptr};
  BlockBuilder builder(layout, follows, segment.layout_before.get());
  if (writer_) {
    const BlockBuilder old = writer_->finish({});
    if (old.layout() == layout) builder = old;
    publish();
    writer_.reset();
  }
  take_folder();
  if (!sync_) sync_ = std::make_unique<DiskSync>();
  writer_.emplace(segment, port_, std::move(builder), *sync_);
}

void Store::publish() {
  const Segment& written = writer_.value().segment();
  const std::lock_guard lock(mutex_);
  if (segments_.empty() || segments_.back().first != written.first) segments_.emplace_back(written).bytes = 0;
  Segment& segment = segments_.back();
  health_.bytes += written.bytes - std::exchange(segment.bytes, written.bytes);
  segment.last = written.last;
}

void Store::fail(const std::string& reason) {
  if (writer_ && writer_->rows() == 0) {
    remove_files(writer_->segment());
  } else if (writer_) {
    try {
      writer_->finish(reason);
    } catch (const Error&) {
      // The next start mends it.
    }
    publish();
  }
  writer_.reset();
  sync_.reset();
  const std::lock_guard lock(mutex_);
  if (health_.failure.empty()) sink_({.message = "warning: rows are not being stored: " + reason});
  health_.failure = reason;
}

void Store::add(const Note& note) {
  const std::lock_guard writing(writing_);
  try {
    write(note);
  } catch (const Error&) {
    const std::lock_guard lock(mutex_);
    if (unwritten_notes_.size() < most_unwritten_notes) unwritten_notes_.push_back(note);
  }
}

/// A marker goes beside the rows of its time, where `report` looks for it, and anything else to the newest segment.
void Store::write(const Note& note) {
  std::unique_lock lock(mutex_);
  if (segments_.empty()) throw Error("nothing is stored yet");
  auto segment = segments_.end() - 1;
  while (note.event.type == Event::Type::marker && segment != segments_.begin() && segment->first > note.event.time)
    --segment;
  if (writer_ && segment == segments_.end() - 1) {
    lock.unlock();
    writer_->add(note);
    return;
  }
  segment->bytes += note.json.size();
  health_.bytes += note.json.size();
  const std::string path = segment->events();
  lock.unlock();
  EventLog events(path, IfExists::append, nullptr);
  events.add(note.json);
  events.flush();
}

void Store::close() {
  const std::lock_guard writing(writing_);
  try {
    if (writer_) writer_->finish({});
    writer_.reset();
    if (sync_) sync_->close();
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

void Store::for_each_note(const Span& window, const NoteSink& visit) const {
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
    for (const Note& note : unwritten_notes_) {
      if (note.touches(window)) unwritten.insert(note.json);
    }
  }
  for (const std::string& path : paths) {
    read_notes(path, [&](const Note& note) {
      if (note.touches(window) && !unwritten.contains(note.json)) visit(note);
    });
  }
  for (const std::string& json : unwritten) visit({parse_event(json), json});
}

bool Store::remove_oldest() {
  std::unique_lock writing(writing_, std::try_to_lock);
  std::unique_lock lock(mutex_);
  if (segments_.empty() || (segments_.size() == 1 && (!writing || writer_))) return false;
  const Segment segment = std::move(segments_.front());
  segments_.pop_front();
  health_.bytes -= segment.bytes;
  lock.unlock();
  if (writing) writing.unlock();
  remove_files(segment);
  return true;
}

Store::Health Store::health() const {
  const std::lock_guard lock(mutex_);
  Health health = health_;
  health.unwritten_notes = unwritten_notes_.size();
  return health;
}

void apply_retention(std::span<Store* const> stores, Time oldest, std::uint64_t most_bytes) {
  std::vector<Store*> candidates(stores.begin(), stores.end());
  for (;;) {
    std::uint64_t bytes = 0;
    for (const Store* const store : stores) bytes += store->health().bytes;
    Store* chosen = nullptr;
    Time earliest = Time::max();
    for (Store* const store : candidates) {
      const std::optional<Segment> segment = store->oldest();
      if (!segment || segment->last >= earliest) continue;
      chosen = store;
      earliest = segment->last;
    }
    if (chosen == nullptr || (earliest >= oldest && bytes <= most_bytes)) return;
    if (!chosen->remove_oldest()) std::erase(candidates, chosen);
  }
}

bool write_state(const std::string& path, const std::string& line) {
  const UniqueFd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  return file && write_all(file.get(), line + '\n') && ::ftruncate(file.get(), std::ssize(line) + 1) == 0;
}

}  // namespace powermeter::service
