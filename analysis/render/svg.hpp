#pragma once

#include <string>
#include <string_view>

namespace powermeter::svg {

inline constexpr std::string_view blue = "#2563a8";
inline constexpr std::string_view red = "#c0392b";
inline constexpr std::string_view grey = "#555";
inline constexpr std::string_view black = "#111";

/// Any bytes as text that is safe in SVG and HTML, also in an attribute.
std::string escape(std::string_view text);

/// A white picture with a title, and `content` on it.
std::string picture(double width, double height, std::string_view title, double title_x, std::string_view content);

/// It escapes `text`.
std::string label(double x, double y, std::string_view anchor, std::string_view text, std::string_view colour = grey);

/// 1, 2 or 5 times a power of ten, such that `range` holds at most `most` steps.
double round_step(double range, double most);

}  // namespace powermeter::svg
