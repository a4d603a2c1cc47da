#include "bench/made_store.hpp"

#include "drivers/recording/description.hpp"
#include "firmware_sim/random.hpp"
#include "service/store/history.hpp"
#include "service/store/index.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::bench {

void make_store(const std::string& folder, Time from, std::chrono::microseconds length) {
  const auto schema = std::make_shared<Schema>(schema_of(test::setup_of("ardupower", 16), 1.0 / 480));
  const EventSink fail = [](const Event& event) { throw std::runtime_error(event.message); };
  service::History history(std::make_unique<service::Store>(folder, "bench", service::SegmentLimits{}, fail), 0);
  sim::Random random(1);
  std::vector<double> counts(schema->width());
  for (Time time = from; time < from + length;) {
    if (time == from || random.below(5) == 0)
      std::generate(counts.begin(), counts.end(), [&] { return random.between(20, 250); });
    Rows rows;
    while (rows.size() < 48) {
      rows.times.push_back(time += schema->period() + Micros(random.below(2)));
      for (std::size_t line = 0; line < counts.size(); ++line)
        rows.values.push_back((0.1713 + 0.0007 * static_cast<double>(line)) *
                              std::round(counts[line] + random.noise()));
    }
    history.add(schema, rows.view(schema->width()));
  }
  history.close();
  while (extend_an_index(history)) {
  }
}

}  // namespace powermeter::bench
