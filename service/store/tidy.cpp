#include "service/store/tidy.hpp"

#include <fmt/core.h>

#include "service/store/repack.hpp"

namespace powermeter::service {
namespace {

using namespace std::chrono_literals;

/// Or means would in time leave no room for any full rows.
std::uint64_t most_means_bytes(const Retention& retention) {
  return retention.bytes / 2;
}

}  // namespace

bool Tidier::step(std::span<const History* const> histories, const Retention& retention, std::uint64_t other_bytes) {
  std::uint64_t bytes = other_bytes;
  std::uint64_t means_bytes = 0;
  for (const History* const history : histories) {
    const Store::Health health = history->store()->health();
    bytes += health.bytes;
    means_bytes += health.means_bytes;
  }
  const bool is_too_large = bytes > retention.bytes;
  const auto is_older = [&](const Found& found, Micros age) { return age_of_(found.segment.last) > age; };
  const auto remove = [](const Found& found) { return found.history->store()->remove(found.segment); };

  const std::optional<Found> means = oldest(histories, &Segment::is_means);
  const std::optional<Found> full = oldest(histories, [](const Segment& segment) { return !segment.is_means(); });
  const std::optional<Found> plain = oldest(histories, [&](const Segment& segment) {
    if (!compresses_ || segment.form != StoredLog::Form::plain) return false;
    const auto failed = compress_again_at_.find(segment.path);
    return failed == compress_again_at_.end() || boot_time() >= failed->second;
  });

  if (means && is_older(*means, retention.keep_means)) return remove(*means);
  const bool is_full_too_old = full && is_older(*full, retention.keep);
  // Compressing loses nothing, so it is the first way to make room.
  if (plain && !is_full_too_old) return compress(*plain, is_too_large || is_older(*plain, 1h));
  if (means && is_too_large && !is_full_too_old && (!full || means_bytes > most_means_bytes(retention)))
    return remove(*means);
  if (!full || !(is_full_too_old || is_too_large)) return false;
  return is_older(*full, retention.keep_means) || retention.keep_means == 0us ? remove(*full) : thin(*full);
}

std::optional<Tidier::Found> Tidier::oldest(std::span<const History* const> histories,
                                            const std::function<bool(const Segment&)>& fits) {
  std::optional<Found> found;
  for (const History* const history : histories) {
    const std::optional<Segment> segment = history->store()->oldest_finished(fits);
    if (segment && (!found || segment->last < found->segment.last)) found = {history, *segment};
  }
  return found;
}

bool Tidier::compress(const Found& found, bool is_urgent) {
  try {
    compress_segment(*found.history->store(), found.segment, rest(is_urgent));
    compress_again_at_.erase(found.segment.path);
  } catch (const Error& error) {
    if (compress_again_at_.insert_or_assign(found.segment.path, boot_time() + 10min).second)
      sink_({.message = fmt::format("warning: a log stays uncompressed for now: {}", error.what())});
  }
  return true;
}

bool Tidier::thin(const Found& found) {
  constexpr int most_attempts = 3;
  if (boot_time() < thin_again_at_) return false;
  try {
    thin_segment(*found.history, found.segment, rest(true));
    thinning_failures_ = 0;
  } catch (const Error& error) {
    if (++thinning_failures_ < most_attempts) {
      thin_again_at_ = boot_time() + 10s;
      return false;
    }
    // On a full disk, only this makes room for the next log's means and for new rows.
    thinning_failures_ = 0;
    sink_({.message = fmt::format("warning: {} is removed, and its means could not be kept: {}", found.segment.path,
                                  error.what())});
    return found.history->store()->remove(found.segment);
  }
  return true;
}

/// Seconds at full speed would show in the power of the machine, so work that can wait takes a twentieth of a core.
std::function<void()> Tidier::rest(bool is_urgent) const {
  return [this, is_urgent, began = boot_time()]() mutable {
    if (!stop_.sleep(is_urgent ? 0ns : std::min<Nanos>(19 * (boot_time() - began), 250ms))) throw Interrupted{};
    began = boot_time();
  };
}

std::optional<double> days_of_full_rows(std::span<const History* const> histories, const Retention& retention,
                                        bool compresses) {
  // Both are as measured on a simulated Ardupower. They serve until the store has such a log of its own.
  constexpr double usual_compression = 7;
  constexpr double usual_bytes_of_a_mean = 3;
  double row_bytes_per_second = 0;
  double means_bytes_per_second = 0;
  for (const History* const history : histories) {
    const std::optional<Segment> newest = history->store()->newest();
    if (!newest) continue;
    const auto rate_of = [](const Segment& segment, std::uint64_t bytes) {
      return static_cast<double>(bytes) / seconds_between(segment.first - segment.period(), segment.last);
    };
    const auto example = [&](StoredLog::Form form) {
      return history->store()->oldest_finished([&](const Segment& any) {
        return any.form == form && any.last - any.first > 10min && any.schema->origin == newest->schema->origin;
      });
    };
    const std::optional<Segment> packed = compresses ? example(StoredLog::Form::compressed) : std::nullopt;
    const std::optional<Segment> means = example(StoredLog::Form::means);
    row_bytes_per_second +=
        packed ? rate_of(*packed, packed->bytes())
               : rate_of(*newest, newest->text_bytes - newest->header_bytes) / (compresses ? usual_compression : 1);
    means_bytes_per_second += means ? rate_of(*means, means->bytes())
                                    : usual_bytes_of_a_mean * static_cast<double>(newest->schema->width() + 1);
  }
  if (!(row_bytes_per_second > 0)) return std::nullopt;
  const double means_bytes = std::min(means_bytes_per_second * seconds_between({}, Time(retention.keep_means)),
                                      static_cast<double>(most_means_bytes(retention)));
  return (static_cast<double>(retention.bytes) - means_bytes) / row_bytes_per_second / 86400;
}

}  // namespace powermeter::service
