// A log of the store, its events and its index, as a power cut may leave them. A NUL and an E separate the three.

#include "service/store/cursor.hpp"
#include "service/store/history_slices.hpp"
#include "service/store/index.hpp"
#include "service/store/window_sums.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tests/support/files.hpp"

namespace powermeter::fuzz {

void try_store(std::string_view input) {
  using namespace service;
  const test::TempDir dir;
  for (const char* const suffix : {"", ".events.jsonl", ".index"}) {
    const std::size_t border = std::min(input.find(std::string_view("\0E", 2)), input.size());
    dir.write(std::string("20261225T143553.924103Z.csv") + suffix, input.substr(0, border));
    input.remove_prefix(std::min(border + 2, input.size()));
  }
  History history(std::make_unique<Store>(dir.path(), "port", SegmentLimits{}, [](const Event& /*message*/) {}), 1000);
  history.open(Time(std::chrono::seconds(1'800'000'000)));
  const std::optional<Span> extent = history.extent();
  if (!extent) return;

  Time last{};
  for (Cursor cursor(history, last); const std::optional<Cursor::Stretch> piece = cursor.next();) {
    for (const Time time : piece->batch.times) ensure(std::exchange(last, time) < time);
    CsvFormatter formatter(*piece->schema, {});
    std::string_view text = formatter.format(first_rows(piece->batch, 1));
    Rows again;
    ensure(RowParser(piece->schema->width()).take(text, Time::min(), again));
  }
  const Span window{extent->from - std::chrono::seconds(5), extent->to};
  const std::vector<Line> lines = merge_columns(history.schemas(window));
  while (extend_an_index(history)) {
  }
  ensure(sum_window(history, window, lines).lines.size() == lines.size());
  history.for_each_event(window, [](const StoredEvent& stored) { ensure(stored.json.ends_with('\n')); });
}

}  // namespace powermeter::fuzz
