// Compressing and thinning the store, and its limits.

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <filesystem>

#include <fmt/core.h>

#include "drivers/base/directory.hpp"
#include "service/store/cursor.hpp"
#include "tests/service/past.hpp"
#include "tests/support/running_daemon.hpp"

namespace powermeter::test {
namespace {

using namespace std::chrono_literals;

std::size_t count_in_form(const std::string& folder, StoredLog::Form form) {
  const std::vector<StoredLog> logs = list_stored_logs(folder);
  return static_cast<std::size_t>(
      std::count_if(logs.begin(), logs.end(), [&](const StoredLog& log) { return log.form == form; }));
}

std::size_t count_rows(const service::History& history) {
  std::size_t rows = 0;
  for (service::Cursor cursor(history, {}); const auto stretch = cursor.next();) rows += stretch->batch.rows();
  return rows;
}

/// A daemon with no meter, on a store whose folder "m" is a copy of this one, `seconds` after `log_epoch`.
RunningDaemon serve_copy(const std::string& folder, const TempDir& dir, double seconds, const Arguments& options) {
  std::filesystem::create_directories(dir / "store");
  if (!folder.empty()) std::filesystem::copy(folder, dir / "store/m");
  dir.write("skew", fmt::format("{:.0f}", log_epoch + seconds - static_cast<double>(std::time(nullptr))));
  return RunningDaemon(
      program({"serve", "--device", "lmg450", dir / "absent", "--name", "m", "--store", dir / "store"}) + options,
      {.environment = {"LD_PRELOAD=" POWERMETER_SHIM, "SHIM_DIR=" + dir.path()}});
}

}  // namespace

TEST_CASE("store: a compressed log is the same text and gives the same windows") {
  Past past(true);
  past.add(800, true);
  past.history().close();
  const std::string first = past.logs().front();
  const std::string text = slurp(first);
  CHECK(tidy({&past.history()}, {}, 1e4, true).empty());
  CHECK(count_in_form(past.dir.path(), StoredLog::Form::plain) == 0);
  CHECK(run({"zstd", "-dc", first + ".zst"}).out == text);
  for (int round = 0; round < 2; ++round, past.reopen()) {
    past.check_windows(20);
    CHECK(count_rows(past.history()) == past.table.rows.size());
  }
  CHECK(past.messages.empty());
  CHECK(report_of({past.dir.path()}).number("joules") == near(joules_between(past.table, -1, past.seconds)));
}

TEST_CASE("store: a damaged frame costs only its own rows and gives no wrong one") {
  Past past(true);
  past.schema = std::make_shared<Schema>(schema_of("ardupower", 16));
  for (int batch = 0; batch < 80; ++batch) {
    Rows rows;
    while (rows.size() < 100) rows.times.push_back(after_epoch(past.seconds += 0.002));
    rows.values.assign(1600, 10.125 + batch);
    past.history().add(past.schema, rows.view(16));
  }
  past.history().close();
  tidy({&past.history()}, {}, 1e4, true);
  std::string bytes = slurp(past.logs().front());
  bytes[bytes.size() / 2] ^= 1;
  past.dir.write(std::filesystem::path(past.logs().front()).filename().string(), bytes);
  past.reopen();
  std::size_t rows = 0;
  std::size_t losses = 0;
  for (service::Cursor cursor(past.history(), after_epoch(0)); const auto stretch = cursor.next();) {
    rows += stretch->batch.rows();

    losses += stretch->is_loss_damage ? 1 : 0;
    CHECK(stretch->batch.value(0, 15) ==
          10.125 + std::floor(seconds_between(after_epoch(0.001), stretch->batch.times[0]) / 0.2));
  }
  CHECK(losses == 1);
  CHECK(rows > 5000);
  CHECK(rows < 8000);
}

TEST_CASE("store: means keep each line's joules and coverage") {
  Past past(true);
  past.add(800, true);
  const MeterSums before = past.sum(-1, past.seconds);
  for (const double now : {past.seconds, past.seconds + 120, 1e4}) {
    CHECK(tidy({&past.history()}, {200s}, now).empty());
    for (int round = 0; round < 2; ++round, past.index(), past.reopen()) {
      const MeterSums after = past.sum(-1, past.seconds);
      const JsonObject report = report_of({past.dir.path()});
      for (std::size_t line = 0; line < 3; ++line) {
        CHECK(after.lines[line].joules() == near(before.lines[line].joules(), 1e-7));
        CHECK(after.lines[line].measured == near(before.lines[line].measured, 1e-7));
        CHECK(after.lines[line].estimated == near(before.lines[line].estimated, 1e-6));
        CHECK(report.number(fmt::format("lines/{}/joules", line)) == near(before.lines[line].joules(), 1e-7));
      }
      CHECK(report.text("peak_watts") == "null");
    }
  }
  CHECK(count_rows(past.history()) < past.table.rows.size() / 15);
  CHECK(past.messages.empty());
  tidy({&past.history()}, {200s, 1h}, 1e4);
  CHECK(list_directory(past.dir.path()).size() == 1);
}

TEST_CASE("store: a reader goes on while its logs change their form") {
  Past past(true);
  past.add(800, false);
  service::Cursor cursor(past.history(), {});
  std::size_t rows = cursor.next().value().batch.rows();
  tidy({&past.history()}, {}, 1e4, true);
  while (const auto stretch = cursor.next()) rows += stretch->lost_after ? 0 : stretch->batch.rows();
  CHECK(rows == past.table.rows.size());
}

TEST_CASE("store: means take at most half of a size that is too small") {
  Past past(true);
  past.add(3000, false);
  const service::Retention retention{.bytes = 200000};
  tidy({&past.history()}, retention, 1e4);
  const service::Store::Health health = past.history().store()->health();
  CHECK(health.bytes <= retention.bytes);
  CHECK(health.means_bytes > 20000);
  CHECK(count_in_form(past.dir.path(), StoredLog::Form::plain) >= 1);
}

TEST_CASE("store: SIGKILL while it compresses and thins loses and doubles nothing in real time" *
          doctest::test_suite("plain")) {
  Past original(true);
  original.add(2500, true);
  original.history().close();
  const double joules = joules_between(original.table, -1, original.seconds);
  const auto open_copy = [](const TempDir& dir) {
    const EventSink fail = [](const Event& event) { FAIL(event.message); };
    auto history = std::make_unique<service::History>(
        std::make_unique<service::Store>(dir.path(), "port", service::SegmentLimits{}, fail), 0);
    history->open(Time::max());
    return history;
  };
  sim::Random random(16);
  Nanos whole_work = forever;
  int kills_midway = 0;
  for (int round = 0; kills_midway < 50; ++round) {
    REQUIRE(round < 500);
    const TempDir dir;
    std::filesystem::copy(original.dir.path(), dir.path());
    const Nanos began = boot_time();
    const pid_t worker = ::fork();
    REQUIRE(worker >= 0);
    if (worker == 0) {
      const auto history = open_copy(dir);
      tidy({history.get()}, {}, 1e4, true);
      tidy({history.get()}, {1s}, 1e4, true);
      ::_exit(0);
    }
    if (round > 0) {
      sleep_seconds(random.between(0, to_seconds(whole_work)));
      ::kill(worker, SIGKILL);
    }
    int status = 0;
    ::waitpid(worker, &status, 0);
    if (!WIFSIGNALED(status)) whole_work = std::min(whole_work, boot_time() - began);
    kills_midway += WIFSIGNALED(status) && count_in_form(dir.path(), StoredLog::Form::compressed) > 0 ? 1 : 0;

    CHECK(report_of({dir.path()}).number("joules") == near(joules, 1e-7));
    const auto history = open_copy(dir);
    CHECK(sum_window(*history, {after_epoch(-1), after_epoch(2e3)}, original.schema->columns).total.joules() ==
          near(joules, 1e-7));
    CHECK(list_stored_logs(dir.path()).size() == original.logs().size());
    for (const std::filesystem::path& path : list_directory(dir.path())) CHECK(path.extension() != ".unfinished");
  }
}

TEST_CASE("store: a crash between the new form and the removal of the old leaves one") {
  Past past(true);
  past.add(300, false);
  past.history().close();
  const std::filesystem::path first = past.logs().front();
  const std::string text = slurp(first);
  for (const Micros keep : {Micros(100h), Micros(1s)}) {
    tidy({&past.history()}, {keep}, 1e4, true);
    past.dir.write(first.filename().string(), text);
    CHECK(report_of({past.dir.path()}).number("joules") == near(joules_between(past.table, -1, past.seconds), 1e-7));
    past.reopen();
    CHECK(list_stored_logs(past.dir.path()).size() == past.logs().size());
    CHECK(Past::joules_of(past.sum(-1, past.seconds)) == near(joules_between(past.table, -1, past.seconds), 1e-7));
  }
}

TEST_CASE("report: a part of a store's folder is told from the whole") {
  Past past(true);
  past.add(800, false);
  tidy({&past.history()}, {}, 1e4, true);
  const Outcome part = run({"sh", "-c", "$0 report $1/*.csv --strict", program({})[0], past.dir.path()});
  CHECK(part.status == 3);
  check_contains(part.err, "has 4 logs more, which are left out");
  const Outcome all = run({"sh", "-c", "$0 report $1/*.csv* --json -", program({})[0], past.dir.path()});
  CHECK_FALSE(contains(all.err, "left out"));
  CHECK(JsonObject::parse(all.out).number("joules") == near(joules_between(past.table, -1, past.seconds)));
  CHECK(report_of({past.dir.path() + "/", "--from", "-10s"}).number("joules") ==
        near(joules_between(past.table, past.seconds - 10, past.seconds), 1e-6));
  check_contains(run(program({"report", past.dir.path(), past.logs().back()})).err, "given twice");
}

TEST_CASE("serve: every route takes the means of old rows with the newer rows") {
  Past past(true);
  past.add(800, true);
  past.history().close();
  const TempDir dir;
  const RunningDaemon daemon = serve_copy(past.dir.path(), dir, past.seconds + 60, {"--keep", "250s", "--compress"});
  wait_until("the means", [&] { return count_in_form(dir / "store/m", StoredLog::Form::plain) == 0; });
  const double means_until = daemon.health().number("store/means_until") - log_epoch;
  CHECK(means_until == near(200, 0.02));

  const double joules = joules_between(past.table, -1, past.seconds);
  const JsonObject energy = daemon.get("energy").json();
  CHECK(energy.number("joules") == near(joules, 1e-7));
  CHECK(energy.text("peak_watts") == "null");
  const std::string samples = dir.write("samples.csv", daemon.get("samples").body);
  for (const JsonObject& report : {report_of({daemon.url()}), report_of({samples}), report_of({dir / "store"})}) {
    CHECK(report.number("joules") == near(joules, 1e-7));
    CHECK(report.number("coverage") == near(energy.number("coverage"), 1e-6));
  }
  // The edges of a window are as sharp as the rows that are left there.
  const std::string route = "energy?" + window(log_epoch + 50.3, log_epoch + 300.02);
  CHECK(report_of({daemon.url(), "--from", "1772366450.3", "--to", "1772366700.02"}).number("joules") ==
        near(daemon.get(route).json().number("joules"), 1e-7));
  CHECK(daemon.get("energy?" + window(log_epoch + 300, log_epoch + 301)).json().number("joules") ==
        near(joules_between(past.table, 300, 301)));
  CHECK(daemon.get("samples?every=0.5s").status == 400);
  check_contains(daemon.get("stream?from=0s", {"--max-time", "1"}).body, "the daemon does not have these rows");
  CHECK(daemon.get("outline?points=10").json().text("pieces/0/peak_watts") == "null");
}

TEST_CASE("serve: a store remembers its limits and one that does not keeps all it has") {
  Past past(true);
  past.add(300, false);
  past.history().close();
  const TempDir dir;
  const auto keep_days = [&](const std::string& folder, const Arguments& options, const char* message) {
    RunningDaemon daemon = serve_copy(folder, dir, 100 * 86400 - 5, options);
    wait_until("its room", [&] { return contains(daemon.process().err(), "days of full rows"); });
    const JsonObject health = daemon.health();
    CHECK(health.number("store/days_of_full_rows") > 1);
    check_contains(daemon.process().stop(SIGTERM).err, message);
    CHECK(count_in_form(dir / "store/m", StoredLog::Form::plain) == past.logs().size());
    return health.number("store/keep_seconds") / 86400;
  };
  CHECK(keep_days(past.dir.path(), {}, "takes some that hold all it has: rows for 100 days") == 100);
  CHECK(keep_days({}, {"--keep", "365d", "--keep-size", "50GB"}, "rows for 365 days") == 365);
  CHECK(keep_days({}, {}, "within 50 GB") == 365);
  dir.write("store/m/limits", "{\"keep_seconds\": 1, \"keep_");
  CHECK(keep_days({}, {}, "hold all it has") == 100);
}

TEST_CASE("serve: a store with compressed logs and means opens whole") {
  const TempDir dir;
  const RunningDaemon daemon =
      serve_copy(POWERMETER_SOURCE_DIR "/tests/samples/store-packed/m", dir, 1798585260 - log_epoch, {});
  const JsonObject energy = daemon.get("energy").json();
  CHECK(energy.number("joules") == near(80 * energy.number("seconds"), 1e-6));
  CHECK(energy.number("seconds") == near(8.7024, 1e-3));
  CHECK(report_of({dir / "store/m"}).number("joules") == near(energy.number("joules"), 1e-4));
  CHECK(daemon.health().number("store/keep_means_seconds") == 7 * 86400);
  CHECK(daemon.health().text("store/means_until") != "null");
}

}  // namespace powermeter::test
