// The daemon's routes, and clients that misbehave.

#include <csignal>
#include <ctime>
#include <list>

#include <fmt/core.h>

#include "drivers/base/text.hpp"
#include "drivers/transport/tcp.hpp"
#include "firmware_sim/random.hpp"
#include "service/protocols/net/network.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/running_daemon.hpp"

namespace powermeter::test {
namespace {

std::string status_line(int port, std::string_view request) {
  const Socket socket(port);
  socket.send(request);
  return socket.receive(12);
}

/// The rows of a stream, as the table with that header.
Table rows_of_stream(const std::string& header, std::string_view stream) {
  std::string csv = header + '\n';
  for (const std::string_view line : split(stream, '\n')) {
    if (line.starts_with('[') && line.ends_with(']')) csv.append(line.substr(1, line.size() - 2)) += '\n';
  }
  return Table::parse(csv);
}

}  // namespace

TEST_SUITE_BEGIN("threads");

TEST_CASE("http: samples and energy and the stream are the meter's own in real time") {
  SimulatedMeter meter("ardupower", {"--load", "square:20,60,0.3s"});
  RunningDaemon daemon(meter, {"--lines", "0-11", "--store", meter.dir() / "store"});
  const double from = daemon.now();
  const double to = daemon.wait_for_rows(1.5);
  const Table all = daemon.get("samples").table();
  const Table part = daemon.get("samples?" + window(from, to)).table();
  CHECK(part.rows.back()[0] == to);
  CHECK(part.rows.front()[0] > from);
  CHECK(part.rows.front()[0] < from + 0.002);

  const JsonObject energy = daemon.get("energy?" + window(from, to)).json();
  CHECK(energy.number("joules") == near(joules_between(all, from, to), 1e-5));
  CHECK(energy.number("coverage") == 1);
  CHECK(energy.number("rows") == static_cast<double>(part.rows.size()));
  CHECK(energy.list("warnings").empty());

  const Table sums = daemon.get("samples?lines=line2,0&sum=yes&" + window(from, to)).table();
  CHECK(sums.header == "time,line0_W,line2_W,sum_W");
  CHECK(sums.rows[7][3] == near(part.rows[7][1] + part.rows[7][3]));
  const Table only = daemon.get("samples?sum=only&" + window(from, to)).table();
  CHECK(only.header == "time,sum_W");
  CHECK(joules_between(only, from + 0.1, to) == near(joules_between(all, from + 0.1, to), 1e-7));
  const Table means = daemon.get("samples?every=0.25s&" + window(from, to)).table();
  const auto [first, fourth] = std::pair(means.rows[0][0], means.rows[3][0]);
  CHECK(sums_between(means, 1, first, fourth).joules == near(sums_between(all, 1, first, fourth).joules, 1e-4));

  const Answer stream = daemon.get(fmt::format("stream?from={:.6f}", from), {"--max-time", "1", "--no-buffer"});
  CHECK(stream.body.starts_with(R"({"type":"start")"));
  check_contains(stream.body, R"("type":"status")");
  Table streamed = rows_of_stream(all.header, stream.body);
  REQUIRE(streamed.rows.size() > part.rows.size());
  CHECK(std::equal(part.rows.begin(), part.rows.end(), streamed.rows.begin()));

  const Match match = Match::of(streamed, meter.truth());
  CHECK(match.wrong_row_times.empty());
  CHECK(match.frames_skipped() == 0);
}

TEST_CASE("http: clients that stall or vanish or send rubbish change nothing for another") {
  SimulatedMeter meter("ardupower");
  RunningDaemon daemon(meter, {"--pmlib", "0"});
  Child honest(program({"stream", daemon.url(), "--strict"}));
  wait_until("rows", [&] { return honest.out().size() > 1000; });
  const std::size_t descriptors = daemon.process().open_descriptors();
  {
    const std::string request = "GET /api/v1/meters/m/stream?from=0s HTTP/1.1\r\n\r\n";
    sim::Random random(3);
    std::list<Socket> stalled;
    for (int round = 0; round < 20; ++round) {
      stalled.emplace_back(daemon.port()).send(request);
      stalled.emplace_back(daemon.port()).send(request.substr(0, 20));
      Socket vanishing(daemon.port());
      vanishing.send(request);
      CHECK(vanishing.receive(12) == "HTTP/1.1 200");
      vanishing.reset();
      std::string rubbish;
      while (rubbish.size() < 3000) rubbish += static_cast<char>(random.byte());
      CHECK(status_line(daemon.port(), rubbish + "\r\n\r\n") == "HTTP/1.1 400");
      Socket(daemon.pmlib_port()).send(rubbish);
    }
    daemon.wait_for_rows(2);
  }
  wait_until("the connections to be closed", [&] { return daemon.process().open_descriptors() <= descriptors; });
  const Outcome outcome = honest.stop(SIGTERM);
  CHECK(outcome.status == 0);
  CHECK(daemon.health().number("gaps") == 0);
  CHECK(daemon.process().stop(SIGTERM).status == 0);
  const Match match = Match::of(Table::parse(outcome.out), meter.truth());
  CHECK(match.frame_of_row.size() > 900);
  CHECK(match.wrong_row_times.empty());
  CHECK(match.frames_skipped() == 0);
}

TEST_SUITE_END();

TEST_SUITE_BEGIN("live");

TEST_CASE("http: a bad request is told what is wrong") {
  const SimulatedMeter meter("lmg450");
  const RunningDaemon daemon(meter);
  daemon.wait_for_rows(0.1);
  struct Case {
    std::string route;
    int status;
    std::string message;
    Arguments options{};
  };
  for (const Case& bad : std::vector<Case>{
           {"energy?form=0s", 400, "no parameter 'form'"},
           {"energy?from=0s&from=1s", 400, "given twice"},
           {"energy?from=yesterday", 400, "from: "},
           {"energy?from=now&to=0s", 400, "is after to"},
           {"energy?from=2020-01-01T00:00Z", 400, "limit of 400 days"},
           {"energy?lines=gpu", 400, "gpu"},
           {"samples?sum=1", 400, "yes, no or only"},
           {"samples?every=1ms", 400, "the meter's period"},
           {"outline?points=10001", 400, "10,000"},
           {"%zz", 400, "percent sign"},
           {"../../../../../etc/passwd", 404, "no such route"},
           {"markers", 405, "POST"},
           {"energy", 405, "GET", {"-d", "x"}},
           {"markers", 400, "expected JSON", {"-d", "solve"}},
           {"markers", 400, "needs a label", {"-d", "{}"}},
           {"markers", 400, "'egde'", {"-d", R"({"label": "a", "egde": "end"})"}},
           {"markers", 400, "is not between", {"-d", "{\"label\": \"a\"}\n{\"label\": \"b\", \"time\": 5}"}},
           {"markers", 403, "another site", {"-d", R"({"label": "a"})", "-H", "Origin: http://other.example"}},
           {"markers", 403, "another site", {"-d", R"({"label": "a"})", "-H", "Sec-Fetch-Site: cross-site"}},
           {"energy", 403, "--allow-host evil.example", {"-H", "Host: Evil.example:6527"}},
           {"markers", 413, "64 KiB", {"-d", std::string(70000, ' ')}},
           {"energy", 431, "8 KiB", {"-H", "Cookie: " + std::string(9000, 'c')}},
       }) {
    CAPTURE(bad.route);
    const Answer answer = daemon.get(bad.route, bad.options);
    CHECK(answer.status == bad.status);
    check_contains(JsonObject::parse(answer.body).text("error"), bad.message);
    const std::map<int, std::string> codes{{400, "bad_input"},          {403, "forbidden"}, {404, "not_found"},
                                           {405, "method_not_allowed"}, {413, "too_large"}, {431, "too_large"}};
    CHECK(JsonObject::parse(answer.body).text("code") == codes.at(bad.status));
  }
  check_contains(fetch(daemon.url("/api/v1/meters/n")).body, "no meter 'n', only m");
  CHECK_FALSE(contains(daemon.get("events").body, "marker"));

  const Socket pipelined(daemon.port());
  pipelined.send("HEAD /api/v1/meters/m/stream HTTP/1.1\r\n\r\nGET /api/v1/meters/M/samples?lines=0 HTTP/1.0\r\n\r\n");
  check_contains(pipelined.receive(), "\r\n\r\ntime,line0_W\n");
}

TEST_CASE("http: past the limit of connections the longest idle one gives way" * doctest::test_suite("plain")) {
  const SimulatedMeter meter("lmg450");
  const RunningDaemon daemon(meter);
  std::list<Socket> clients;
  const auto begin_stream = [&] {
    clients.emplace_back(daemon.port()).send("GET /api/v1/meters/m/stream HTTP/1.1\r\n\r\n");
    return clients.back().receive(12) == "HTTP/1.1 200";
  };
  const Socket idle(daemon.port());
  for (int client = 0; client < 256; ++client) REQUIRE(begin_stream());
  CHECK(idle.receive().empty());
  CHECK_FALSE(begin_stream());
  clients.clear();
  wait_until("room", [&] { return fetch(daemon.url("/metrics")).status == 200; });
  CHECK(daemon.metric(R"(connections_refused_total{protocol="http"})") >= 1);
}

TEST_CASE("http: a request must call the machine by one of its names") {
  const SimulatedMeter meter("lmg450");
  const auto status = [](const RunningDaemon& daemon, const std::string& host, const char* path = "/api/v1/meters") {
    return fetch(daemon.url(path), {"-H", "Host: " + host, "-H", "Authorization: Bearer s3cret"}).status;
  };
  std::optional<RunningDaemon> daemon(std::in_place, meter, Arguments{"--allow-host", "Power.example.org"});
  for (const std::string& host :
       Arguments{"localhost:1", "LOCALHOST.", "127.0.0.1", "[::1]:6527", short_host_name(), "power.example.org:80"})
    CHECK_MESSAGE(status(*daemon, host) == 200, host);
  for (const std::string& host : Arguments{"evil.example", "localhost.evil.example", "127.0.0.1.evil.example",
                                           "203.0.113.9", "power.example.org.evil.example"}) {
    for (const char* const path : {"/", "/metrics", "/api/v1/meters"})
      CHECK_MESSAGE(status(*daemon, host, path) == 403, host);
  }
  CHECK(status_line(daemon->port(), "GET http://evil.example/metrics HTTP/1.1\r\nHost: localhost\r\n\r\n") ==
        "HTTP/1.1 403");
  const Socket absolute(daemon->port());
  absolute.send("GET HTTP://localhost:6527/api/v1/clock HTTP/1.0\r\n\r\n");
  const std::string answer = absolute.receive();
  check_contains(answer, "step_seconds");
  std::tm date{};
  REQUIRE(::strptime(answer.c_str(), "HTTP/1.1 200 OK\r\nDate: %a, %d %b %Y %T GMT\r\n", &date) != nullptr);
  CHECK(std::fabs(static_cast<double>(::timegm(&date)) - daemon->now()) < 60);

  daemon.emplace(meter, Arguments{"--allow", "127.0.0.0/8", "--http", "127.0.0.1:0"});
  CHECK(status(*daemon, "alias.example", "/metrics") == 200);
  CHECK(status(*daemon, "alias.example") == 403);
  daemon.emplace(meter.command("serve") + Arguments{"--token-file", meter.dir().write("token", "s3cret")});
  CHECK(status(*daemon, "alias.example") == 200);
  CHECK(fetch(daemon->url("/api/v1/meters"), {"-H", "Host: alias.example"}).status == 401);
}

TEST_CASE("http: with a token only its holders get data") {
  const TempDir dir;
  const RunningDaemon daemon(program({"serve", "--device", "lmg450", "sim", "--name", "m", "--token-file",
                                      dir.write("token", "\xEF\xBB\xBFs3cret\r\n")}));
  for (const char* const path : {"/metrics", "/api/v1/clock", "/api/v1/meters", "/api/v1/meters/m/samples"}) {
    for (const char* const wrong : {"", "Bearer", "Bearer s3cre", "Bearer s3crett", "Basic s3cret"})
      CHECK(fetch(daemon.url(path), {"-H", std::string("Authorization: ") + wrong}).status == 401);
    CHECK(fetch(daemon.url(path), {"-H", "Authorization: Bearer s3cret"}).status == 200);
  }
  const Arguments stream = program({"stream", daemon.url(), "--count", "2"});
  const Outcome without = run(stream);
  CHECK(without.status == 1);
  check_contains(without.err, "POWERMETER_TOKEN");
  CHECK(run(stream, {.environment = {"POWERMETER_TOKEN=s3cret"}}).status == 0);
}

TEST_CASE("http: other hosts get in only with --allow") {
  if (run({"unshare", "-rn", "true"}).status != 0) {
    MESSAGE("SKIPPED: there are no network namespaces");
    return;
  }
  // A network of its own, in which other hosts are more addresses of the loopback device.
  const std::string script = R"sh(
    ip link set lo up && for host in 10.1.0.1 10.1.0.2 10.2.0.2; do ip address add $host/32 dev lo; done
    "$0" serve --device lmg450 sim "$@" >/dev/null &
    ask() { curl --disable --silent --noproxy '*' --output /dev/null --write-out '%{http_code} ' --interface "$1" "$2"; }
    until ask 127.0.0.1 http://127.0.0.1:6527/ >/dev/null; do kill -0 $! || exit; sleep 0.05; done
    for host in 10.1.0.2 10.2.0.2; do ask $host http://10.1.0.1:6527/metrics; done
    kill $!; wait)sh";
  const auto statuses = [&](const Arguments& options) {
    return run(Arguments{"unshare", "-rn", "sh", "-c", script} + program(options)).out;
  };
  CHECK(statuses({}) == "000 000 ");
  CHECK(statuses({"--http", "0.0.0.0:6527"}) == "403 403 ");
  CHECK(statuses({"--allow", "10.1.0.0/16"}) == "200 403 ");
}

TEST_SUITE_END();

TEST_CASE("http: a network holds just its own addresses") {
  const auto holds = [](const char* network, const char* host) {
    return service::Network::parse(network).contains(service::Network::parse(host).address);
  };
  CHECK(holds("10.1.128.0/17", "10.1.255.255"));
  CHECK_FALSE(holds("10.1.128.0/17", "10.1.127.255"));
  CHECK(holds("0.0.0.0/0", "203.0.113.9"));
  CHECK_FALSE(holds("0.0.0.0/0", "fd00::1"));
  CHECK_FALSE(holds("::/0", "203.0.113.9"));
  CHECK(holds("fd00::/8", "fdff::1"));
  CHECK_FALSE(holds("10.1.0.2", "10.1.0.3"));
}

}  // namespace powermeter::test
