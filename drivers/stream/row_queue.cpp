#include "drivers/stream/row_queue.hpp"

#include <utility>

namespace powermeter {

bool RowQueue::push(Rows& rows, std::size_t capacity_rows) {
  {
    const std::lock_guard lock(mutex_);
    if (waiting_rows_ >= capacity_rows) return false;
    if (spare_.empty()) spare_.emplace_back();
    waiting_.splice(waiting_.end(), spare_, spare_.begin());
    waiting_rows_ += rows.size();
    std::swap(waiting_.back(), rows);
  }
  changed_.notify_one();
  return true;
}

void RowQueue::close(std::exception_ptr failure) {
  {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    failure_ = std::move(failure);
  }
  changed_.notify_one();
}

bool RowQueue::pop(Rows& out) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return is_closed_ || !waiting_.empty(); });
  if (waiting_.empty()) {
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    return false;
  }
  std::swap(waiting_.front(), out);
  waiting_rows_ -= out.size();
  spare_.splice(spare_.begin(), waiting_, waiting_.begin());
  return true;
}

}  // namespace powermeter
