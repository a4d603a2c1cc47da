#include "service/protocols/push/pusher.hpp"

#include <algorithm>
#include <bit>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "drivers/base/directory.hpp"
#include "drivers/base/strings.hpp"
#include "service/protocols/net/listener.hpp"

namespace powermeter::service {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t batch_bytes = std::size_t{1} << 20U;
constexpr Nanos between_pushes = 1s;
constexpr Nanos slowest_retry = 8s;

std::optional<Time> saved_position(const std::string& path) {
  const auto micros = parse_integer<std::uint64_t>(path.empty() ? "" : first_line_of(path));
  if (!micros || *micros >> 60U != 0) return std::nullopt;
  return Time(std::chrono::microseconds(*micros));
}

}  // namespace

std::vector<std::string> distinct_names(const std::vector<Line>& lines, std::string (*clean)(std::string_view)) {
  std::vector<std::string> names;
  names.reserve(lines.size());
  for (const Line& line : lines) names.push_back(clean(line.name));
  for (bool has_renamed = true; std::exchange(has_renamed, false);) {
    const std::multiset<std::string> taken(names.begin(), names.end());
    for (std::size_t line = 0; line < names.size(); ++line) {
      if (taken.count(names[line]) == 1) continue;
      names[line] += fmt::format("_{}", lines[line].number);
      has_renamed = true;
    }
  }
  return names;
}

Pusher::Pusher(std::unique_ptr<Sink> sink, Micros every, Micros backfill, const Meters& meters, EventSink messages)
    : sink_(std::move(sink)), every_(every), backfill_(backfill), meters_(meters), messages_(std::move(messages)) {
  add_new_feeds();
  health_.caught_up = feeds_.front().meter.now();
}

void Pusher::add_new_feeds() {
  const std::vector<ServedMeter*> meters = meters_.all();
  for (const ServedMeter* const meter : std::span(meters).subspan(feeds_.size())) {
    const Store* const store = meter->history().store();
    const std::string path = store != nullptr ? fmt::format("{}/{}.position", store->folder(), kind()) : "";
    const std::optional<Time> saved = saved_position(path);
    const Time from = std::min(saved.value_or(std::max(meter->added() - backfill_, Time{})), meter->added());
    if (!path.empty()) write_state(path, std::to_string(from.time_since_epoch().count()));
    // Some servers would count points twice that they have already.
    if (saved && backfill_ > 0us)
      tell(fmt::format("{} goes on where it was; --backfill is for a sink that has no {}", meter->name(), path));
    feeds_.push_back({*meter, path, from, from, false, !saved});
  }
}

Pusher::~Pusher() {
  finishing_.raise();
  stop_.raise();
  if (thread_.joinable()) thread_.join();
}

void Pusher::start() {
  thread_ = std::thread([this] {
    give_way_to_meters();
    try {
      run();
    } catch (const Interrupted&) {
      // It took too long to finish.
    }
    const bool has_store = !feeds_.front().state_path.empty();
    if (!unsent_.empty() && !has_store)
      tell("warning: the last points were not delivered, and with no --store are lost");
    has_finished_.raise();
  });
}

void Pusher::finish() {
  finishing_.raise();
  static_cast<void>(has_finished_.sleep(1500ms));
}

void Pusher::run() {
  Backoff backoff(between_pushes, slowest_retry);
  for (Nanos next_try{};;) {
    const bool is_last = finishing_.raised();
    add_new_feeds();
    const bool has_more = gather();
    for (Feed& feed : feeds_) {
      // With a store, the next run completes the open interval.
      if (is_last && !has_more && feed.state_path.empty()) flush(feed);
    }
    bool is_delivered = false;
    if ((is_last || boot_time() >= next_try) && boot_time() >= quiet_until_) {
      is_delivered = deliver();
      next_try = is_delivered ? 0ns : boot_time() + backoff.next_pause();
      if (is_delivered) backoff.reset();
    }
    if (is_delivered && has_more) continue;
    if (is_delivered && !has_unreadable_store_) {
      const std::lock_guard lock(mutex_);
      health_.caught_up = feeds_.front().meter.now();
    }
    if (is_last) return;
    static_cast<void>(finishing_.sleep(between_pushes));
  }
}

/// Returns whether the batch is full.
bool Pusher::gather() {
  if (unsent_.size() < batch_bytes) has_unreadable_store_ = false;
  for (bool has_more = true; unsent_.size() < batch_bytes;) {
    if (stop_.raised()) throw Interrupted{};
    if (!std::exchange(has_more, false)) return false;
    for (Feed& feed : feeds_) {
      try {
        has_more = gather(feed) || has_more;
      } catch (const Error& error) {
        has_unreadable_store_ = true;
        report(error.what());
      }
    }
  }
  return true;
}

/// Returns whether there were rows.
bool Pusher::gather(Feed& feed) {
  if (feed.slices == nullptr || feed.added == feed.slices->size()) {
    if (!feed.reader) begin_reading(feed, lines_in(feed.meter.history(), {feed.gathered, Time::max()}));
    feed.slices = feed.reader ? feed.reader->next() : nullptr;
    feed.added = 0;
    if (feed.slices == nullptr) return false;
    const Cursor::Stretch& rows = feed.reader->rows();
    if (rows.batch.times.back() <= feed.from) return true;
    std::vector<Line> lines = feed.reader->lines();
    add_new_columns(lines, rows.schema->lines());
    if (lines.size() > feed.reader->lines().size()) {
      begin_reading(feed, std::move(lines));
      return true;
    }
    note_loss(feed, rows);
  }
  add_slices(feed, batch_bytes);
  return true;
}

