// The edges of a push, with a sink that keeps what it is given.

#include <filesystem>
#include <map>

#include "service/protocols/push/pusher.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/child.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::test {
namespace {

using namespace std::chrono_literals;

struct Delivered {
  std::map<std::pair<std::string, Time>, double> joules;  ///< As InfluxDB does, a point replaces one of the same time.
  std::size_t largest_batch = 0;
};

class KeepingSink final : public service::Sink {
 public:
  explicit KeepingSink(Delivered& delivered) : delivered_(delivered) {}

  [[nodiscard]] std::string_view kind() const override { return "kept"; }
  [[nodiscard]] std::vector<std::string> name_series(const std::string& /*meter*/,
                                                     const std::vector<Line>& lines) const override {
    return service::distinct_names(lines, service::graphite_name);
  }
  void append(const std::vector<std::string>& series, const MeterSums& sums, const Span& interval,
              std::string& out) const override {
    for (std::size_t line = 0; line < series.size(); ++line)
      delivered_.joules[{series[line], (interval.is_empty() ? sums.span : interval).to}] = sums.lines[line].joules();
    out.append(1000, '.');
  }
  void deliver(std::string_view text, const Flag& /*stop*/) override {
    delivered_.largest_batch = std::max(delivered_.largest_batch, text.size());
  }

 private:
  Delivered& delivered_;
};

/// A meter that is never read, but given rows of 10 W every 50 ms.
struct PushedMeter {
  explicit PushedMeter(std::chrono::microseconds every, const std::string& store = {}) {
    auto folder =
        store.empty() ? nullptr : std::make_unique<service::Store>(store, "port", service::SegmentLimits{1s}, ignore);
    meters
        .add(std::make_unique<service::ServedMeter>(service::MeterPlan{"m", "port"}, std::move(folder), clock, ignore))
        .history()
        .set_memory(1000000);
    pusher.emplace(std::make_unique<KeepingSink>(delivered), every, 0s, meters, ignore);
    time = std::chrono::ceil<std::chrono::minutes>(meters.all().front()->now()) + 1s;
  }

  void add(std::size_t lines, std::size_t count) {
    Rows rows;
    while (rows.size() < count) rows.times.push_back(time += 50ms);
    rows.values.assign(count * lines, 10);
    meters.all().front()->history().add(
        schemas.emplace(lines, std::make_shared<Schema>(schema_of("lmg450", lines))).first->second, rows.view(lines));
  }

  double push_joules() {
    pusher.value().start();
    pusher.value().finish();
    pusher.reset();
    double joules = 0;
    for (const auto& [point, its_joules] : delivered.joules) joules += its_joules;
    return joules;
  }

  const EventSink ignore = [](const Event& /*message*/) {};
  Delivered delivered;
  std::map<std::size_t, SchemaPtr> schemas;
  service::DaemonClock clock;
  service::Meters meters;
  std::optional<service::Pusher> pusher;
  Time time;
};

}  // namespace

TEST_SUITE_BEGIN("threads");

TEST_CASE("push: an interval that new lines or the end cut short keeps its joules") {
  PushedMeter meter(10s);
  meter.add(1, 40);
  meter.add(2, 200);
  CHECK(meter.push_joules() == near(20 + 200));
}

TEST_CASE("push: a batch is bounded however many points a row makes") {
  PushedMeter meter(1ms);
  meter.add(1, 100);
  CHECK(meter.push_joules() == near(50));
  CHECK(meter.delivered.largest_batch < 1200000);
}

TEST_CASE("push: a store that cannot be read is a failure and a lag") {
  const TempDir dir;
  PushedMeter meter(0ms, dir.path());
  for (int batch = 0; batch < 50; ++batch) meter.add(1, 20);
  const std::string log = meter.meters.all().front()->history().store()->segments({}, Time::max()).at(1).path;
  std::filesystem::remove(log);
  std::filesystem::create_directory(log);
  service::Pusher& pusher = meter.pusher.value();
  const Time caught_up = pusher.health().caught_up;
  pusher.start();
  pusher.finish();
  check_contains(pusher.health().failure, log);
  CHECK(pusher.health().caught_up == caught_up);
}

TEST_SUITE_END();

}  // namespace powermeter::test
