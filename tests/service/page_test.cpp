// The daemon's page in headless Chromium.

#include <unistd.h>

#include <csignal>

#include <fmt/core.h>

#include "drivers/recording/description.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/running_daemon.hpp"

namespace powermeter::test {
namespace {

/// By the WebDriver protocol.
class Browser {
 public:
  Browser() : driver_({"chromedriver", fmt::format("--port={}", port_.number())}) {
    wait_until("chromedriver", [&] { return fetch(url_ + "/status").status == 200; });
    const std::string options = fmt::format(
        R"({{"args": ["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update",
            "--disable-dev-shm-usage", "--no-proxy-server", "--window-size=1200,900", "--user-data-dir={}",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"{}]}})",
        profile_.path(), ::geteuid() == 0 ? R"(, "--no-sandbox")" : "");
    const JsonObject session =
        post("/session", R"({"capabilities": {"alwaysMatch": {"goog:chromeOptions": )" + options + "}}}");
    url_ += "/session/" + session.text("value/sessionId");
  }
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;
  ~Browser() { fetch(url_, {"--request", "DELETE"}); }

  void open(const std::string& url) { post("/url", R"({"url": )" + json_string(url) + "}"); }
  void click(const std::string& selector) { post(path_of(selector) + "/click", "{}"); }
  void type(const std::string& selector, const std::string& text) {
    post(path_of(selector) + "/value", R"({"text": )" + json_string(text) + "}");
  }

  /// From so many pixels to the right of its middle, to so many.
  void drag(const std::string& selector, int from, int to) {
    const auto move = [origin = find(selector)](int x) {
      return fmt::format(R"({{"type": "pointerMove", "x": {}, "y": 0, "origin": {{"{}": "{}"}}}})", x, element_key,
                         origin);
    };
    post("/actions",
         fmt::format(R"({{"actions": [{{"type": "pointer", "id": "mouse", "actions": [{}, )"
                     R"({{"type": "pointerDown", "button": 0}}, {}, {{"type": "pointerUp", "button": 0}}]}}]}})",
                     move(from), move(to)));
  }

  std::string evaluate(const std::string& expression) {
    return post("/execute/sync", R"({"args": [], "script": )" + json_string("return String(" + expression + ")") + "}")
        .text("value");
  }
  std::string text(const std::string& selector) {
    return evaluate("document.querySelector(" + json_string(selector) + ")?.innerText");
  }
  int count(const std::string& selector) {
    return std::stoi(evaluate("document.querySelectorAll(" + json_string(selector) + ").length"));
  }
  void wait_for(const std::string& selector, const std::string& part) {
    wait_until(selector + " to say " + part, [&] { return contains(text(selector), part); });
  }

 private:
  static constexpr const char* element_key = "element-6066-11e4-a52e-4f735466cecf";

  JsonObject post(const std::string& path, const std::string& json) {
    return fetch(url_ + path, {"--json", json}).json();
  }
  std::string find(const std::string& selector) {
    return post("/element", R"({"using": "css selector", "value": )" + json_string(selector) + "}")
        .text(std::string("value/") + element_key);
  }
  std::string path_of(const std::string& selector) { return "/element/" + find(selector); }

  TempDir profile_;
  ReservedPort port_;
  Child driver_;
  std::string url_ = loopback_url(port_.number());
};

}  // namespace

TEST_CASE("page: it shows a meter and zooms into its past in real time" * doctest::test_suite("plain")) {
  const SimulatedMeter meter("lmg450", {"--load", "constant:40", "--noise", "0"});
  const std::string markup = "<img src=x onerror=alert(1)>";
  meter.dir().write("calibration.csv", "line,name\n0," + markup + "\n1,gpu\n");
  RunningDaemon daemon(meter.command("serve") + Arguments{"--name", "<b>m", "--store", meter.dir() / "store"},
                       {.environment = {"POWERMETER_TOKEN=s3cret"}});
  const auto ask = [&](const std::string& route, const Arguments& options = {}) {
    return fetch(daemon.url("/api/v1/meters/%3Cb%3Em" + route), options + Arguments{"--oauth2-bearer", "s3cret"})
        .json();
  };
  const double first_row = ask("").number("first_row");
  ask("/markers", {"--json", R"({"label": "<script>"})"});

  Browser browser;
  browser.open(daemon.url("/"));
  browser.wait_for("#login:not([hidden])", "token");
  browser.type("#token", "s3cret");
  browser.click("#login button");
  browser.wait_for(".now", "80.0");
  CHECK(browser.text("h2") == "<b>m");
  CHECK(browser.text("tbody td") == markup);
  CHECK(browser.text(".coverage") == "100%");
  check_contains(browser.evaluate("document.querySelector('svg.total').textContent"), "<script>");
  CHECK(browser.count("main img, main b, main script") == 0);

  wait_until("rows", [&] { return ask("").number("last_row") > first_row + 2; });
  meter.inject("unplug=1.5s");
  browser.wait_for(".state", "down");
  browser.wait_for(".health", "1 reconnection");
  browser.wait_for(".coverage.flawed", "%");
  CHECK(browser.count("svg.total .gap") >= 1);

  browser.open(daemon.url(fmt::format("/#from={:.3f}&to={:.3f}", first_row + 0.5, first_row + 1.5)));
  browser.wait_for(".joules", "80.0");
  CHECK(browser.count("svg.total .gap") == 0);
  browser.drag("svg.total", -100, 100);
  wait_until("the zoom", [&] { return std::stod(browser.text(".joules")) < 40; });
  const auto asked = [&](const std::string& key) {
    return std::stod(browser.evaluate("new URLSearchParams(location.hash.slice(1)).get('" + key + "')"));
  };
  CHECK(std::stod(browser.text(".joules")) == near(80 * (asked("to") - asked("from")), 0.005));
  browser.click("#live");
  browser.wait_for("#live[aria-pressed=true]", "Live");

  CHECK(browser.evaluate(
            "[...new Set(performance.getEntriesByType('resource').map((any) => new URL(any.name).origin))]") ==
        daemon.url(""));
  CHECK(daemon.process().stop(SIGTERM).status == 0);
  browser.wait_for("#alerts", "The daemon does not answer");
}

}  // namespace powermeter::test
