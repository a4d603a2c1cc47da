// The files that `report` reads: as `stream` leaves them, as people save them again, and broken.

#include <filesystem>
#include <regex>

#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::test {
namespace {

/// 8.75 J in 2 s.
const char* const small_log =
    "time,cpu_W,gpu_W\n"
    "1772366400.500000,1.500,2.250\n"
    "1772366401.000000,2.000,\n"
    "1772366401.500000,3.000,1.000\n"
    "1772366402.000000,4.000,2.750\n";

std::string edited(const std::string& text, const char* pattern, const char* replacement) {
  return std::regex_replace(text, std::regex(pattern), replacement);
}

std::string as_utf16(std::string_view ascii) {
  std::string text = "\xFF\xFE";
  for (const char letter : ascii) text += {letter, '\0'};
  return text;
}

}  // namespace

TEST_CASE("report input: a log that was saved again gives the same joules") {
  const TempDir dir;
  const std::string semicolons = edited(edited(small_log, ",", ";"), "\\.", ",");
  for (const std::string& text : {
           std::string(small_log),
           "\xEF\xBB\xBF" + edited(small_log, "\n", "\r\n"),
           edited(small_log, "\n", "\r"),
           semicolons,
           "sep=;\n" + semicolons + ";;\n;;\n",
           as_utf16(edited(small_log, ",", "\t")),
           edited(small_log, "([^,\n]+)", "\"$1\""),
           edited(edited(small_log, "\\.", ":"), "([0-9]+):([0-9]+)", "\"$1,$2\""),
           edited(small_log, "\\.?0+([,\n])", "$1"),
           edited(small_log, ",", " , "),
           edited(small_log, "\n", ",,\n\n"),
           edited(small_log, "1.500,", "1.5E+00,"),
           edited(small_log, "([^,\n]+),([^\n]*)\n", "$2,$1\n"),
           edited(small_log, "2.250\n", "2.250\n########\n# Fan off!,1\n"),
           "Measured on Monday,,\n" + std::string(small_log),
       }) {
    CAPTURE(text);
    const JsonObject json = report_of({dir.write("saved.csv", text)});
    CHECK(json.number("joules") == 8.75);
    CHECK(json.number("seconds") == 2);
    CHECK(json.list("warning_codes") == Arguments{"estimated"});
  }
}

TEST_CASE("report input: a last row that is torn anywhere is dropped with a note") {
  const TempDir dir;
  const std::string row = "1772366402.500000,100.125,100.125";
  for (std::size_t size = 1; size < row.size(); size += 3) {
    CAPTURE(size);
    const JsonObject json = report_of({dir.write("torn.csv", small_log + row.substr(0, size))});
    CHECK(json.number("joules") == 8.75);
    check_contains(json.text("warnings/0"), "row 6: the last row");
  }
  CHECK(report_of({dir.write("zeros.csv", small_log + row.substr(0, 30) + std::string(99, '\0'))}).number("joules") ==
        8.75);
  check_contains(
      report_of({dir.write("resaved.csv", edited(small_log, "\n", "\r\n") + row.substr(0, 28))}).text("warnings/0"),
      "may be torn, but was kept");
  CHECK(report_of({dir.write("unended.csv", small_log + row)}).number("joules") == 8.75 + 100.125);
}

TEST_CASE("report input: what cannot be read is an error with its row") {
  const TempDir dir;
  const auto check_refused = [&](const std::string& text, std::string_view message) {
    const Outcome outcome = run(program({"report", dir.write("bad.csv", text)}));
    CHECK(outcome.status == 2);
    CHECK(outcome.out.empty());
    check_contains(outcome.err, message);
  };
  check_refused(edited(small_log, "401.5", "400.7"), "row 4: time runs backwards, by 0.300000 s");
  check_refused(edited(small_log, "401.5", "401.0"), "row 4: the time 1772366401.000000 repeats");
  for (const char* const cell : {"abc", "1.5x", "1.5 V"}) {
    check_refused(edited(small_log, "3.000", cell),
                  "row 4, column 'cpu_W': '" + std::string(cell) + "' is not a number");
  }
  for (const char* const cell : {"#N/A", "#REF!", "#NAME?", "########"}) {
    check_refused(edited(small_log, "1772366401.500000", cell), "row 4, column 'time': '#");
  }
  check_refused(edited(small_log, "3.000,1.000", "3.000"), "row 4: '1772366401.500000,3.000' has too few cells");
  check_refused(edited(small_log, "3.000", "3,000"), "row 4: there are 4 cells under 3 columns");
  check_refused(edited(small_log, "3.000", "\"3,000\""), "could be a fraction or thousands");

  check_refused(edited(small_log, "_W", "_raw"), "holds raw counts");
  check_refused(edited(small_log, "gpu", "cpu"), "two columns 'cpu_W'");
  check_refused("time,a_W\n1,2\n", "only one row");
  check_refused("time,a_W\n", "has no rows");
  check_refused("hello\n", "is not a log");
}

