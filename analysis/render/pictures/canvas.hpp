#pragma once

// What every picture is drawn with. Lengths are in points, so a font's size is the one that is printed.

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace powermeter {

/// Any bytes as text that is safe in SVG and HTML, also in an attribute.
std::string escape_markup(std::string_view text);

/// What a picture is drawn on.
struct Sheet {
  double width = 567;
  std::optional<double> height{};  ///< Otherwise as much as the picture needs.
  double font = 9;
  std::string title{};
  bool has_caption = true;  ///< In a paper, the author writes it.

  /// Such as "8.5cmx5cm" or "3.3in". Throws `InputError`.
  static Sheet of_size(std::string_view size);
};

namespace colours {
inline constexpr std::string_view ink = "#111";
inline constexpr std::string_view faint = "#555";
inline constexpr std::string_view rule = "#ddd";
inline constexpr std::string_view blue = "#0072b2";
inline constexpr std::string_view pale_blue = "#b9d9ee";
inline constexpr std::string_view orange = "#e69f00";
inline constexpr std::string_view red = "#b8400b";
}  // namespace colours

/// It is filled from the top down.
class Canvas {
 public:
  enum class Anchor { start, middle, end };

  explicit Canvas(const Sheet& sheet) : em(sheet.font), right(sheet.width - 0.5 * em), y(0.4 * em) {}

  /// As Arial sets it, nearly.
  [[nodiscard]] double width_of(std::string_view text) const;
  /// Names tend to differ at their ends, so the middle goes.
  [[nodiscard]] std::string abridged(std::string_view name, double room) const;

  /// Its letters are centred on `middle`.
  void text(double x, double middle, Anchor anchor, std::string_view text, std::string_view attributes = {});
  /// Across the width at `y`, in as many rows as it takes.
  void paragraph(std::string_view text, std::string_view attributes = {});
  /// `tip` is shown under a pointer.
  void shape(std::string_view path, std::string_view attributes, std::string_view tip = {});
  void line(std::string_view path, std::string_view colour, double width = 0.5, std::string_view tip = {});
  void box(double x, double top, double width, double height, std::string_view colour, std::string_view tip = {});

  [[nodiscard]] const std::string& drawn() const { return drawn_; }

  double em;
  double left = 0.4 * em;
  double right;
  double y;

 private:
  std::string drawn_;
};

/// An SVG picture. `draw` gets the height for its plotting area: `usual_ems`, or what the sheet leaves. Throws
/// `InputError` if that is under `least_ems`.
std::string draw_picture(const Sheet& sheet, std::string_view caption, bool is_simulated, double usual_ems,
                         double least_ems, const std::function<void(Canvas&, double)>& draw);

}  // namespace powermeter
