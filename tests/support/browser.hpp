#pragma once

#include "tests/support/running_daemon.hpp"

namespace powermeter::test {

/// Headless Chromium, by the WebDriver protocol. It can reach nothing but this machine.
class Browser {
 public:
  Browser();
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;
  ~Browser();

  void open(const std::string& url);
  void resize(int width);
  void set_zone(const std::string& zone);
  void click(const std::string& selector);
  void type(const std::string& selector, const std::string& text);
  /// From so many pixels to the right of its middle, to so many. `pointer` is "mouse" or "touch".
  void drag(const std::string& selector, int from, int to, const std::string& pointer = "mouse");

  std::string evaluate(const std::string& expression);
  std::string text(const std::string& selector);
  /// Of all that match, with a bar between them.
  std::string texts(const std::string& selector);
  int count(const std::string& selector);
  void wait_for(const std::string& selector, const std::string& part);
  /// The words of the page as it is printed on A4, by pdftotext.
  std::string printed_text();

 private:
  JsonObject post(const std::string& path, const std::string& json);
  void command(const std::string& name, const std::string& parameters);
  std::string find(const std::string& selector);

  TempDir profile_;
  ReservedPort port_;
  Child driver_;
  std::string url_ = loopback_url(port_.number());
};

}  // namespace powermeter::test