TEST_CASE("report input: rotated and compressed and piped logs give what the plain one does") {
  const TempDir dir;
  const Arguments stream = program({"stream", "--device", "ardupower", dir.write("wire.bin", ardupower_frames(3000, 4)),
                                    "--rate", "100", "--calibration", dir.write("table.csv", ardupower_table(4))});
  REQUIRE(run(stream + Arguments{"-o", dir / "plain.csv"}).status == 0);
  const double joules = report_of({dir / "plain.csv"}).number("joules");
  CHECK(joules == near(joules_between(Table::load(dir / "plain.csv"), -1, 100)));

  for (const char* const name : {"parts.csv", "parts.csv.gz", "parts.csv.zst"}) {
    REQUIRE(run(stream + Arguments{"--rotate", "7s", "-o", dir / name}).status == 0);
    CHECK(report_of({dir / name}).number("joules") == near(joules));
  }
  const auto by_shell = [&](const std::string& script) {
    const Outcome outcome = run({"sh", "-c", "cd $1 && " + script + " --json -", program({})[0], dir.path()});
    return JsonObject::parse(outcome.out).number("joules");
  };
  CHECK(by_shell("$0 report $(ls -r parts*.zst*)") == near(joules));
  CHECK(by_shell("cat parts.part*.csv.gz | $0 report -") == near(joules));
  CHECK(by_shell("for n in 1 2 3 4 5; do cp parts.part000$n.csv day$n.csv; done; $0 report day*") == near(joules));

  const auto check_loss = [&](const char* name, std::string_view message) {
    const Outcome outcome = run(program({"report", dir / name, "--strict"}));
    CHECK(outcome.status == 3);
    check_contains(outcome.err, message);
  };
  CHECK(report_of({dir / "parts.part0002.csv"}).list("warnings").empty());
  std::filesystem::remove(dir / "parts.part0005.csv");
  check_loss("parts.csv", "has 2800 of the 3000 rows that its events count");
  std::filesystem::remove(dir / "parts.part0001.csv");
  check_loss("parts.csv", "parts.part0001.csv is missing");
  std::filesystem::resize_file(dir / "parts.part0005.csv.gz", 1000);
  check_loss("parts.csv.gz", "parts.part0005.csv.gz was cut short");
}

TEST_CASE("report input: the samples of each released format") {
  const std::string samples = POWERMETER_SOURCE_DIR "/tests/samples/";
  for (const char* const name : {"ardupower-1", "lmg450-1"}) {
    const double joules = joules_between(Table::load(samples + name + ".csv"), 0, 1e10);
    CHECK(report_of({samples + name + ".csv"}).number("joules") == near(joules, 1e-4));
    CHECK(report_of({samples + name + ".capture"}).number("joules") == near(joules, 1e-4));
  }
  CHECK(report_of({samples + "lmg450-1.csv", "--events", samples + "lmg450-1.events.jsonl"}).has("frames_lost"));
  const JsonObject marked = report_of({samples + "marked-1.csv"});
  CHECK(marked.list("sections", "name") == Arguments{"run 1", "solve"});
  CHECK(marked.list("markers", "label") == Arguments{"checkpoint"});
}

TEST_CASE("report input: a name that could be a formula is guarded and read back") {
  const TempDir dir;
  const std::string wire = dir.write("wire.bin", ardupower_frames(4, 1));
  for (const auto& [name, written] : std::vector<std::pair<std::string, std::string>>{{"+A1+B1", "'+A1+B1"},
                                                                                      {"-A1-1", "'-A1-1"},
                                                                                      {"+1+A1", "'+1+A1"},
                                                                                      {"n;=1+2;", "n;'=1+2;"},
                                                                                      {"n; @a", "n;' @a"},
                                                                                      {"+12V", "+12V"},
                                                                                      {"-3.3V aux", "-3.3V aux"},
                                                                                      {"a;b", "a;b"}}) {
    const std::string table = dir.write("table.csv", "line,name,voltage,slope,offset\n0," + name + ",12,68,2.7\n");
    const std::string log = run(program({"stream", "-d", "ardupower", wire, "--calibration", table})).out;
    check_contains(log, "time," + written + "_W\n");
    CHECK(report_of({dir.write("new.csv", log)}).text("lines/0/name") == name);

    // As release 0.1 wrote it.
    const std::string old_log = dir.write("old.csv", "time," + name + "_W\n" + log_rows(0, 2, 1, "1"));
    CHECK(report_of({old_log}).text("lines/0/name") == name);
    CHECK(run(program({"stream", "-d", "ardupower", "sim", "--calibration", table, "--count", "1", "--append", "-o",
                       old_log}))
              .status == 0);
  }
}

}  // namespace powermeter::test
