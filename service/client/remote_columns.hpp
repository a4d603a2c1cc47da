#pragma once

#include <powermeter/meter.hpp>

#include "service/layout.hpp"

namespace powermeter::service {

/// Makes the rows that a local meter would give, under some options, from those that a daemon serves.
class RemoteColumns {
 public:
  /// Throws `InputError` for options that the daemon's rows cannot satisfy.
  RemoteColumns(LayoutPtr served, const Options& options);

  [[nodiscard]] const Setup& setup() const { return setup_; }
  [[nodiscard]] const Layout& served() const { return *served_; }

  /// Replaces `out`. Returns how many of its counts are clipped.
  std::uint64_t convert(const Batch& batch, Rows& out) const;

 private:
  LayoutPtr served_;
  Setup setup_;
  std::vector<std::size_t> sources_;
};

}  // namespace powermeter::service