void Pusher::begin_reading(Feed& feed, std::vector<Line> lines) {
  if (lines.empty()) return;
  feed.from = feed.gathered;
  feed.series = sink_->name_series(feed.meter.name(), lines);
  feed.sums.emplace(lines.size(), every_,
                    every_ > 0us ? IntervalSums::Edges::on_multiples : IntervalSums::Edges::on_rows);
  feed.summed = summed_columns(lines);
  feed.slices = nullptr;
  feed.reader.emplace(feed.meter.history(), feed.from, std::move(lines), true);
}

void Pusher::add_slices(Feed& feed, std::size_t most_bytes) {
  const IntervalSums::Emit emit = emitter(feed);
  while (feed.slices != nullptr && feed.added < feed.slices->size() && unsent_.size() < most_bytes)
    feed.sums.value().add((*feed.slices)[feed.added++], {feed.from, Time::max()}, emit);
}

void Pusher::flush(Feed& feed) {
  if (!feed.reader) return;
  feed.slices = &feed.reader->flush();
  feed.added = 0;
  add_slices(feed, std::numeric_limits<std::size_t>::max());
  feed.sums.value().flush(emitter(feed));
}

void Pusher::note_loss(Feed& feed, const Cursor::Stretch& rows) {
  const Time begin = rows.batch.times.front() - (feed.expects_rows ? 0us : rows.schema->period());
  if (feed.is_new && begin > feed.gathered && !feed.state_path.empty()) {
    // Or the next run would take the meter's start-up for a loss.
    feed.delivered = feed.gathered = begin;
    write_state(feed.state_path, std::to_string(begin.time_since_epoch().count()));
  }
  feed.is_new = false;
  const Time lost_from = std::max(rows.lost_after.value_or(Time::max()), feed.gathered);
  const Time lost_to =
      std::min(begin, feed.expects_rows ? Time::max() : feed.meter.history().resumed_after().value_or(Time{}));
  feed.expects_rows = true;
  if (lost_from < lost_to) {
    tell(fmt::format("warning: {:.1f} s of {} were gone before they could be sent; --store and --keep hold them longer",
                     seconds_between(lost_from, lost_to), feed.meter.name()));
    const std::lock_guard lock(mutex_);
    health_.skipped_seconds += seconds_between(lost_from, lost_to);
  }
}

IntervalSums::Emit Pusher::emitter(Feed& feed) {
  return [this, &feed](MeterSums sums) {
    sums.total.microjoules = 0;
    for (const std::size_t line : feed.summed) sums.total.microjoules += sums.lines[line].microjoules;
    feed.gathered = sums.span.to;
    const Time end = every_ > 0us ? next_multiple(sums.span.from, every_) : Time{};
    sink_->append(feed.series, sums, {end - every_, end}, unsent_);
  };
}

bool Pusher::deliver() {
  while (!unsent_.empty()) {
    if (!deliver_part()) return false;
  }
  for (Feed& feed : feeds_) {
    if (std::exchange(feed.delivered, feed.gathered) == feed.gathered || feed.state_path.empty()) continue;
    write_state(feed.state_path, std::to_string(feed.delivered.time_since_epoch().count()));
  }
  return true;
}

/// Returns whether it is worth going on at once.
bool Pusher::deliver_part() {
  constexpr std::chrono::seconds longest_pause = 1h;
  const std::size_t line_bytes = std::min(unsent_.find('\n'), unsent_.size() - 1) + 1;
  const std::size_t size = unsent_.size() <= largest_push_bytes_
                               ? unsent_.size()
                               : std::max(unsent_.rfind('\n', largest_push_bytes_ - 1) + 1, line_bytes);
  try {
    sink_->deliver({unsent_.data(), size}, stop_);
    if (!has_unreadable_store_) report({});
  } catch (const PushRefused& refusal) {
    quiet_until_ = boot_time() + std::min(refusal.pause, longest_pause);
    if (refusal.remedy == PushRefused::Remedy::send_less && size > line_bytes) {
      largest_push_bytes_ = size / 2;
      return refusal.pause == 0s;
    }
    if (refusal.remedy != PushRefused::Remedy::none) {
      report(refusal.what());
      return false;
    }
    std::unique_lock lock(mutex_);
    health_.failure = refusal.what();
    const std::uint64_t count = ++health_.rejected_batches;
    lock.unlock();
    if (std::has_single_bit(count)) tell(fmt::format("warning: some points are lost, since {}", refusal.what()));
  } catch (const Error& error) {
    report(error.what());
    return false;
  }
  unsent_.erase(0, size);
  return true;
}

void Pusher::report(const std::string& failure) {
  std::unique_lock lock(mutex_);
  const bool is_news = std::exchange(health_.failure, failure).empty() != failure.empty();
  lock.unlock();
  if (is_news) tell(failure.empty() ? "delivering again" : "warning: points wait, and will be sent later: " + failure);
}

void Pusher::tell(const std::string& message) const {
  messages_({.message = fmt::format("{}: {}", kind(), message)});
}

Pusher::Health Pusher::health() const {
  const std::lock_guard lock(mutex_);
  return health_;
}

}  // namespace powermeter::service
