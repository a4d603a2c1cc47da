// A meter's history in this process, with made-up times.

#include "service/store/history.hpp"

#include <cmath>
#include <filesystem>

#include <fmt/core.h>

#include "analysis/energy/interval_sums.hpp"
#include "drivers/base/directory.hpp"
#include "drivers/recording/description.hpp"
#include "firmware_sim/random.hpp"
#include "service/store/cursor.hpp"
#include "service/store/energy_counters.hpp"
#include "service/store/history_slices.hpp"
#include "service/store/index.hpp"
#include "service/store/window_sums.hpp"
#include "tests/service/past.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::test {
namespace {

using namespace std::chrono_literals;

using service::Cursor;

struct Reading {
  std::size_t rows = 0;
  std::vector<Time> losses{};
};

Reading read_on(Cursor& cursor) {
  Reading reading;
  while (const std::optional<Cursor::Stretch> piece = cursor.next()) {
    reading.rows += piece->batch.rows();
    if (piece->lost_after) reading.losses.push_back(*piece->lost_after);
  }
  return reading;
}

}  // namespace

TEST_CASE("history: any window follows the energy rule across holes and logs") {
  for (const bool has_store : {true, false}) {
    Past past(has_store, has_store ? 20000 : 20000000);
    past.add(800, true);
    past.check_windows(60);
  }
}

TEST_CASE("history: the index and report agree on the store's logs") {
  Past past(true);
  past.add(800, true);
  past.history().close();
  REQUIRE(past.logs().size() > 3);
  const JsonObject report = report_of(past.logs() + Arguments{"--from", "1772366410.013", "--to", "1772366790.2"});
  const MeterSums sum = past.sum(10.013, 390.2);
  for (std::size_t line = 0; line < 3; ++line) {
    CHECK(sum.lines[line].joules() == near(report.number(fmt::format("lines/{}/joules", line))));
    CHECK(sum.lines[line].measured / 380.187e6 == near(report.number(fmt::format("lines/{}/coverage", line)), 1e-6));
  }
  CHECK(sum.lines[1].counted() < sum.lines[0].counted());
  CHECK(sum.lines[0].counted() < 380e6);
}

TEST_CASE("history: counters and pushed intervals hold every joule once") {
  Past past(false, 20000000);
  past.add(300, true);
  const double truth = joules_between(past.table, -1, past.seconds);
  double counted = 0;
  for (const auto& [name, line] : service::EnergyCounters(past.history()).at(Time::max())) counted += line.net_joules();
  CHECK(counted == near(truth));

  for (const std::chrono::microseconds every : {7ms, 10000ms}) {
    double pushed = 0;
    Time last{};
    const auto add = [&](const MeterSums& block) {
      pushed += Past::joules_of(block);
      REQUIRE(std::exchange(last, block.span.to) < block.span.to);
    };
    IntervalSums sums(3, every, IntervalSums::Edges::on_multiples);
    for_each_slice(past.history(), {{}, Time::max()}, past.schema->columns,
                   [&](const Slice& slice) { sums.add(slice, all_time, add); });
    sums.flush(add);
    CHECK(pushed == near(truth));
  }
}

TEST_CASE("history: a counter never falls and noise about zero adds nothing") {
  service::EnergyCounter counter;
  for (int step = 0; step < 1000; ++step) counter.add({step % 2 == 0 ? -0.25e6 : 0.25e6});
  CHECK(counter.joules == 0);
  counter.add({5e6});
  counter.add({-3e6});
  CHECK(counter.joules == 5);
  CHECK(counter.negative_joules == 2);
  CHECK(counter.net_joules() == 2);
}

TEST_CASE("history: an outline keeps the energy and the peak") {
  Past past(true);
  past.add(800, false);
  double peak = 0;
  for (const std::vector<double>& row : past.table.rows) peak = std::max(peak, row[1] + row[2] + row[3]);
  for (const std::size_t points : {3U, 500U}) {
    std::vector<MeterSums> pieces;
    outline_window(past.history(), {after_epoch(0), after_epoch(past.seconds)}, past.schema->columns, points,
                   [&](const MeterSums& piece) { pieces.push_back(piece); });
    CHECK(pieces.size() <= points + 1);
    CHECK(pieces.size() >= points * 2 / 3);
    MeterSums all = pieces.front();
    for (const MeterSums& piece : std::span(pieces).subspan(1)) all.merge(piece);
    CHECK(Past::joules_of(all) == near(joules_between(past.table, 0, past.seconds)));
    CHECK(all.total.most_watts == peak);
  }
}

