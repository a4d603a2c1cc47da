// What the sections library and the plugin read: a token, a daemon's samples, and another rank's trace.

#include <fmt/core.h>

#include "analysis/logs/text_slices.hpp"
#include "bindings/scorep/series.hpp"
#include "bindings/scorep/token.hpp"
#include "bindings/sections/ledger.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace powermeter::fuzz {
namespace {

void read_samples(std::string_view text) {
  const auto read = [&] {
    const std::string_view piece = text.substr(0, 7);
    text.remove_prefix(piece.size());
    return std::string(piece);
  };
  TextSlices reader(read, 2, std::chrono::milliseconds(50), true);
  const Span run{Time(std::chrono::seconds(100)), Time(std::chrono::seconds(110))};
  scorep::Series series(run, std::chrono::milliseconds(70));
  while (const Slices* const slices = reader())
    slices->for_each(run, [&](const Slice& slice) { series.add(slice, slice.total_watts()); });
  Time last{};
  const std::vector<scorep::Series::Sample> samples = series.finish();
  for (const scorep::Series::Sample& sample : samples) ensure(std::exchange(last, sample.time) < sample.time);
  ensure(samples.empty() || (samples.front().time == run.from && last == run.to));
}

void read_trace(std::string_view bytes) {
  const UniqueFd file = file_with(bytes);
  const sections::Trace trace = sections::Trace::load(fmt::format("/proc/self/fd/{}", file.get()));
  std::map<std::string, std::size_t> index_of;
  for (const std::string& name : trace.sections) index_of.emplace(name, index_of.size());
  const sections::Trace* const only = &trace;
  for (const auto& [name, cost] : sections::share_energy({&only, 1}, index_of, nullptr).meter.sections)
    ensure(cost.calls > 0 && cost.exclusive.seconds <= cost.inclusive.seconds);
}

}  // namespace

void try_job(std::string_view input) try {
  const unsigned choice = take_choice(input);
  if (choice == 's') return read_samples(input);
  if (choice == 'r') return read_trace(input);
  for (const scorep::Metric& metric : scorep::parse_token(input))
    ensure(metric.name.starts_with(metric.address.daemon.host));
} catch (const Error&) {
  // The user is told.
}

}  // namespace powermeter::fuzz
