#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/energy/figures.hpp"
#include "drivers/stream/device.hpp"

namespace powermeter {

struct OfferedLines {
  std::string meter;
  std::vector<Line> lines;
  std::string source = meter;  ///< The devices of one table have the same.
  std::string path{};          ///< It may name the node,
  std::string node{};          ///< and otherwise this is it, if it is known.
  std::string device{};
  Reach reach = Reach::unknown;

  [[nodiscard]] MeterNames names_of(const std::vector<std::size_t>& columns) const;
};

/// For each meter, the columns of watts that a list picks: numbers, ranges and names, each with `meter.` in front or
/// for every meter, and names of meters. An empty list picks all. Throws `InputError`.
std::vector<std::vector<std::size_t>> choose_lines(std::string_view list, const std::vector<OfferedLines>& meters,
                                                   std::string_view option = "--lines");

}  // namespace powermeter
