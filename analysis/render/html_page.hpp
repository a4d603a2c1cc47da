#pragma once

#include <functional>

#include "analysis/render/pictures/canvas.hpp"
#include "analysis/render/tables.hpp"

namespace powermeter {

/// One file that runs no script and fetches nothing. It escapes all the text that it is given.
class HtmlPage {
 public:
  explicit HtmlPage(const std::string& title);

  void heading(std::string_view text);
  void paragraph(std::string_view text, std::string_view style = "remark");
  /// With its title and its remarks.
  void table(const ResultTable& table);
  /// It is drawn twice, since a phone needs another layout than paper.
  void picture(const std::function<std::string(const Sheet&)>& draw);

  [[nodiscard]] std::string finish() const;

 private:
  std::string html_;
};

}  // namespace powermeter
