#include "service/store/retention.hpp"

#include <filesystem>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "analysis/energy/figures_json.hpp"
#include "analysis/logs/stored_logs.hpp"
#include "drivers/base/amounts.hpp"
#include "drivers/base/directory.hpp"
#include "drivers/base/file.hpp"

namespace powermeter::service {
namespace {

using Days = std::chrono::duration<double, std::chrono::days::period>;

std::string limits_path(const std::string& folder) {
  return folder + "/limits";
}

std::optional<Retention> remembered_in(const std::string& folder) {
  const Json json = Json::parse(first_line_of(limits_path(folder)), nullptr, false);
  const auto number = [&](const char* key, double least) {
    return json.contains(key) && json[key].is_number() && json[key] >= least && json[key] <= 1e15
               ? json[key].get<double>()
               : std::nan("");
  };
  const double keep = number("keep_seconds", 1);
  const double keep_means = number("keep_means_seconds", 0);
  const double bytes = number("keep_bytes", 1);
  if (!(keep + keep_means < 1e12) || std::isnan(bytes)) return std::nullopt;
  return Retention{to_micros(keep), to_micros(keep_means), static_cast<std::uint64_t>(bytes)};
}

void remember(const std::string& folder, const Retention& retention) {
  const Json json{{"keep_seconds", seconds_between({}, Time(retention.keep))},
                  {"keep_means_seconds", seconds_between({}, Time(retention.keep_means))},
                  {"keep_bytes", retention.bytes}};
  if (remembered_in(folder) != retention) replace_file(limits_path(folder), json_text(json, -1), false);
}

Retention larger_of(const Retention& a, const Retention& b) {
  return {std::max(a.keep, b.keep), std::max(a.keep_means, b.keep_means), std::max(a.bytes, b.bytes)};
}

/// Adds a folder's size, and makes room for its age in whole days.
void add_contents(const std::string& folder, const std::vector<StoredLog>& logs, Time now, Retention& needed) {
  for (const StoredLog& log : logs) {
    const Micros age = std::chrono::ceil<std::chrono::days>(std::max(now, logs.back().first) - log.first);
    needed.keep_means = std::max(needed.keep_means, age);
    if (log.form != StoredLog::Form::means) needed.keep = std::max(needed.keep, age);
  }
  for (const std::filesystem::path& path : list_directory(folder)) {
    std::error_code error;
    const std::uint64_t size = std::filesystem::file_size(path, error);
    needed.bytes += error ? 0 : size;
  }
}

std::string format_days(double days) {
  const auto [amount, unit] = days >= 1            ? std::pair(days, "day")
                              : days >= 1 / 24.0   ? std::pair(24 * days, "hour")
                              : days >= 1 / 1440.0 ? std::pair(1440 * days, "minute")
                                                   : std::pair(86400 * days, "second");
  const double rounded = amount < 10 ? std::round(10 * amount) / 10 : std::round(amount);
  return fmt::format("{:.9g} {}{}", rounded, unit, rounded == 1 ? "" : "s");
}

}  // namespace

std::string describe_room(double days_of_full_rows) {
  return fmt::format("That size has room for about {} days of full rows",
                     fixed(days_of_full_rows, days_of_full_rows >= 10  ? 0
                                              : days_of_full_rows >= 1 ? 1
                                                                       : 3));
}

std::string Retention::describe() const {
  const std::string means =
      keep_means == Micros(0) ? "no means" : "one-second means for " + format_days(Days(keep_means).count());
  return fmt::format("rows for {} and {}, within {:.4g} GB", format_days(Days(keep).count()), means,
                     static_cast<double>(bytes) / 1e9);
}

Retention settle_retention(std::span<const std::string> folders, const GivenRetention& given, Time now,
                           const EventSink& sink) {
  std::optional<Retention> found;
  Retention needed{{}, {}, 0};
  bool is_in_doubt = false;
  for (const std::string& folder : folders) {
    const std::optional<Retention> remembered = remembered_in(folder);
    const std::vector<StoredLog> logs = list_stored_logs(folder);
    if (!remembered && logs.empty()) continue;
    is_in_doubt = is_in_doubt || !remembered || (found && found != remembered);
    found = larger_of(remembered.value_or(Retention{}), found.value_or(Retention{{}, {}, 0}));
    add_contents(folder, logs, now, needed);
  }
  // Some room to grow, so that the first new row does not push an old log out.
  needed.bytes += needed.bytes / 10;
  const Retention usual = is_in_doubt ? larger_of(found.value_or(Retention{}), needed) : found.value_or(Retention{});
  const Retention settled{given.keep.value_or(usual.keep), given.keep_means.value_or(usual.keep_means),
                          given.bytes.value_or(usual.bytes)};
  if (is_in_doubt && !(given.keep && given.bytes)) {
    sink({.message =
              fmt::format("the store has no single record of its limits, so it takes some that hold all it has: {}; "
                          "--keep, --keep-means and --keep-size change them",
                          settled.describe())});
  }
  for (const std::string& folder : folders) {
    try {
      remember(folder, settled);
    } catch (const Error& error) {
      // Older and smaller limits must not come back at the next start.
      std::error_code ignored;
      std::filesystem::remove(limits_path(folder), ignored);
      sink({.message = fmt::format("warning: the store's limits are not remembered: {}", error.what())});
    }
  }
  return settled;
}

}  // namespace powermeter::service
