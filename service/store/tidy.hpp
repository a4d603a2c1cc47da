#pragma once

#include <functional>
#include <map>
#include <span>

#include "drivers/base/wait.hpp"
#include "service/store/history.hpp"
#include "service/store/retention.hpp"

namespace powermeter::service {

/// Keeps the stores of a daemon within their limits, one log at a time. For one thread.
class Tidier {
 public:
  /// `age_of` is for the time of a row. Messages for the admin go to `sink`.
  Tidier(bool compresses, std::function<Micros(Time)> age_of, const Flag& stop, EventSink sink)
      : compresses_(compresses), age_of_(std::move(age_of)), stop_(stop), sink_(std::move(sink)) {}

  /// Removes, thins or compresses the log that is most due. `other_bytes` count towards the size too. Returns false if
  /// there is nothing to do just now. Throws `Interrupted`.
  bool step(std::span<const History* const> histories, const Retention& retention, std::uint64_t other_bytes = 0);

 private:
  struct Found {
    const History* history;
    Segment segment;
  };

  static std::optional<Found> oldest(std::span<const History* const> histories,
                                     const std::function<bool(const Segment&)>& fits);
  bool compress(const Found& found, bool is_urgent);
  bool thin(const Found& found);
  [[nodiscard]] std::function<void()> rest(bool is_urgent) const;

  bool compresses_;
  std::function<Micros(Time)> age_of_;
  const Flag& stop_;
  EventSink sink_;
  std::map<std::string, Nanos> compress_again_at_;  // Logs with which it has failed.
  Nanos thin_again_at_{};
  int thinning_failures_ = 0;
};

/// For how many days the size has room for full rows, once the means have grown to their share. Nothing before any row.
std::optional<double> days_of_full_rows(std::span<const History* const> histories, const Retention& retention,
                                        bool compresses);

}  // namespace powermeter::service
