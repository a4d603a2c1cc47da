#include "tests/support/browser.hpp"

#include <unistd.h>

#include <fmt/core.h>

#include "drivers/recording/description.hpp"

namespace powermeter::test {
namespace {

constexpr const char* element_key = "element-6066-11e4-a52e-4f735466cecf";

}  // namespace

Browser::Browser() : driver_({"chromedriver", fmt::format("--port={}", port_.number())}) {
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

Browser::~Browser() {
  fetch(url_, {"--request", "DELETE"});
}

void Browser::open(const std::string& url) {
  post("/url", R"({"url": )" + json_string(url) + "}");
}

void Browser::resize(int width) {
  command("Emulation.setDeviceMetricsOverride",
          fmt::format(R"({{"width": {}, "height": 900, "deviceScaleFactor": 1, "mobile": false}})", width));
}

void Browser::set_zone(const std::string& zone) {
  command("Emulation.setTimezoneOverride", R"({"timezoneId": )" + json_string(zone) + "}");
}

void Browser::click(const std::string& selector) {
  post("/element/" + find(selector) + "/click", "{}");
}

void Browser::type(const std::string& selector, const std::string& text) {
  post("/element/" + find(selector) + "/value", R"({"text": )" + json_string(text) + "}");
}

void Browser::drag(const std::string& selector, int from, int to, const std::string& pointer) {
  const auto move = [origin = find(selector)](int x) {
    return fmt::format(R"({{"type": "pointerMove", "x": {}, "y": 0, "origin": {{"{}": "{}"}}}})", x, element_key,
                       origin);
  };
  post(
      "/actions",
      fmt::format(
          R"({{"actions": [{{"type": "pointer", "id": "{0}", "parameters": {{"pointerType": "{0}"}}, "actions": [{1}, )"
          R"({{"type": "pointerDown", "button": 0}}, {2}, {{"type": "pointerUp", "button": 0}}]}}]}})",
          pointer, move(from), move(to)));
}

std::string Browser::evaluate(const std::string& expression) {
  return post("/execute/sync", R"({"args": [], "script": )" + json_string("return String(" + expression + ")") + "}")
      .text("value");
}

std::string Browser::text(const std::string& selector) {
  return evaluate("document.querySelector(" + json_string(selector) + ")?.textContent");
}

std::string Browser::texts(const std::string& selector) {
  return evaluate("[...document.querySelectorAll(" + json_string(selector) +
                  ")].map((any) => any.textContent).join('|')");
}

int Browser::count(const std::string& selector) {
  return std::stoi(evaluate("document.querySelectorAll(" + json_string(selector) + ").length"));
}

void Browser::wait_for(const std::string& selector, const std::string& part) {
  wait_until(selector + " to say " + part, [&] { return text(selector).find(part) != std::string::npos; });
}

std::string Browser::printed_text() {
  const JsonObject printed = post("/print", R"({"page": {"width": 21, "height": 29.7}, "shrinkToFit": false})");
  return run({"sh", "-c", R"(base64 -d "$0" | pdftotext -layout - -)",
              profile_.write("printed", printed.text("value"))})
      .out;
}

JsonObject Browser::post(const std::string& path, const std::string& json) {
  return fetch(url_ + path, {"--json", json}).json();
}

void Browser::command(const std::string& name, const std::string& parameters) {
  post("/goog/cdp/execute", fmt::format(R"({{"cmd": "{}", "params": {}}})", name, parameters));
}

std::string Browser::find(const std::string& selector) {
  return post("/element", R"({"using": "css selector", "value": )" + json_string(selector) + "}")
      .text(std::string("value/") + element_key);
}

}  // namespace powermeter::test
