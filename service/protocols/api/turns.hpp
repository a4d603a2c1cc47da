#pragma once

#include <condition_variable>
#include <mutex>

#include "service/protocols/http/server.hpp"

namespace powermeter::service {

/// Bounds how many requests of one kind are worked on at once, and so the memory that they take.
class Turns {
 public:
  explicit Turns(std::size_t count) : free_(count) {}

  /// The turn lasts as long as the result is kept. Throws `HttpError` if none comes in time.
  [[nodiscard]] std::shared_ptr<void> take(Reply& reply) {
    constexpr std::chrono::seconds longest_wait(20);
    std::unique_lock lock(mutex_);
    if (!given_back_.wait_for(lock, longest_wait, [this] { return free_ > 0; })) {
      reply.add_header("Retry-After", "5");
      throw HttpError(503, "the daemon is busy with other requests; try again", "busy");
    }
    --free_;
    return {nullptr, [this](void* /*nothing*/) {
              const std::lock_guard giving(mutex_);
              ++free_;
              given_back_.notify_one();
            }};
  }

 private:
  std::mutex mutex_;
  std::condition_variable given_back_;
  std::size_t free_;
};

}  // namespace powermeter::service
