#include "analysis/energy/account.hpp"

#include "analysis/energy/energy_rule.hpp"
#include "analysis/energy/sections.hpp"
#include "drivers/stream/rows.hpp"
#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"

namespace powermeter::test {
namespace {

Time moment(double seconds) {
  return Time(to_micros(seconds));
}

/// Of a table with two lines, added in batches of `batch_rows`.
MeterFigures account_for(const Table& table, const std::vector<Span>& spans, std::size_t batch_rows = 1000) {
  EnergyRule rule({.lines = 2});
  EnergyAccount account(2);
  account.add_spans(0, spans);
  Rows rows;
  for (const std::vector<double>& row : table.rows) {
    rows.times.push_back(moment(row[0]));
    rows.values.insert(rows.values.end(), {row[1], row[2]});
    if (rows.size() < batch_rows && &row != &table.rows.back()) continue;
    account.add(rule.add(rows.view(2), std::array<std::size_t, 2>{0, 1}));
    rows.clear();
  }
  account.add(rule.flush());
  return account.take(0, total_seconds(spans));
}

Table irregular_table(sim::Random& random) {
  Table table;
  double period = 0;
  for (double time = 0; table.rows.size() < 200;) {
    if (period == 0 || random.below(50) == 0) period = std::array{0.004, 0.05, 0.4, 2.0}[random.below(4)];
    time += random.below(30) == 0 ? random.between(0.5, 20) : period * random.between(0.9, 1.1);
    const bool is_missing = random.below(10) == 0 || (table.rows.size() > 60 && table.rows.size() < 90);
    table.rows.push_back(
        {std::round(time * 1e6) / 1e6, random.between(0, 100), is_missing ? std::nan("") : random.between(-5, 5)});
  }
  return table;
}

Percentiles percentiles_of(const std::vector<double>& values) {
  Distribution distribution;
  for (const double value : values) distribution.add(value);
  return distribution.percentiles();
}

}  // namespace

TEST_CASE("energy: a value stands for the interval before it and edges cut in proportion") {
  const Table table = Table::parse("time,a,b\n1,10,1\n2,20,\n3,30,3\n4,40,4\n");
  const MeterFigures whole = account_for(table, {{moment(0), moment(4)}});
  CHECK(whole.lines[0].joules == 100);
  CHECK(whole.lines[1].joules == 1 + 2 * 3 + 4);
  CHECK(whole.lines[1].missing == 1);
  CHECK(whole.lines[1].coverage == 0.75);
  CHECK(whole.lines[1].estimated == 0.25);

  const MeterFigures cut = account_for(table, {{moment(1.5), moment(3.25)}});
  CHECK(cut.lines[0].joules == 0.5 * 20 + 30 + 0.25 * 40);
  CHECK(cut.lines[0].mean_watts == near(50 / 1.75));
  CHECK(cut.lines[0].peak_watts == 40);
}

TEST_CASE("energy: a hole is longer than both a second and three periods") {
  const auto billed_seconds = [](double period, double interval) {
    Table table;
    for (int row = 1; row <= 9; ++row) table.rows.push_back({row * period, 0, 0});
    table.rows.push_back({9 * period + interval, 1, 0});
    return account_for(table, {{moment(0), moment(100)}}).lines[0].joules;
  };
  CHECK(billed_seconds(0.1, 1) == near(1));
  CHECK(billed_seconds(0.1, 1.001) == near(0.1));
  CHECK(billed_seconds(2, 6) == near(6));
  CHECK(billed_seconds(2, 6.001) == near(2));
}

TEST_CASE("energy: any rows in any batches and spans give what the rule says") {
  for (std::uint64_t seed = 1; seed <= 300; ++seed) {
    CAPTURE(seed);
    sim::Random random(seed);
    const Table table = irregular_table(random);
    std::vector<Span> spans;

    for (Time from = moment(-3); spans.size() < 1 + seed % 4; from = spans.back().to) {
      const auto stride = [&] { return moment(random.between(0, table.rows.back()[0] / 3)).time_since_epoch(); };
      from += stride();
      spans.push_back({from, from + stride()});
    }
    const MeterFigures figures = account_for(table, spans, 1 + random.below(50));
    for (std::size_t line = 0; line < 2; ++line) {
      RuleSums left{figures.lines[line].joules, figures.lines[line].coverage * total_seconds(spans),
                    figures.lines[line].estimated * total_seconds(spans)};
      for (const Span& span : spans) {
        const RuleSums sums =
            sums_between(table, 1 + line, seconds_between({}, span.from), seconds_between({}, span.to));
        left = {left.joules - sums.joules, left.measured_seconds - sums.measured_seconds,
                left.estimated_seconds - sums.estimated_seconds};
      }
      CHECK(std::fabs(left.joules) + std::fabs(left.measured_seconds) + std::fabs(left.estimated_seconds) < 1e-6);
    }
  }
}

TEST_CASE("energy: percentiles are by nearest rank") {
  CHECK(percentiles_of({7, 8, 10, 7, 6, 3, 6, 7, 12, 8, 8, 9, 4, 8, 9, 8, 5, 11, 10, 7}) ==
        Percentiles{3, 4, 6, 7, 7, 8, 8, 8, 9, 10, 12});
  CHECK(percentiles_of({2, -1.2345678, 3e7}) == Percentiles{-1.2345678, -1.2345678, -1.2345678, -1.2345678, 2, 2, 2,  //
                                                            3e7, 3e7, 3e7, 3e7});
}

TEST_CASE("energy: percentiles are exact for a million values and within 0.05% for more" *
          doctest::test_suite("plain")) {
  for (const std::size_t count : {1000000U, 1500000U}) {
    sim::Random random(count);
    std::vector<double> values(count);
    for (double& value : values) value = std::exp(random.between(-8, 8)) * (random.below(4) == 0 ? -1 : 1);
    Table table;
    for (const double value : values) table.rows.push_back({static_cast<double>(table.rows.size()), value, 0});
    const Percentiles found = account_for(table, {{moment(-1), moment(2e6)}}).lines[0].percentiles.value();
    std::sort(values.begin(), values.end());
    for (std::size_t decile = 0; decile <= 10; ++decile) {
      const double exact = values[std::max<std::size_t>(count * decile / 10, 1) - 1];
      CHECK(std::fabs(found[decile] / exact - 1) <= (count > 1000000 ? 0.0005 : 0));
    }
  }
}

}  // namespace powermeter::test
