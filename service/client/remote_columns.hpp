#pragma once

#include <powermeter/meter.hpp>

#include "drivers/stream/rows.hpp"
#include "drivers/stream/schema.hpp"
#include "drivers/stream/setup.hpp"

namespace powermeter::service {

/// Makes the rows that a local meter would give, under some options, from those that a daemon serves.
class RemoteColumns {
 public:
  /// `served` has the members of a `start` event. Throws `InputError` for options that its rows cannot satisfy.
  RemoteColumns(const std::string& served, const Options& options);

  [[nodiscard]] const Setup& setup() const { return setup_; }
  [[nodiscard]] const Schema& served() const { return served_; }

  /// Replaces `out`. Returns how many of its counts are clipped.
  std::uint64_t convert(const Batch& batch, Rows& out) const;

 private:
  Schema served_;
  Setup setup_;
  std::vector<std::size_t> sources_;
};

}  // namespace powermeter::service
