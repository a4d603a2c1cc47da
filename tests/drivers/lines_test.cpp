#include "drivers/calibration/lines.hpp"

#include "drivers/base/text.hpp"
#include "drivers/meters/devices.hpp"
#include "tests/support/checks.hpp"

namespace powermeter::test {
namespace {

using namespace std::chrono_literals;

std::vector<Line> parse(std::string_view text, std::string_view device = "ardupower") {
  return parse_calibration(text, "board.csv", find_device(device));
}

std::string as_utf16(std::string_view latin1, bool is_big_endian, bool has_mark) {
  std::string text = !has_mark ? "" : is_big_endian ? "\xFE\xFF" : "\xFF\xFE";
  for (const char letter : latin1) text += is_big_endian ? std::string{'\0', letter} : std::string{letter, '\0'};
  return text;
}

std::vector<std::string> names_of(std::string_view table) {
  std::vector<std::string> names;
  for (const Line& line : name_lines(parse(table, "lmg450"), find_device("lmg450"))) names.push_back(line.name);
  return names;
}

}  // namespace

TEST_CASE("calibration: each line has its own voltage and either kind of offset") {
  const std::vector<Line> lines = parse("line,voltage,slope,offset,offset_counts\n3,5,68,,204\n0,12,70,2.5,\n");
  REQUIRE(lines.size() == 2);
  CHECK(lines[0].calibration->watts(700) == doctest::Approx(90));
  CHECK(lines[1].number == 3);
  CHECK(lines[1].calibration->watts(340) == doctest::Approx(10));
}

TEST_CASE("calibration: a table as people save it reads like a clean one") {
  const std::string latin1 =
      "line,name,voltage,slope,offset\r\n0,L\xFC"
      "fter,12,68.5,2.75\r\n7,b,3.3,70,2.7\r\n";
  for (const std::string& table : std::vector<std::string>{
           "line,name,voltage,slope,offset\n0,Lüfter,12,68.5,2.75\n7,b,3.3,70,2.7\n",
           "\xEF\xBB\xBFline,name,voltage,slope,offset\r0,Lüfter,12,68.5,2.75\r7,b,3.3,70,2.7",
           latin1,
           as_utf16(latin1, false, true),
           as_utf16(latin1, true, true),
           as_utf16(latin1, false, false),
           "sep=;\nline;name;voltage;slope;offset\n0;Lüfter;12;68,5;2,750\n7;b;3,3;70;2,7\n;;;;\n",
           "Line\tName\tVoltage\tSlope\tOffset\n0\tLüfter\t12\t68,5\t2,75\n7\tb\t3,3\t70\t2,7\n",
           "Board 3, \"the new one\n\n# line, slope\n OFFSET , slope,note,voltage,name,line,\n2.7,70,,3.3,b,7.0,\n\n# "
           "spare\n"
           "\"2,75\", 6.85e1,\"x,\ny\",+12, \"Lüfter\" ,0\n",
       }) {
    INFO(table);
    const std::vector<Line> lines = parse(table);
    REQUIRE(numbers_of(lines) == std::vector{0, 7});
    CHECK(lines[0].name == "Lüfter");
    CHECK(lines[0].calibration->watts(500) == (500 / 68.5 - 2.75) * 12);
    CHECK(lines[1].calibration->watts(500) == (500 / 70.0 - 2.7) * 3.3);
  }
}

TEST_CASE("calibration: a faulty table is refused with file and row and column") {
  const std::string header = "line,name,voltage,slope,offset\n";
  for (const auto& [table, message] : std::vector<std::pair<std::string, std::string>>{
           {"", "board.csv has no header row"},
           {header, "board.csv has a header but no rows"},
           {"line,voltage,offset\n0,12,2.7\n", "board.csv, row 1: there is no column 'slope'"},
           {"line,voltage,slope,slope,offset\n0,12,68,69,2.7\n", "two columns 'slope'"},
           {header + "0,a,12,0,2.7\n", "board.csv, row 2, column 'slope'"},
           {header + "0,a,12,68,2.7\n#REF!,b,12,68,2.7\n", "row 3, column 'line'"},
           {header + "0,a,0,68,2.7\n", "row 2, column 'voltage'"},
           {header + "0,a,12,68\n", "row 2, column 'offset': the number is missing"},
           {header + "\n0,a,12 V,68,2.7\n", "row 3, column 'voltage': '12 V' is not a finite number"},
           {header + "0,a,nan,68,2.7\n", "'nan' is not a finite number"},
           {header + "0,a,12,1e999,2.7\n", "'1e999' is not a finite number"},
           {header + "0,a,12,1e-9,2.7\n", "over 100 MW"},
           {header + "0,a,12,68,193\n", "offset_counts"},
           {header + "0,a,12,68,-2.7\n", "outside 0 to 1023"},
           {"line,voltage,slope,offset_counts\n0,12,68,2.8\n", "row 2, column 'offset_counts': 2.8 looks like amperes"},
           {header + "16,a,12,68,2.7\n", "column 'line': there is no line 16"},
           {header + "1.5,a,12,68,2.7\n", "there is no line 1.5"},
           {header + "1,a,12,68,2.7\n1,b,12,68,2.7\n", "row 3, column 'line': line 1 is also in row 2"},
           {header + "0,a,12,68,5,2,7\n", "row 2: 7 cells under 5 columns"},
           {header + "0,a,12,68.5,\"2,700\"\n", "could be a fraction or thousands"},
           {header + "0,\"a,12,68,2.7\n", "row 2: a quotation mark is never closed"},
           {"line,voltage,slope,offset,offset_counts\n0,12,68,2.7,190\n", "not both"},
           {"PK\3\4 a spreadsheet", "save it as CSV"},
       }) {
    check_contains(refusal_of([&table = table] { parse(table); }), message);
  }
}

TEST_CASE("lines: a repeated or reserved name gets its number") {
  using Names = std::vector<std::string>;
  CHECK(names_of("line,name\n0,cpu\n1,cpu\n2,sum\n") == Names{"cpu_0", "cpu_1", "sum_2", "line3"});
  CHECK(names_of("line,name\n0,line3\n") == Names{"line3_0", "line1", "line2", "line3_3"});
  CHECK(names_of("line,name\n0,a\n1,a\n2,a_1\n") == Names{"a_0", "a_1_1", "a_1_2", "line3"});
}

TEST_CASE("lines: lists take numbers and ranges and names") {
  const Device& device = find_device("lmg450");
  const std::vector<Line> table = parse("line,name\n0,cpu\n1,cpu\n2,\"gpu-0, left\"\n", "lmg450");
  const auto pick = [&](std::string_view list) { return format_line_list(parse_line_list(list, table, device)); };
  CHECK(pick("3, 0 - 1,1") == "0-1,3");
  CHECK(pick("cpu") == "0-1");
  CHECK(pick("cpu_1,line3") == "1,3");
  CHECK(pick("gpu-0, left") == "2");
  check_contains(refusal_of([&] { pick("4"); }), "there is no line 4; the LMG450 has lines 0 to 3");
  check_contains(refusal_of([&] { pick("disk"); }), "there is no line 'disk'");
  check_contains(refusal_of([&] { pick("2-1"); }), "runs backwards");
  for (const char* list : {"0,,1", "-1", "1-", "0-99999999999"})
    check_contains(refusal_of([&] { pick(list); }), "there is no line");
}

TEST_CASE("text: durations") {
  CHECK(parse_duration("0.05") == 50ms);
  CHECK(parse_duration("250 ms") == 250ms);
  CHECK(parse_duration("1h30m") == 90min);
  CHECK(parse_duration("7d") == 168h);
  for (const char* text : {"", "s", "-1s", "1x", "1h30", "1,5s", "1e3", "5M", "99999999d", "nan"}) {
    CHECK_MESSAGE(!parse_duration(text), std::string(text));
  }
}

}  // namespace powermeter::test
