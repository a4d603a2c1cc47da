#pragma once

#include <string>

namespace powermeter {

/// Throws `InputError` for the ending of a format that we do not write.
void check_picture_path(const std::string& path);

/// As a PDF with its fonts embedded, as a PNG at 300 dots an inch, or as it is, by the path's ending. It loads librsvg
/// and Cairo only when they are needed, so that a logger never carries them. Throws `Error`.
std::string picture_for(const std::string& path, const std::string& svg);

}  // namespace powermeter
