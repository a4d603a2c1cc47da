// Every kind of text file, in every encoding and with every line end that the manual allows.

#include <regex>

#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::test {
namespace {

std::vector<std::string> saved_forms(const TempDir& dir, const std::string& utf8) {
  std::vector<std::string> forms;
  for (const char* const line_end : {"\n", "\r\n", "\r"}) {
    const std::string text = std::regex_replace(utf8, std::regex("\n"), line_end);
    for (const std::string encoding : {"UTF-8", "UTF-16LE", "UTF-16BE", "WINDOWS-1252"}) {
      for (const std::string mark : {"", "\uFEFF"}) {
        if (!mark.empty() && encoding == "WINDOWS-1252") continue;
        forms.push_back(run({"iconv", "-f", "UTF-8", "-t", encoding, dir.write("utf8", mark + text)}).out);
      }
    }
  }
  return forms;
}

}  // namespace

TEST_CASE("encodings: a tiny log or table keeps its names" * doctest::test_suite("plain")) {
  const TempDir dir;
  const std::string wire = dir.write("wire", ardupower_frames(2, 1));
  for (const std::string name : {"Lüfter", "µ", "€", "Côté"}) {
    for (const std::string& log : saved_forms(dir, "time," + name + "_W\n1,2\n2,2\n"))
      CHECK(report_of({dir.write("log.csv", log)}).text("lines/0/name") == name);
    for (const std::string& table : saved_forms(dir, "line,name,voltage,slope,offset\n0," + name + ",12,68,2.7\n")) {
      const Outcome outcome =
          run(program({"stream", "-d", "ardupower", wire, "--calibration", dir.write("table", table)}));
      check_contains(outcome.out, "time," + name + "_W\n");
    }
  }
}

TEST_CASE("encodings: rules with English comments and job lists keep their names") {
  const TempDir dir;
  const std::string log = dir.write("n1.csv", "time,a_W\n" + log_rows(0, 20, 1, "10"));
  const std::string rules =
      "# the one in the corner of the room, and the one that is on the wall\n[Küche]\nabove = 5\nfor = 2s\n";
  for (const std::string& form : saved_forms(dir, rules))
    check_contains(run(program({"check", log, "--rules", dir.write("rules", form)})).out, "Küche");
  for (const std::string& form :
       saved_forms(dir, "JobID|JobName|Start|End|NodeList\n1|Wärme|1772366401|1772366410|n1\n"))
    check_contains(run(program({"check", log, "--json", "-", "--jobs", dir.write("jobs", form)})).out, "Wärme");
}

TEST_CASE("encodings: a log of many pieces may be compressed and piped" * doctest::test_suite("plain")) {
  const TempDir dir;
  for (const std::string& log : saved_forms(dir, "time,Lüfter_W\n" + log_rows(0, 10000, 1, "2"))) {
    const Outcome outcome = run({"sh", "-c", "gzip <$1 | $0 report - --json -", program({})[0], dir.write("log", log)});
    const JsonObject json = JsonObject::parse(outcome.out);
    CHECK(json.text("lines/0/name") == "Lüfter");
    CHECK(json.number("joules") == 20000);
  }
}

TEST_CASE("encodings: UTF-8 may first show far into a file") {
  const TempDir dir;
  dir.write("log.csv.events.jsonl", std::string(200000, '\n') + marker_event(5, "Ende gut: 温度"));
  const JsonObject json = report_of({dir.write("log.csv", "time,a_W\n" + log_rows(0, 10, 1, "2"))});
  CHECK(json.text("markers/0/label") == "Ende gut: 温度");
}

}  // namespace powermeter::test
