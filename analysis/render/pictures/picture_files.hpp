#pragma once

#include <string>

namespace powermeter {

// Both load librsvg and Cairo only when they are called, so that a logger never carries them. They throw `Error`.

/// Its text stays text, with its fonts embedded.
std::string svg_as_pdf(const std::string& svg);

/// At 300 dots an inch.
std::string svg_as_png(const std::string& svg);

}  // namespace powermeter
