#pragma once

#include <optional>
#include <span>
#include <string>

#include "drivers/base/time_span.hpp"
#include "drivers/stream/rows.hpp"

namespace powermeter::service {

/// How much the stores of a daemon keep.
struct Retention {
  Micros keep = std::chrono::days(30);
  Micros keep_means = std::chrono::days(365);
  std::uint64_t bytes = 10'000'000'000;

  bool operator==(const Retention&) const = default;

  /// Such as "rows for 30 days and one-second means for 365 days, within 10 GB".
  [[nodiscard]] std::string describe() const;
};

/// The parts of it that the admin has named.
struct GivenRetention {
  std::optional<Micros> keep{};
  std::optional<Micros> keep_means{};
  std::optional<std::uint64_t> bytes{};
};

/// What is not given is as the meters' folders remember it. If they do not, or disagree, it is chosen so that no row
/// has to go, and `sink` is told. The folders then remember the result.
Retention settle_retention(std::span<const std::string> folders, const GivenRetention& given, Time now,
                           const EventSink& sink);

/// A sentence, without its full stop, to follow `Retention::describe`.
std::string describe_room(double days_of_full_rows);

}  // namespace powermeter::service
