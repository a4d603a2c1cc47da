// A capture, through the clock to CSV: times rise, and rows and gaps match the totals.

#include <fmt/core.h>

#include "drivers/open_stream.hpp"
#include "drivers/recording/csv_formatter.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace powermeter::fuzz {

void try_capture(std::string_view input) {
  const UniqueFd file = file_with(input);
  std::uint64_t frames_lost = 0;
  const OpenStream stream = open_stream({.port = fmt::format("/proc/self/fd/{}", file.get()),
                                         .on_event = [&](const Event& event) { frames_lost += event.frames_lost; }});
  CsvFormatter formatter(stream.schema, {.raw = !stream.schema.has_values, .sum = stream.schema.has_watts()});
  std::uint64_t frames = 0;
  Time last = Time::min();
  for (Rows rows; stream.source->read(rows); frames += rows.size()) {
    for (const Time time : rows.times) ensure(std::exchange(last, time) < time);
    ensure(formatter.format(rows.view(stream.schema.width())).ends_with('\n'));
  }
  ensure(stream.source->totals().frames == frames && stream.source->totals().frames_lost == frames_lost);
}

}  // namespace powermeter::fuzz
