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
    const Batch batch = chunk_->batch();

    return give(chunk_->schema, after_rows(batch, rows_until(batch, after_)));
  }
}

/// Moves on even if it gives nothing, unless the store has nothing later.
std::optional<Cursor::Stretch> Cursor::read_store(Time memory_follows) {
  if (!reader_ || after_ >= segment_.last) {
    const std::vector<Segment> later = history_.store()->segments(after_, Time::min());
    if (later.empty() || later.front().follows > memory_follows) return std::nullopt;
    segment_ = later.front();
    if (segment_.follows > after_ && !lost_after_) lost_after_ = after_;
    reader_.emplace(segment_, after_);
  }
  const bool has_rows = reader_->read(rows_);
  if (!has_rows || reader_->has_skipped_damage()) {
    if (!lost_after_) lost_after_ = after_;
    is_loss_damage_ = true;
  }
  if (has_rows) return give(segment_.schema, rows_.view(segment_.schema->width()));
  after_ = segment_.last;
  return std::nullopt;
}

Cursor::Stretch Cursor::give(const SchemaPtr& schema, const Batch& batch) {
  after_ = batch.times.back();
  return {schema, batch, std::exchange(lost_after_, std::nullopt), std::exchange(is_loss_damage_, false)};
}

}  // namespace powermeter::service
