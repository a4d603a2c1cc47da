#include <cmath>
#include <csignal>
#include <numeric>

#include <fmt/core.h>

#include "service/protocols/pmlib/spool.hpp"
#include "tests/service/pmlib_client.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/running_daemon.hpp"

namespace powermeter::test {
namespace {

/// Lines 0 to 3 read 10, 20, 30 and 40 W.
Arguments stair_load(const TempDir& dir) {
  return {"--noise", "0", "--load",
          "csv:" + dir.write("load.csv", "time,a_W,b_W,c_W,d_W\n" + log_rows(0, 1, 0.5, "10,20,30,40"))};
}

}  // namespace

TEST_SUITE_BEGIN("threads");

TEST_CASE("pmlib: a counter has its sets by line in both dialects") {
  const TempDir dir;
  const SimulatedMeter meter("lmg450", stair_load(dir));
  for (const bool has_floats : {false, true}) {
    RunningDaemon daemon(meter, {"--pmlib", "0", "--pmlib-watts", has_floats ? "float" : "double"});
    PmlibClient client(daemon, PmlibClient::create, has_floats);
    REQUIRE(client.create_counter("m", 0, false, "\x0A\x01") == 0);
    CHECK(client.ask(PmlibClient::stop) == -1);
    client.measure(PmlibClient::start, 0.1);
    CHECK(client.ask(PmlibClient::start) == 0);
    for (const auto op : {PmlibClient::start, PmlibClient::resume, PmlibClient::get}) CHECK(client.ask(op) == -1);
    sleep_seconds(0.3);
    CHECK(client.ask(PmlibClient::stop) == 0);
    client.measure(PmlibClient::resume, 0);

    const PmlibClient::Samples samples = client.get_samples();
    CHECK(samples.lines == 2);
    REQUIRE(samples.offsets.size() == 3);
    CHECK(samples.offsets[0] == 0);
    CHECK(samples.offsets[1] >= 5);
    CHECK(samples.offsets[2] > samples.offsets[1]);
    std::vector<double> expected(static_cast<std::size_t>(samples.offsets[2]), 20);
    expected.resize(2 * expected.size(), 40);
    CHECK(samples.watts == expected);
    CHECK(client.get_samples().watts == expected);
    CHECK(client.ask(PmlibClient::finalize) == 0);
    CHECK(client.take_rest().empty());

    PmlibClient total(daemon, PmlibClient::create, has_floats);
    REQUIRE(total.create_counter("m", 10, true) == 0);
    total.measure(PmlibClient::start, 0.2);
    const PmlibClient::Samples sums = total.get_samples();
    CHECK(sums.lines == 4);
    CHECK(sums.watts == std::vector<double>(static_cast<std::size_t>(sums.offsets.at(1)), 100));

    PmlibClient reader(daemon, PmlibClient::read, has_floats);
    REQUIRE(reader.put("m").put(0).take() == 0);
    for (int reading = 0; reading < 4; ++reading) {
      REQUIRE(reader.take() == 4);
      for (const double watts : {10, 20, 30, 40}) CHECK(reader.take_watts() == watts);
      if (has_floats) reader.put(1);
    }
    CHECK(reader.put(0).take_rest().size() % (has_floats ? 20 : 36) == 0);
    CHECK(daemon.process().stop(SIGTERM).status == 0);
  }
}

TEST_SUITE_END();

TEST_SUITE_BEGIN("live");

TEST_CASE("pmlib: devices are listed and described") {
  const SimulatedMeter board("ardupower");
  const std::string table =
      board.dir().write("two.csv", "line,name,voltage,slope,offset\n0,cpu,12,70,2\n2,disk,5,70,2\n");
  const std::string config =
      board.dir().write("meters.conf", fmt::format("[Rack]\ndevice = lmg450\nport = sim\nlines = 0\n"
                                                   "[Board]\ndevice = ardupower\nport = {}\ncalibration = {}\n",
                                                   board.port(), table));
  const RunningDaemon daemon(program({"serve", "--config", config, "--pmlib", "0", "--host-name", "node7"}));

  PmlibClient list(daemon, PmlibClient::list);
  REQUIRE(list.take() == 2);
  CHECK(list.take_text() == "Board");
  CHECK(list.take_text() == "Rack");

  PmlibClient info(daemon, PmlibClient::info);
  CHECK(info.put("Rack").take() == 20);
  CHECK(info.take() == 1);
  CHECK(info.take_text() == "Rack");

  CHECK(PmlibClient(daemon, PmlibClient::info).put("Other").take() == -1);
  CHECK(PmlibClient(daemon, PmlibClient::info).put(1 << 30).take() == -1);
  CHECK(PmlibClient(daemon, PmlibClient::read).put("Other").put(1).take() == -1);
  CHECK(PmlibClient(daemon, PmlibClient::create).create_counter("Other", 0, false) == -1);
  CHECK(PmlibClient(daemon, PmlibClient::create).create_counter("Rack", 21, false) == -1);
  CHECK(PmlibClient(daemon, 77).take() == -1);
  PmlibClient hasty(daemon, PmlibClient::read);
  CHECK(hasty.put("Rack").put(21).take() == -2);
  CHECK(hasty.take() == 20);

  PmlibClient counter(daemon, PmlibClient::create);
  REQUIRE(counter.create_counter("Board", 0, false, "\x04") == 0);
  PmlibClient status(daemon, PmlibClient::status);
  std::string said;
  for (const char field : std::string_view("i"
                                           "siiis"
                                           "isfs"
                                           "isfs"
                                           "isfs"
                                           "iisii"
                                           "siii"
                                           "isfss"
                                           "i")) {
    said += field == 's' ? status.take_text()
                         : fmt::format("{}", field == 'f' ? status.take<float>() : 1.0 * status.take());
    said += '|';
  }
  CHECK(said ==
        "2|Board|3840|3|0|node7|0|cpu|12||1||0|not read|2|disk|5||1|1|127.0.0.1|1|2|"
        "Rack|20|1|1|0|line0|0||line0|0|");
  CHECK(status.take_rest().empty());
}

TEST_CASE("pmlib: a lower frequency keeps the energy of bursts") {
  const SimulatedMeter meter("ardupower", {"--load", "square:0,100,0.1s"});
  const RunningDaemon daemon(meter, {"--pmlib", "0"});
  PmlibClient client(daemon, PmlibClient::create);
  REQUIRE(client.create_counter("m", 10, false, "\x01") == 0);
  client.measure(PmlibClient::start, 1);
  const std::vector<double> watts = client.get_samples().watts;
  REQUIRE(watts.size() >= 10);
  for (const double mean : std::span(watts).first(9)) CHECK(mean == near(50, 0.06));

  // A burst at the very end, which the last sample has few frames for.
  meter.inject("load constant:10");
  daemon.wait_for_rows(0.2);
  PmlibClient slow(daemon, PmlibClient::create);
  PmlibClient full(daemon, PmlibClient::create);
  REQUIRE(slow.create_counter("m", 1, false, "\x01") == 0);
  REQUIRE(full.create_counter("m", 0, false, "\x01") == 0);
  const auto tell_both = [&](PmlibClient::Op op) {
    slow.put(op);
    CHECK(full.ask(op) + slow.take() == 0);
  };
  tell_both(PmlibClient::start);
  sleep_seconds(1);
  meter.inject("load constant:100");
  sleep_seconds(0.2);
  tell_both(PmlibClient::stop);
  const auto mean_of = [](const std::vector<double>& samples) {
    return std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(samples.size());
  };
  CHECK(mean_of(slow.get_samples().watts) == near(mean_of(full.get_samples().watts), 0.01));
}

TEST_CASE("pmlib: a hole keeps its length and gives no number") {
  const SimulatedMeter meter("lmg450", {"--load", "constant:10", "--noise", "0"});
  const RunningDaemon daemon(meter, {"--pmlib", "0"});
  PmlibClient client(daemon, PmlibClient::create);
  REQUIRE(client.create_counter("m", 0, false, "\x01") == 0);
  PmlibClient slow(daemon, PmlibClient::create);
  REQUIRE(slow.create_counter("m", 1, false, "\x01") == 0);
  CHECK(slow.ask(PmlibClient::start) == 0);
  const double before_start = daemon.now();
  CHECK(client.ask(PmlibClient::start) == 0);
  const double after_start = daemon.now();
  meter.inject("unplug=1.2s");
  wait_until("the meter's return", [&] { return daemon.health().number("reconnects") == 1; });
  const double before_stop = daemon.wait_for_rows(0.3);
  CHECK(client.ask(PmlibClient::stop) == 0);
  const double after_stop = daemon.now();
  const std::vector<double> watts = client.get_samples().watts;
  CHECK(static_cast<double>(watts.size()) >= 20 * (before_stop - after_start) - 2);
  CHECK(static_cast<double>(watts.size()) <= 20 * (after_stop - before_start) + 2);
  CHECK(std::count_if(watts.begin(), watts.end(), [](double value) { return std::isnan(value); }) >= 20);
  CHECK(watts.back() == 10);
  CHECK(slow.ask(PmlibClient::stop) == 0);
  CHECK(std::isnan(slow.get_samples().watts.at(0)));
}

TEST_SUITE_END();

TEST_CASE("pmlib: samples come back from the spool line after line") {
  const TempDir dir;
  for (const int samples : {0, 1, 1024, 2500}) {
    service::SpoolRoom room{.most = 1000000};
    service::Spool spool(2, dir.path(), room);
    for (int sample = 0; sample < samples; ++sample) spool.add(std::array{1.0 * sample, 1.0 * (samples + sample)});
    std::vector<double> given;
    spool.for_each_piece([&](std::span<const double> piece) { given.insert(given.end(), piece.begin(), piece.end()); });
    std::vector<double> expected(2 * static_cast<std::size_t>(samples));
    std::iota(expected.begin(), expected.end(), 0);
    CHECK(given == expected);
  }
}

}  // namespace powermeter::test
