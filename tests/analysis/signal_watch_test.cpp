#include "analysis/diagnose/signal_watch.hpp"

#include <functional>

#include "drivers/stream/rows.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::test {
namespace {

struct Watched {
  std::vector<std::string> warnings;
  std::map<std::string, int> lines_by_kind;
};

/// Twenty seconds of three lines. The first is healthy, and the others read `count_at` each hundredth of a second.
Watched watch(const std::function<int(int)>& count_at) {
  const Schema schema = schema_of("ardupower", 3);
  SignalWatch watch(schema);
  Watched result;
  Rows rows;
  for (int tick = 0; tick < 2000; ++tick) {
    rows.times.emplace_back(std::chrono::milliseconds(10 * tick));
    for (const Line& line : schema.columns) {
      rows.counts.push_back(static_cast<std::uint16_t>(line.number == 0 ? 400 + tick % 2 : count_at(tick)));
      rows.values.push_back(line.calibration->watts(rows.counts.back()));
    }
    if (rows.size() < 10) continue;
    for (const auto& finding : watch.check(rows.view(3), true)) result.warnings.push_back(finding.text);
    rows.clear();
  }
  result.lines_by_kind = watch.lines_by_kind();
  return result;
}

}  // namespace

TEST_CASE("warnings: each kind is given once and counts its lines") {
  for (const auto& [kind, words, count_at] : std::vector<std::tuple<std::string, std::string, std::function<int(int)>>>{
           {"clipping", "line1 is clipped", [](int tick) { return tick % 500 == 7 ? 1023 : 900 + tick % 2; }},
           {"negative", "line1 has been negative", [](int tick) { return 100 + tick % 2; }},
           {"stuck", "line1 has read exactly the same", [](int tick) { return tick < 300 ? 500 + tick : 512; }},
       }) {
    const Watched result = watch(count_at);
    REQUIRE(result.warnings.size() == 1);
    check_contains(result.warnings[0], words);
    CHECK(result.lines_by_kind.at(kind) == 2);
  }
}

TEST_CASE("warnings: noise about zero and short dips and plateaus give none") {
  CHECK(watch([](int tick) { return 186 + tick % 4; }).warnings.empty());
  CHECK(watch([](int tick) { return (tick % 300 < 250 ? 100 : 300) + tick % 2; }).warnings.empty());
  CHECK(watch([](int tick) { return 300 + tick / 900; }).warnings.empty());
}

}  // namespace powermeter::test
