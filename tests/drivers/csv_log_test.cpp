#include "drivers/recording/csv_log.hpp"

#include <filesystem>

#include "tests/support/checks.hpp"
#include "tests/support/child.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::test {
namespace {

using namespace std::chrono_literals;

/// Logs the rows `first` to `end` of a one-line meter, ten at a time. Row n is at n seconds and reads n W.
void write_rows(const LogOptions& options, int first, int end) {
  CsvLog log(schema_of("lmg450", 1), {}, options);
  log.open(nullptr);
  log.write_header();
  Rows rows;
  for (int row = first; row < end; ++row) {
    rows.times.emplace_back(std::chrono::seconds(row));
    rows.values.push_back(row);
    if (rows.size() < 10 && row + 1 < end) continue;
    log.write(rows.view(1));
    rows.clear();
  }
  CHECK(log.rows_written() == end - first);
}

/// Through the standard tools, which must find nothing wrong.
std::vector<double> watts_in(const std::string& path) {
  const Outcome outcome = run(path.ends_with(".gz")    ? Arguments{"gzip", "-dc", path}
                              : path.ends_with(".zst") ? Arguments{"zstd", "-dc", path}
                                                       : Arguments{"cat", path});
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  const Table table = Table::parse(outcome.out);
  REQUIRE(table.header == "time,line0_W");
  std::vector<double> watts;
  for (const std::vector<double>& row : table.rows) watts.push_back(row[1]);
  return watts;
}

std::vector<double> numbers(int first, int end, std::vector<double> before = {}) {
  for (int number = first; number < end; ++number) before.push_back(number);
  return before;
}

}  // namespace

TEST_CASE("log: appending repairs a log that was cut at any byte") {
  for (const char* name : {"log.csv", "log.csv.gz", "log.csv.zst"}) {
    const TempDir dir;
    write_rows({.path = dir / name}, 0, 10);
    const std::size_t first_run_size = slurp(dir / name).size();
    write_rows({.path = dir / name, .if_exists = IfExists::append}, 10, 30);
    REQUIRE(watts_in(dir / name) == numbers(0, 30));

    const std::string whole = slurp(dir / name);
    for (std::size_t size = 0; size <= whole.size(); size += 3) {
      INFO(std::string(name), " cut to ", size);
      // Every other time as a power cut leaves it, with zeros where the rest should be.
      const std::string path = dir.write(name, whole.substr(0, size) + std::string(size % 2 * 100, '\0'));
      write_rows({.path = path, .if_exists = IfExists::append}, 100, 102);
      const std::vector<double> watts = watts_in(path);
      const int kept = static_cast<int>(watts.size()) - 2;
      REQUIRE(watts == numbers(100, 102, numbers(0, kept)));
      REQUIRE((size < first_run_size || kept >= 10));
      REQUIRE((size + 3 < whole.size() || kept >= 29));
    }
  }
}

TEST_CASE("log: a compressed log of many members is whole and small") {
  for (const char* name : {"log.csv.gz", "log.csv.zst"}) {
    const TempDir dir;
    write_rows({.path = dir / name}, 0, 250000);
    write_rows({.path = dir / name, .if_exists = IfExists::append}, 250000, 250005);
    CHECK(watts_in(dir / name) == numbers(0, 250005));
    CHECK(std::filesystem::file_size(dir / name) < 250000 * 10);
  }
}

TEST_CASE("log: what cannot be appended to is left as it was") {
  const TempDir dir;
  for (const auto& [name, content, message] : std::vector<std::array<std::string, 3>>{
           {"a.csv", "time,cpu_W\n1.000000,5\n2.0", "its column 2 is 'cpu_W', but would now be 'line0_W'"},
           {"b.csv", "time,line0_W,sum_W\n", "its column 3 is 'sum_W', but would now be absent"},
           {"c.csv", "notes with no line end", "its column 1 is 'notes with no line end'"},
           {"d.csv.gz", "time,line0_W\n", "is damaged"},
       }) {
    const std::string path = dir.write(name, content);
    check_contains(refusal_of([&] { write_rows({.path = path, .if_exists = IfExists::append}, 5, 6); }), message);
    CHECK(slurp(path) == content);
  }
  const std::string later = dir.write("later.csv", "time,line0_W\n9.000000,9\n");
  CHECK_THROWS_AS(write_rows({.path = later, .if_exists = IfExists::append}, 9, 10), Error);
  CHECK(watts_in(later) == numbers(9, 10));
}

TEST_CASE("log: rotation by time and by size loses no row") {
  const TempDir dir;
  write_rows({.path = dir / "time.csv.zst", .rotate_after = 25s}, 3, 63);
  CHECK(watts_in(dir / "time.part0001.csv.zst") == numbers(3, 28));
  CHECK(watts_in(dir / "time.part0002.csv.zst") == numbers(28, 53));
  CHECK(watts_in(dir / "time.part0003.csv.zst") == numbers(53, 63));

  LogOptions by_size{.path = dir / "size.csv", .rotate_bytes = 1000};
  write_rows(by_size, 0, 200);
  check_contains(refusal_of([&] { write_rows(by_size, 0, 1); }), "size.part0003.csv exists");
  by_size.if_exists = IfExists::append;
  write_rows(by_size, 200, 400);
  std::vector<double> all;
  for (const int part : existing_parts(by_size.path)) {
    CHECK(std::filesystem::file_size(part_path(by_size.path, part)) <= 1000);
    for (const double watts : watts_in(part_path(by_size.path, part))) all.push_back(watts);
  }
  CHECK(all == numbers(0, 400));

  by_size.if_exists = IfExists::replace;
  write_rows(by_size, 0, 5);
  CHECK(existing_parts(by_size.path) == std::vector{1});
  CHECK(watts_in(dir / "size.part0001.csv") == numbers(0, 5));
}

TEST_CASE("log: a changed digit in a zstd log fails its checksum") {
  const TempDir dir;
  write_rows({.path = dir / "log.csv.zst"}, 3, 6);
  CHECK(run({"zstd", "--test", dir / "log.csv.zst"}).status == 0);
  std::string bytes = slurp(dir / "log.csv.zst");
  // So little text is stored as it is.
  bytes.at(bytes.find(".000000") + 1) = '1';
  const std::string changed = dir.write("changed.csv.zst", bytes);
  CHECK(run({"zstd", "--test", changed}).status != 0);
  check_contains(run(program({"report", changed})).err, "is damaged");
}

}  // namespace powermeter::test
