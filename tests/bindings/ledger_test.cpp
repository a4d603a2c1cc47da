// How a meter's energy is shared, on made-up traces.

#include "bindings/sections/ledger.hpp"

#include "bindings/sections/call_recorder.hpp"
#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"

namespace powermeter::test {
namespace {

using std::chrono::milliseconds;

const std::map<std::string, std::size_t> section_places{{"a", 0}, {"b", 1}, {"c", 2}};

/// Each value stands for 10 ms. A NaN is a hole.
sections::EnergyCurve curve_of(const std::vector<double>& watts) {
  Slices slices(1, 1);
  for (Time from; const double value : watts) {
    const Cover cover = std::isnan(value) ? Cover{} : fully_measured;
    slices.add({{from, from + milliseconds(10)}, {&value, 1}, {&cover, 1}});
    from += milliseconds(10);
  }
  sections::EnergyCurve curve({});
  curve.add_meter([slices, is_read = false]() mutable { return std::exchange(is_read, true) ? nullptr : &slices; }, 1);
  curve.period = milliseconds(10);
  return curve;
}

sections::ThreadTrace thread_of(const std::vector<sections::Edge>& edges) {
  sections::ThreadTrace thread;
  Nanos previous{};
  for (const sections::Edge& edge : edges) {
    std::array<char, sections::Edge::most_bytes> bytes{};
    thread.tail.append(bytes.data(), edge.write(bytes.data(), std::exchange(previous, edge.time)));
  }
  return thread;
}

/// For each millisecond, what a thread has open.
using Stacks = std::vector<std::vector<std::uint32_t>>;

sections::ThreadTrace random_thread(sim::Random& random, Stacks& stacks) {
  std::vector<sections::Edge> edges;
  std::vector<std::uint32_t> open;
  for (std::size_t milli = 0; milli < stacks.size(); stacks[milli++] = open) {
    while (random.below(12) == 0) {
      const auto section = static_cast<std::uint32_t>(random.below(3));
      const auto last = std::find(open.rbegin(), open.rend(), section);
      const bool is_start = last == open.rend() || random.below(4) == 0;
      is_start ? open.push_back(section) : static_cast<void>(open.erase(last.base() - 1));
      edges.push_back({section, is_start, milliseconds(milli)});
    }
  }
  return thread_of(edges);
}

}  // namespace

TEST_CASE("ledger: it agrees with a count of every millisecond") {
  sim::Random random(9);
  for (int round = 0; round < 20; ++round) {
    std::vector<double> watts(100);
    for (double& value : watts) value = static_cast<double>(10 + random.below(90));
    std::vector<Stacks> stacks(4, Stacks(1000));
    std::array<sections::Trace, 2> traces;
    for (std::size_t thread = 0; thread < stacks.size(); ++thread) {
      sections::Trace& trace = traces.at(thread / 2);
      trace.to = milliseconds(1000);
      trace.sections = {"a", "b", "c"};
      trace.threads.push_back(random_thread(random, stacks[thread]));
    }
    const TempDir dir;
    traces[1].save(dir / "1");
    traces[1] = sections::Trace::load(dir / "1");
    sections::EnergyCurve curve = curve_of(watts);
    const std::array<const sections::Trace*, 2> both{traces.data(), &traces[1]};
    const sections::Ledger ledger = share_energy(both, section_places, &curve);

    double shared_out = ledger.meter.outside.joules;
    for (std::uint32_t section = 0; section < 3; ++section) {
      std::array<double, 5> sums{};
      auto& [seconds, joules, exclusive, of_process, of_thread] = sums;
      for (std::size_t milli = 0; milli < 1000; ++milli) {
        const auto has_it = [&](const Stacks& any) {
          return std::count(any[milli].begin(), any[milli].end(), section) > 0;
        };
        const auto busy =
            std::count_if(stacks.begin(), stacks.end(), [&](const Stacks& any) { return !any[milli].empty(); });
        if (std::none_of(stacks.begin(), stacks.end(), has_it)) continue;
        const double share = watts[milli / 10] / 1000 / static_cast<double>(busy);
        seconds += 0.001;
        joules += watts[milli / 10] / 1000;
        for (const Stacks& thread : stacks) exclusive += has_it(thread) && thread[milli].back() == section ? share : 0;
        of_process += share * static_cast<double>(std::count_if(stacks.begin() + 2, stacks.end(), has_it));
        of_thread += has_it(stacks[1]) ? share : 0;
      }
      const sections::SectionCost& cost = ledger.meter.sections.at(section);
      CHECK(cost.inclusive.seconds == near(seconds));
      CHECK(cost.inclusive.joules == near(joules));
      CHECK(cost.exclusive.joules == near(exclusive));
      CHECK(ledger.processes[1].sections.at(section).inclusive.joules == near(of_process));
      CHECK(ledger.processes[0].threads[1].at(section).inclusive.joules == near(of_thread));
      shared_out += cost.exclusive.joules;
    }
    CHECK(shared_out == near(ledger.meter.total.joules));
  }
}

TEST_CASE("ledger: a hole lowers coverage and withholds the work for a joule") {
  std::vector<double> watts(40, 100);
  std::fill_n(&watts[30], 5, NAN);
  sections::Trace trace{.to = milliseconds(400), .sections = {"a", "b", "c"}};
  trace.threads = {thread_of({{0, true, milliseconds(0)},
                              {0, false, milliseconds(200)},
                              {1, true, milliseconds(200)},
                              {2, true, milliseconds(310)},
                              {2, false, milliseconds(320)}})};
  trace.threads[0].work = {{0, {{50, 0}, {50, 0}}}, {1, {{50, 0}, {50, 0}}}};
  sections::EnergyCurve curve = curve_of(watts);
  const sections::Trace* const only = &trace;
  const sections::Ledger ledger = share_energy({&only, 1}, section_places, &curve);
  const sections::SectionCosts& costs = ledger.meter.sections;
  CHECK(costs.at(0).inclusive.per_joule(50) == near(2.5));
  CHECK_FALSE(costs.at(0).is_too_short);
  CHECK(costs.at(1).inclusive.coverage == near(0.75));
  CHECK(costs.at(1).inclusive.joules == near(15));
  CHECK(costs.at(1).inclusive.mean_watts == near(100));
  CHECK(std::isnan(costs.at(1).inclusive.per_joule(50)));
  CHECK(std::isnan(costs.at(2).inclusive.joules));
  CHECK(costs.at(2).is_too_short);
  check_contains(ledger.warnings.at(0), "'b' was still open");
}

TEST_CASE("ledger: a recorder that cannot keep more ends the measurement and says so") {
  const TempDir dir;
  for (const std::string& folder : {dir.path(), dir / "absent"}) {
    sections::CallRecorder recorder(folder, 100000);
    sections::ThreadLog& log = recorder.lend_log();
    std::uint64_t calls = 0;
    while (recorder.is_recording()) {
      ++calls;
      log.start("a");
      if (recorder.is_recording()) log.stop("a");
    }
    sections::Trace trace;
    recorder.finish(trace);
    check_contains(trace.warnings.at(0), "the measurement ended early");
    const sections::Trace* const only = &trace;
    CHECK(sections::share_energy({&only, 1}, section_places, nullptr).meter.sections.at(0).calls == calls);
  }
}

}  // namespace powermeter::test
