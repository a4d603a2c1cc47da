#pragma once

// Which lines lie inside others, so that no total counts a watt twice. docs/overlap.md has the rules.

#include "analysis/energy/warning.hpp"
#include "analysis/logs/line_choice.hpp"
#include "analysis/logs/node_names.hpp"

namespace powermeter {

/// What the options, the configuration and the jobs say.
struct DeclaredOverlap {
  struct Inside {
    std::string inner;  ///< Names, with commas.
    std::string outer;
    bool must_apply = false;  ///< A configuration also names meters that are not read now.
  };

  std::vector<Inside> inside{};
  std::set<std::string> apart{};  ///< Meters, in lower case.
  bool are_all_apart = false;
  NodeFilter nodes{};
};

struct Overlap {
  std::vector<MeterNames> meters;
  std::vector<Warning> warnings;
};

/// Gets a meter and its columns that would count, and gives those that are sums of others.
using SumFinder = std::function<std::vector<std::size_t>(std::size_t, const std::vector<std::size_t>&)>;

/// In `chosen`, it moves the columns that lie inside others of their meter to the end. Throws `InputError`.
Overlap find_overlap(const std::vector<OfferedLines>& offer, std::vector<std::vector<std::size_t>>& chosen,
                     const DeclaredOverlap& declared, const SumFinder& find_sums = {});

}  // namespace powermeter