TEST_CASE("history: a reader that falls behind misses nothing or is told") {
  for (const bool has_store : {true, false}) {
    Past past(has_store);
    past.add(1, false);
    Cursor cursor(past.history(), after_epoch(0));
    const std::size_t early_rows = read_on(cursor).rows;
    const Time paused = cursor.position();
    past.add(500, false);
    const Reading late = read_on(cursor);
    CHECK((early_rows + late.rows == past.table.rows.size()) == has_store);
    CHECK(late.losses == (has_store ? std::vector<Time>() : std::vector{paused}));
    CHECK(cursor.position() == after_epoch(past.seconds));
  }
}

TEST_CASE("store: what a crash leaves is repaired") {
  Past past(true);
  past.add(500, true);
  const std::vector<std::string> logs = past.logs();
  const auto append = [&](const std::string& path, const std::string& text) {
    past.dir.write(std::filesystem::path(path).filename().string(), slurp(path) + text);
  };
  SUBCASE("nothing but the missing summary") {}
  SUBCASE("a torn row") {
    append(logs.back(), "1772399999.000000,1,2,3");
  }
  SUBCASE("zeros") {
    for (const char* const suffix : {"", ".index", ".events.jsonl"}) append(logs.back() + suffix, std::string(4096, 0));
  }
  SUBCASE("no index") {
    for (const std::string& log : logs) std::filesystem::remove(log + ".index");
  }
  SUBCASE("half an index") {
    for (const std::string& log : std::span(logs).first(logs.size() - 1))
      std::filesystem::resize_file(log + ".index", std::filesystem::file_size(log + ".index") / 2);
  }
  SUBCASE("an empty log") {
    past.dir.write("20260301T130000.000000Z.csv", "");
  }
  past.reopen();
  CHECK(past.messages.empty());
  CHECK(past.logs() == logs);
  past.add(100, true);
  past.check_windows(20);
  Cursor cursor(past.history(), after_epoch(0));
  CHECK(read_on(cursor).rows == past.table.rows.size());
  CHECK(report_of(past.logs()).number("joules") == near(joules_between(past.table, -1, past.seconds)));
}

TEST_CASE("store: a damaged row is left out and its neighbours are kept") {
  // A cell, and a time that is years late, seconds late and early.
  for (const auto& [at, letter] : {std::pair{18U, 'x'}, {3U, '9'}, {9U, '7'}, {8U, '1'}}) {
    Past past(true);
    past.add(500, false);
    std::string text = slurp(past.logs().front());
    text[text.find("1772366450.000000,") + at] = letter;
    past.dir.write(std::filesystem::path(past.logs().front()).filename().string(), text);
    Cursor cursor(past.history(), after_epoch(0));
    const Reading reading = read_on(cursor);
    CHECK(reading.rows == past.table.rows.size() - 1);
    CHECK(reading.losses == std::vector{after_epoch(49.95)});
  }
}

TEST_CASE("store: rows that it lacks are still a loss after a restart") {
  Past past(true);
  past.add(500, false);
  const std::vector<service::Segment> segments = past.history().store()->segments({}, Time::max());
  std::filesystem::remove(segments.at(1).path);
  past.reopen();
  Cursor cursor(past.history(), after_epoch(0));
  CHECK(read_on(cursor).losses == std::vector{segments[0].last});
}

TEST_CASE("store: no event is lost to a burst or hidden by a disk that fails") {
  Past past(true);
  const auto add_markers = [&](int count) {
    for (int marker = 0; marker < count; ++marker) {
      past.history().add(service::StoredEvent::of(
          {.type = Event::Type::marker, .time = after_epoch(1), .message = std::to_string(marker)}));
    }
    return past.history().store_events();
  };
  const auto count_events = [&] {
    int notes = 0;
    past.history().for_each_event({{}, Time::max()}, [&](const service::StoredEvent& /*stored*/) { ++notes; });
    return notes;
  };
  // With no log yet, there is nowhere to write them.
  CHECK_FALSE(add_markers(3));
  CHECK(count_events() == 3);
  past.add(10, false);
  CHECK(add_markers(6000));
  past.reopen();
  CHECK(count_events() == 6003);
}

