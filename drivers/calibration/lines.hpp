#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <powermeter/samples.hpp>

#include "drivers/stream/device.hpp"

// Which lines to read, and what they are called and worth. Everything throws `InputError`.

namespace powermeter {

inline constexpr std::size_t longest_name_bytes = 200;

/// The rows of a calibration table, in rising line order. A name is empty where none is given.
std::vector<Line> parse_calibration(std::string_view bytes, const std::string& source, const Device& device);
std::vector<Line> load_calibration(const std::string& path, const Device& device);

/// A table that `parse_calibration` reads back.
std::string format_calibration(const std::vector<Line>& table, const Device& device);

/// Says how a calibration is far from those of known boards, if it is.
std::optional<std::string> describe_oddity(const Line& line, const Device& device);
bool is_usual_zero(double count, const Device& device);
bool has_sane_range(const Calibration& calibration, const Device& device);

/// Such as "the LMG450 has lines 0 to 3".
std::string lines_of(const Device& device);

/// Whether a row from some other place than a table could have come from one.
bool is_usable(const Line& line, const Device& device);

/// What a meter knows of its own lines, and over that what a table says.
std::vector<Line> lay_over(const std::vector<Line>& table, std::vector<Line> own);

/// Every line of the device, each with a name of its own and whatever the table says of it.
std::vector<Line> name_lines(const std::vector<Line>& table, const Device& device);

struct LineRange {
  int first = 0;
  int last = 0;
};

/// Such as "3" or "0-3".
std::optional<LineRange> parse_line_range(std::string_view text);

/// The lines that a list of numbers, ranges and names picks, in rising order. A name that repeats picks them all.
std::vector<int> parse_line_list(std::string_view list, const std::vector<Line>& table, const Device& device);

/// Such as "0-3,7".
std::string format_line_list(const std::vector<int>& numbers);

std::vector<int> numbers_of(const std::vector<Line>& lines);

}  // namespace powermeter
