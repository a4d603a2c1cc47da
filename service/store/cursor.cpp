#include "service/store/cursor.hpp"

#include <utility>

namespace powermeter::service {

std::optional<Cursor::Stretch> Cursor::next() {
  for (;;) {
    const History::Next found = history_.find_after(after_);
    if (found.is_on_disk) {
      const Time before = after_;
      if (std::optional<Stretch> piece = read_store(found.chunk ? found.chunk->follows : Time::max())) return piece;
      if (after_ != before) continue;
    }
    reader_.reset();
    if (!found.chunk) return std::nullopt;
    chunk_ = found.chunk;
    if (chunk_->follows > after_ && !lost_after_) lost_after_ = after_;
    // Rows that were held come in one large chunk, of which each client would make several copies.
    constexpr std::size_t most_rows = 1024;
    const Batch rest = after_rows(chunk_->batch(), rows_until(chunk_->batch(), after_));
    return give(chunk_->schema, first_rows(rest, std::min(rest.rows(), most_rows)));
  }
}

/// Moves on even if it gives nothing, unless the store has nothing later.
// NOLINTNEXTLINE(misc-no-recursion): a log changes its form at most twice.
std::optional<Cursor::Stretch> Cursor::read_store(Time memory_follows) {
  if (!reader_ || after_ >= segment_.last) {
    const std::vector<Segment> later = history_.store()->segments(after_, Time::min());
    if (later.empty() || later.front().follows > memory_follows) return std::nullopt;
    segment_ = later.front();
    if (segment_.follows > after_ && !lost_after_) lost_after_ = after_;
    if (segment_.is_means() && !takes_means_) {
      lost_after_ = lost_after_.value_or(after_);
      after_ = segment_.last;
      return std::nullopt;
    }
    // The store lists a log's new form before it removes the old one.
    if (reader_.emplace(segment_, after_).is_gone() && history_.store()->has_replaced(segment_)) {
      reader_.reset();
      return read_store(memory_follows);
    }
  }
  const bool has_rows = reader_->read(rows_);
  if (!has_rows || reader_->has_skipped_damage()) {
    if (!lost_after_) lost_after_ = after_;
    is_loss_damage_ = true;
  }
  if (has_rows) return give(segment_.schema, rows_.view(reader_->width()), reader_->stated());
  after_ = segment_.last;
  return std::nullopt;
}

Cursor::Stretch Cursor::give(const SchemaPtr& schema, const Batch& batch, const StatedColumns* stated) {
  after_ = batch.times.back();
  return {schema, batch, std::exchange(lost_after_, std::nullopt), std::exchange(is_loss_damage_, false), stated};
}

}  // namespace powermeter::service