TEST_CASE("store: files that are not its own are left as they are") {
  Past past(true);
  past.add(500, false);
  past.history().close();
  const std::vector<std::string> logs = past.logs();
  const std::string notes = past.dir.write("notes.csv", "mine");
  std::filesystem::remove(logs[1] + ".events.jsonl");
  past.reopen();
  check_contains(past.messages, "left as it is");
  CHECK(past.logs().size() == logs.size() - 1);
  tidy({&past.history()}, {1s, 0s, 0});
  CHECK(past.logs().empty());
  CHECK(slurp(notes) == "mine");
  CHECK(std::filesystem::exists(logs[1]));
}

TEST_CASE("store: logs from a clock that was ahead are set aside") {
  Past past(true);
  past.add(500, false);
  const std::vector<std::string> logs = past.logs();
  past.reopen(after_epoch(150));
  check_contains(past.messages, "the clock is behind the store");
  CHECK(past.logs().size() == 1);
  REQUIRE(logs.size() == 3);
  for (const std::filesystem::path log : std::span(logs).subspan(1)) {
    for (const char* const suffix : {"", ".events.jsonl"})
      CHECK(std::filesystem::exists(past.dir / ("ahead/" + log.filename().string() + suffix)));
  }
}

TEST_CASE("store: retention takes the oldest logs of all meters") {
  Past old(true);
  Past young(true);
  young.seconds = 1000;
  old.add(800, false);
  young.add(800, false);
  const std::array stores{old.history().store(), young.history().store()};
  const auto bytes_on_disk = [&] {
    std::uint64_t bytes = 0;
    for (const Past* const past : {&old, &young}) {
      for (const std::filesystem::path& path : list_directory(past->dir.path())) bytes += file_size(path);
    }
    return bytes;
  };
  const std::size_t logs = young.logs().size();
  REQUIRE(old.logs().size() == 5);
  tidy({&old.history(), &young.history()}, {1750s, 0s}, 2000);
  CHECK(old.logs().size() == 3);
  CHECK(stores[0]->health().bytes + stores[1]->health().bytes == bytes_on_disk());

  const std::uint64_t limit = bytes_on_disk() - 1;
  tidy({&old.history(), &young.history()}, {1h, 0s, limit}, 2000);
  CHECK(old.logs().size() == 2);
  CHECK(young.logs().size() == logs);
  CHECK(bytes_on_disk() <= limit);

  tidy({&old.history(), &young.history()}, {1h, 0s, 0}, 2000);
  CHECK(old.logs().size() == 1);
  CHECK(young.logs().size() == 1);
}

TEST_CASE("store: a window across a change of lines has both by name") {
  Past past(true);
  past.add(50, false);
  const double changed = past.seconds;
  const Table before = std::exchange(past.table, {});
  const SchemaPtr three = std::exchange(past.schema, std::make_shared<Schema>(schema_of("lmg450", 1)));
  past.reopen();
  past.add(50, false);
  const Span all{after_epoch(0), after_epoch(past.seconds)};
  const std::vector<Line> lines = service::merge_columns(past.history().schemas(all));
  REQUIRE(lines.size() == 3);
  const MeterSums sum = sum_window(past.history(), all, lines);
  CHECK(Past::joules_of(sum) == near(joules_between(before, 0, changed) + joules_between(past.table, 0, 1e6)));
  CHECK(sum.lines[0].counted() / 1e6 == near(past.seconds));
  CHECK(sum.lines[2].counted() / 1e6 == near(changed));

  // A line that is new has no value for the pause before it.
  const double resumed = past.seconds += 0.6;
  past.schema = three;
  past.add(300, false);
  for (int round = 0; round < 2; ++round, past.reopen()) {
    const MeterSums later = sum_window(past.history(), {after_epoch(changed), after_epoch(past.seconds)}, lines);
    CHECK(later.lines[0].counted() / 1e6 == near(past.seconds - changed));
    CHECK(later.lines[2].counted() / 1e6 == near(past.seconds - resumed));
  }
}

TEST_CASE("store: a header of release 0.1 may lack an apostrophe") {
  Past past(true);
  Setup setup = setup_of("lmg450", 3);
  setup.lines.front().name = "+A1";
  past.schema = std::make_shared<Schema>(powermeter::schema_of(setup, 0.05));
  past.add(50, false);
  past.history().close();
  const std::string path = past.logs().front();
  std::string text = slurp(path);
  REQUIRE(text.starts_with("time,'+A1_W"));
  past.dir.write(std::filesystem::path(path).filename().string(), text.erase(5, 1));
  std::filesystem::remove(path + ".index");
  past.reopen();
  Cursor cursor(past.history(), after_epoch(0));
  CHECK(read_on(cursor).rows == past.table.rows.size());
}

}  // namespace powermeter::test
