#pragma once

#include <condition_variable>
#include <exception>
#include <list>
#include <mutex>

#include "drivers/stream/rows.hpp"

namespace powermeter {

/// Carries rows from the reader to one consumer. The reader never waits.
class RowQueue {
 public:
  /// Swaps `rows` for spare storage. Returns false, and leaves them, if `capacity_rows` are waiting already.
  bool push(Rows& rows, std::size_t capacity_rows);

  /// After the rows that are waiting, `pop` throws `failure` or, if there is none, returns false.
  void close(std::exception_ptr failure);

  /// Waits for rows and swaps them into `out`.
  bool pop(Rows& out);

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Rows> waiting_;  // Nodes move between the two lists, so a steady stream allocates nothing.
  std::list<Rows> spare_;
  std::size_t waiting_rows_ = 0;
  bool is_closed_ = false;
  std::exception_ptr failure_;
};

}  // namespace powermeter
