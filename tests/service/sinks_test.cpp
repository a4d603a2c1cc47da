// Pushes and downloads, with servers and proxies that we did not write.

#include <sys/socket.h>

#include <csignal>

#include <fmt/core.h>

#include "drivers/base/host_clock.hpp"
#include "drivers/transport/tcp.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/running_daemon.hpp"
#include "tests/support/servers.hpp"

namespace powermeter::test {
namespace {

/// Debian's InfluxDB 1, with a database called "power".
class InfluxDb {
 public:
  explicit InfluxDb(const std::string& data_settings = "") { restart(data_settings); }

  void restart(const std::string& data_settings) {
    if (child_) child_->stop(SIGTERM);
    const std::string config = fmt::format(
        "reporting-enabled = false\nbind-address = \"{1}\"\n[meta]\ndir = \"{0}/meta\"\n"
        "[data]\ndir = \"{0}/data\"\nwal-dir = \"{0}/wal\"\n{3}\n[monitor]\nstore-enabled = false\n"
        "[http]\nbind-address = \"{2}\"\nmax-body-size = 20000\n",
        dir_.path(), backup_port_.address(), port_.address(), data_settings);
    child_.emplace(Arguments{server_program("influxd"), "-config", dir_.write("influxdb.conf", config)});
    wait_until("InfluxDB", [&] { return fetch(url() + "/ping").status == 204; });
    ask("CREATE DATABASE power");
  }

  [[nodiscard]] std::string url() const { return loopback_url(port_.number()); }

  JsonObject ask(const std::string& query) const {  // NOLINT(modernize-use-nodiscard)
    return fetch(url() + "/query?db=power", {"--data-urlencode", "q=" + query}).json();
  }

  [[nodiscard]] double joules(double from, double to) const {
    const JsonObject answer = ask(fmt::format(
        "SELECT sum(joules) FROM powermeter WHERE time > {:.0f}u AND time <= {:.0f}u", from * 1e6, to * 1e6));
    return answer.has("results/0/series/0/values/0/1") ? answer.number("results/0/series/0/values/0/1") : 0;
  }

 private:
  TempDir dir_;
  ReservedPort port_;
  ReservedPort backup_port_;
  std::optional<Child> child_;
};

std::string push_error(const RunningDaemon& daemon, int sink = 0) {
  std::string error;
  wait_until("a failed push", [&] {
    return (error = fetch(daemon.url("/api/v1/meters")).json().text(fmt::format("sinks/{}/error", sink))) != "null";
  });
  return error;
}

}  // namespace

TEST_SUITE_BEGIN("plain");

TEST_CASE("push: a new InfluxDB is filled over https in parts that it takes in real time") {
  const SimulatedMeter meter("ardupower");
  const Arguments store{"--store", meter.dir() / "store", "--lines", "0-7"};
  std::optional<RunningDaemon> daemon(std::in_place, meter, store);
  const InfluxDb influx;
  const std::string certificate = meter.dir() / "certificate.pem";
  REQUIRE(run({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj",
               "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", meter.dir() / "key.pem", "-out",
               certificate})
              .status == 0);
  const Nginx proxy(
      fmt::format(
          "ssl_certificate {}; ssl_certificate_key {}; client_max_body_size 100k; location / {{ proxy_pass {}; }}",
          certificate, meter.dir() / "key.pem", influx.url()),
      "ssl");
  const double to = daemon->wait_for_rows(0.5);
  daemon->process().stop(SIGTERM);

  const Arguments options = store + Arguments{"--backfill", "1h", "--influx",
                                              fmt::format("https://127.0.0.1:{}/write?db=power", proxy.port())};
  check_contains(push_error(daemon.emplace(meter, options)), "SSL_CERT_FILE");
  daemon->process().stop(SIGTERM);
  daemon.emplace(meter, options, ChildOptions{.environment = {"SSL_CERT_FILE=" + certificate}});
  wait_until("the points", [&] { return (sleep_seconds(0.2), influx.joules(to, to + 1000) > 0); });
  CHECK(influx.joules(0, to) == near(daemon->get(fmt::format("energy?to={:.6f}", to)).json().number("joules"), 1e-4));
  CHECK(daemon->metric(R"(push_rejected_batches_total{sink="influx"})") == 0);
  CHECK_FALSE(contains(run({"ldd", program({})[0]}).out, "curl"));
}

TEST_CASE("push: points that a limit refuses wait for the admin in real time") {
  const SimulatedMeter meter("lmg450");
  InfluxDb influx("max-series-per-database = 2");
  const RunningDaemon daemon(meter, {"--influx", influx.url() + "/write?db=power"});
  check_contains(push_error(daemon), "max-series-per-database");
  CHECK(daemon.metric(R"(push_up{sink="influx"})") == 0);
  const double to = daemon.wait_for_rows(0);
  influx.restart({});
  wait_until("the push", [&] { return daemon.metric(R"(push_up{sink="influx"})") == 1; });
  CHECK(influx.joules(0, to) == near(daemon.get(fmt::format("energy?to={:.6f}", to)).json().number("joules"), 1e-4));
}

TEST_CASE("push: a web page or an HTTP port is no delivery in real time") {
  const SimulatedMeter meter("lmg450");
  const Nginx site("location / { return 200 '<!doctype html>'; }");
  const RunningDaemon daemon(meter, {"--graphite", fmt::format("127.0.0.1:{}", site.port()), "--graphite-every", "1s",
                                     "--influx", loopback_url(site.port()) + "/api/v2/wrte"});
  check_contains(push_error(daemon, 0), "carbon never answers");
  check_contains(push_error(daemon, 1), "with a page");
}

TEST_CASE("push: a refusal is sent again and not before Retry-After in real time") {
  const SimulatedMeter meter("lmg450");
  TcpAddress address{"127.0.0.1", 0};
  const UniqueFd listener = listen_tcp(address);
  const RunningDaemon daemon(meter, {"--influx", loopback_url(address.port) + "/api/v3/write_lp"});
  const auto answer = [&](const std::string& head) {
    UniqueFd connection;
    wait_until("a push",
               [&] { return static_cast<bool>(connection = UniqueFd(::accept(listener.get(), nullptr, nullptr))); });
    const Socket socket(std::move(connection));
    std::string request;
    while (!request.ends_with("\r\n\r\n")) request += socket.receive(1);
    std::string body = socket.receive(std::stoul(request.substr(request.find("Content-Length: ") + 16)));
    socket.send("HTTP/1.1 " + head + "\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
    return body;
  };
  const std::string refused = answer("422 Unprocessable Entity\r\nRetry-After: 4");
  const Nanos asked = boot_time();
  push_error(daemon);
  CHECK(answer("204 No Content").starts_with(refused));
  CHECK(to_seconds(boot_time() - asked) > 3.9);
}

TEST_CASE("http: behind a default nginx a download that is cut off does not look whole in real time") {
  const SimulatedMeter meter("lmg450");
  RunningDaemon daemon(meter);
  const Nginx proxy("location / { proxy_pass " + daemon.url("") + "; }");
  const std::string routes = loopback_url(proxy.port()) + "/api/v1/meters/m/";
  CHECK(fetch(routes + "samples").table().rows.size() > 0);
  Child download({"curl", "--disable", "--silent", "--noproxy", "*", "--no-buffer", routes + "stream"});
  wait_until("rows", [&] { return contains(download.out(), "\n["); });
  daemon.process().stop(SIGKILL);
  CHECK(download.wait().status != 0);
}

TEST_SUITE_END();

}  // namespace powermeter::test
