#include "analysis/render/svg.hpp"

#include <cmath>

#include <fmt/core.h>

#include "drivers/base/text.hpp"

namespace powermeter::svg {

std::string escape(std::string_view text) {
  const std::string shown = printable(text, std::string::npos);
  std::string escaped;
  for (std::string_view rest = shown; !rest.empty(); rest.remove_prefix(1)) {
    // XML has no way to write U+FFFE and U+FFFF.
    if (rest.starts_with("\xEF\xBF\xBE") || rest.starts_with("\xEF\xBF\xBF")) {
      escaped += "\uFFFD";
      rest.remove_prefix(2);
    } else {
      const char letter = rest.front();
      escaped += letter == '&'   ? "&amp;"
                 : letter == '<' ? "&lt;"
                 : letter == '>' ? "&gt;"
                 : letter == '"' ? "&quot;"
                                 : std::string(1, letter);
    }
  }
  return escaped;
}

std::string picture(double width, double height, std::string_view title, double title_x, std::string_view content) {
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0} {1}" width="{0}" height="{1}" font-family="sans-serif" font-size="12">
<rect width="{0}" height="{1}" fill="white"/>
<text x="{2}" y="28" font-size="16" font-weight="bold">{3}</text>
{4}</svg>
)",
      width, height, title_x, escape(printable(title, 90)), content);
}

std::string label(double x, double y, std::string_view anchor, std::string_view text, std::string_view colour) {
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\" fill=\"{}\">{}</text>\n", x, y, anchor, colour,
                     escape(text));
}

double round_step(double range, double most) {
  const double least = range / most;
  const double decade = std::pow(10, std::floor(std::log10(least)));
  return decade * (least > 5 * decade ? 10 : least > 2 * decade ? 5 : least > decade ? 2 : 1);
}

}  // namespace powermeter::svg
