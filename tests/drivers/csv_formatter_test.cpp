#include "drivers/recording/csv_formatter.hpp"

#include <bit>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "drivers/base/csv_record.hpp"
#include "drivers/base/text.hpp"
#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::test {
namespace {

using std::chrono::microseconds;

std::string with_printf(double value) {
  std::array<char, 80> text{};
  return {text.data(), static_cast<std::size_t>(std::snprintf(text.data(), text.size(), "%.3f", value))};
}

}  // namespace

TEST_CASE("csv: three decimals are those of printf") {
  sim::Random random(1);
  std::array<char, longest_decimal> text{};
  for (int round = 0; round < 20000; ++round) {
    const double near_tie = (static_cast<double>(random.below(2000000)) - 1e6 + 0.5) / 1000;
    for (const double value : {near_tie, random.between(-1, 1) * std::pow(10, random.between(-5, 12))}) {
      REQUIRE(std::string(text.data(), write_three_decimals(text.data(), value)) == with_printf(value));
    }
  }
}

TEST_CASE("csv: a float loses no digit") {
  sim::Random random(1);
  std::array<char, longest_decimal + 1> text{};
  for (int round = 0; round < 20000; ++round) {
    const auto value = std::bit_cast<float>(static_cast<std::uint32_t>(random.next()));
    if (!std::isfinite(value)) continue;
    *write_float(text.data(), value) = '\0';
    REQUIRE(std::strtof(text.data(), nullptr) == value);
  }
}

TEST_CASE("csv: a float has the fewest digits and no exponent") {
  sim::Random random(1);
  std::array<char, longest_decimal> ours{};
  std::array<char, longest_decimal> standard{};
  for (int round = 0; round < 20000; ++round) {
    const auto value = static_cast<float>(random.between(-1, 1) * std::pow(10, random.between(-5, 9)));
    REQUIRE(std::string(ours.data(), write_float(ours.data(), value)) ==
            std::string(standard.data(),
                        std::to_chars(standard.begin(), standard.end(), value, std::chars_format::fixed).ptr));
  }
}

TEST_CASE("csv: every count of every line is written as its watts") {
  const Schema schema = schema_of("ardupower", 4);
  CsvFormatter formatter(schema, {.sum = true});
  CHECK(formatter.header() == "time,line0_W,line1_W,line2_W,line3_W,sum_W\n");
  const std::array times{Time(microseconds(1700000000000007))};
  for (std::uint16_t count = 0; count < 1024; ++count) {
    const std::array counts{count, count, count, count};
    std::vector<double> watts;
    std::string expected = "1700000000.000007";
    for (const Line& line : schema.columns)
      expected.append(",").append(with_printf(watts.emplace_back(line.calibration->watts(count))));
    expected.append(",").append(with_printf(watts[0] + watts[1] + watts[2] + watts[3])).append("\n");
    REQUIRE(formatter.format({4, times, counts, watts}) == expected);
  }
}

TEST_CASE("csv: a missing value is an empty cell and empties the sum") {
  CsvFormatter formatter(schema_of("lmg450", 2), {.sum = true});
  const std::array times{Time(microseconds(0)), Time(microseconds(999999)), Time(microseconds(1000000))};
  const std::array<double, 6> watts{230.1F, 0.25, std::nan(""), -3, 1e-5F, 0};
  CHECK(formatter.format({2, times, {}, watts}) ==
        "0.000000,230.1,0.25,230.350006\n0.999999,,-3,\n1.000000,0.00001,0,9.99999975e-06\n");
}

TEST_CASE("csv: names are quoted and cannot be formulas") {
  Schema schema = schema_of("ardupower", 5);
  const std::array names{"cpu, \"left\"", "=HYPERLINK(1)", "+12V", "-2+cmd|x", "@sum"};
  for (Line& line : schema.columns) line.name = names.at(static_cast<std::size_t>(line.number));
  CHECK(CsvFormatter(schema, {.raw = true}).header() ==
        "time,\"cpu, \"\"left\"\"_raw\",'=HYPERLINK(1)_raw,+12V_raw,'-2+cmd|x_raw,'@sum_raw\n");
}

TEST_CASE("csv: every short name comes back from its cell") {
  constexpr std::string_view letters = "+=1A;\t' \",";
  for (std::size_t number = 0; number < static_cast<std::size_t>(sweep(100000)); ++number) {
    std::string name;
    for (std::size_t rest = number; rest > 0; rest /= letters.size()) name += letters[rest % letters.size()];
    name += "_W";
    const std::string row = csv_cell(name);
    std::string_view rest = row;
    const std::string read_back = without_formula_guard(take_record(rest, ',').value().at(0));
    if (trim(read_back) != trim(name)) FAIL(name);
  }
}

}  // namespace powermeter::test
