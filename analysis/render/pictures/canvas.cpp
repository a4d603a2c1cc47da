#include "analysis/render/pictures/canvas.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

constexpr double points_in_cm = 72 / 2.54;

double parse_length(std::string_view text) {
  for (const auto& [unit, points] :
       {std::pair{"cm", points_in_cm}, {"mm", points_in_cm / 10}, {"in", 72.0}, {"pt", 1.0}, {"px", 0.75}}) {
    const std::optional<double> number =
        text.ends_with(unit) ? parse_number(trim(text.substr(0, text.size() - 2))) : std::nullopt;
    if (!number) continue;
    if (*number * points < 3 * points_in_cm || *number * points > 60 * points_in_cm)
      throw InputError("a side must be from 3 to 60 cm long");
    return *number * points;
  }
  throw InputError("expected a width and a height such as 8.5cmx5cm, or only a width, in cm, mm, in, pt or px");
}

bool continues_letter(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80;
}

std::string with_tip(std::string_view tag, std::string_view tip) {
  return tip.empty() ? "/>\n" : fmt::format("><title>{}</title></{}>\n", escape_markup(tip), tag);
}

}  // namespace

std::string escape_markup(std::string_view text) {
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

Sheet Sheet::of_size(std::string_view size) {
  const std::string text = to_lower(trim(size));
  // The x of "px" is no cross.
  std::size_t cross = text.find('x');
  if (cross != std::string::npos && text.substr(0, cross).ends_with('p')) cross = text.find('x', cross + 1);
  Sheet sheet{.width = parse_length(trim(text.substr(0, cross))), .font = 8, .has_caption = false};
  if (cross != std::string::npos) sheet.height = parse_length(trim(text.substr(cross + 1)));
  if (sheet.width > 20 * points_in_cm) sheet.font = std::round(sheet.width / 65);
  return sheet;
}

double Canvas::width_of(std::string_view text) const {
  double ems = 0;
  for (const char byte : text) {
    const auto is_among = [&](std::string_view letters) { return letters.find(byte) != std::string_view::npos; };
    ems += continues_letter(byte)                      ? 0.2
           : static_cast<unsigned char>(byte) >= 0x80U ? 0.6
           : is_among(" ijlftrI.,:;'|!/()[]-")         ? 0.31
           : is_among("mwMW@%")                        ? 0.92
           : byte >= 'A' && byte <= 'Z'                ? 0.72
                                                       : 0.57;
  }
  return ems * em;
}

std::string Canvas::abridged(std::string_view name, double room) const {
  std::string head = printable(name, 400);
  if (width_of(head) <= room) return head;
  std::size_t middle = head.size() / 2;
  while (continues_letter(head[middle])) --middle;
  std::string tail = head.substr(middle);
  head.resize(middle);
  while (width_of(head) + em + width_of(tail) > room && !tail.empty()) {
    if (head.size() > tail.size()) {
      while (continues_letter(head.back())) head.pop_back();
      head.pop_back();
    } else {
      tail.erase(tail.begin(), std::find_if_not(tail.begin() + 1, tail.end(), continues_letter));
    }
  }
  return head + "…" + tail;
}

void Canvas::text(double x, double middle, Anchor anchor, std::string_view text, std::string_view attributes) {
  constexpr std::array anchors{"", R"( text-anchor="middle")", R"( text-anchor="end")"};
  drawn_ += fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\"{}{}{}>{}</text>\n", x, middle + 0.35 * em,
                        anchors.at(static_cast<std::size_t>(anchor)), attributes.empty() ? "" : " ", attributes,
                        escape_markup(text));
}

void Canvas::paragraph(std::string_view text, std::string_view attributes) {
  // Bold letters are wider.
  const double room = (right - left) / 1.08;
  std::string row;
  const auto end_row = [&] {
    this->text(left, y + 0.6 * em, Anchor::start, abridged(trim(row), room), attributes);
    y += 1.3 * em;
    row.clear();
  };
  for (const std::string_view word : split(text, ' ')) {
    if (!row.empty() && width_of(row) + width_of(word) > room) end_row();
    row.append(word) += ' ';
  }
  if (!text.empty()) end_row();
}

void Canvas::shape(std::string_view path, std::string_view attributes, std::string_view tip) {
  if (!path.empty()) drawn_ += fmt::format("<path d=\"{}\" {}{}", path, attributes, with_tip("path", tip));
}

void Canvas::line(std::string_view path, std::string_view colour, double width, std::string_view tip) {
  shape(path, fmt::format(R"(fill="none" stroke="{}" stroke-width="{:.2f}")", colour, width), tip);
}

void Canvas::box(double x, double top, double width, double height, std::string_view colour, std::string_view tip) {
  drawn_ += fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}"{})", x, top, width,
                        height, colour, with_tip("rect", tip));
}

std::string draw_picture(const Sheet& sheet, std::string_view caption, bool is_simulated, double usual_ems,
                         double least_ems, const std::function<void(Canvas&, double)>& draw) {
  const auto draw_with = [&](double area) {
    Canvas canvas(sheet);
    canvas.paragraph(printable(sheet.title, 200), R"(font-weight="bold")");
    const std::string_view mark = !is_simulated ? "" : sheet.has_caption ? "Simulated. " : "Simulated";
    canvas.paragraph(fmt::format("{}{}", mark, sheet.has_caption ? caption : ""), R"(fill="#555")");
    canvas.y += 0.2 * canvas.em;
    draw(canvas, area);
    canvas.y += 0.3 * canvas.em;
    return canvas;
  };
  Canvas canvas = draw_with(usual_ems * sheet.font);
  // The height of the area may change the ticks, and those how the rest wraps.
  double area = usual_ems * sheet.font;
  for (int round = 0; round < 3 && sheet.height && std::fabs(canvas.y - *sheet.height) > 0.01; ++round) {
    area += *sheet.height - canvas.y;
    if (const double lacking = least_ems * sheet.font - area; lacking > 0) {
      throw InputError(fmt::format("at this width the picture needs a height of {:.1f} cm to be legible",
                                   std::ceil(10 * (*sheet.height + lacking) / points_in_cm) / 10));
    }
    canvas = draw_with(area);
  }
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" role="img" viewBox="0 0 {0:.2f} {1:.2f}" width="{0:.2f}pt" height="{1:.2f}pt" font-family="Liberation Sans, Arial, Helvetica, sans-serif" font-size="{2}" fill="#111" stroke-linejoin="round">
<desc>Made by powermeter. {3}</desc>
<rect width="{0:.2f}" height="{1:.2f}" fill="white"/>
{4}</svg>
)",
      sheet.width, sheet.height.value_or(canvas.y), sheet.font, escape_markup(caption), canvas.drawn());
}

}  // namespace powermeter
