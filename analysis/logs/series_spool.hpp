#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "drivers/base/file.hpp"
#include "drivers/base/time_span.hpp"

namespace powermeter {

using Labels = std::map<std::string, std::string>;

struct SeriesSample {
  Time time;
  double value = 0;
};

/// Takes series page after page, and gives each back by itself. They wait in a file with no name, since a cluster's
/// month does not fit in memory. Throws `Error`.
class SeriesSpool {
 public:
  struct Series {
    std::vector<std::pair<std::uint64_t, std::size_t>> parts;  ///< Each an offset, and a count of samples.
    std::size_t samples = 0;
    Time last = Time::min();
  };

  /// Reads one series from its start. The spool must outlive it.
  class Cursor {
   public:
    Cursor(const SeriesSpool& spool, const Series& series) : spool_(&spool), series_(&series) {}

    /// `Time::max()` at the end.
    Time next_time();

    /// The value at `time`, which must not be later than `next_time`.
    std::optional<double> take(Time time);

   private:
    const SeriesSpool* spool_;
    const Series* series_;
    std::size_t next_part_ = 0;
    std::vector<SeriesSample> part_;
    std::size_t next_ = 0;
  };

  SeriesSpool();

  /// Samples that are no later than the last one of their series are passed over, since pages overlap.
  void add(const Labels& labels, std::span<const SeriesSample> samples);

  [[nodiscard]] const std::map<Labels, Series>& series() const { return series_; }

 private:
  UniqueFd file_;
  std::uint64_t file_bytes_ = 0;
  std::map<Labels, Series> series_;
};

}  // namespace powermeter
