#include "drivers/stream/quantities.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"

namespace powermeter {

std::vector<Quantity> parse_quantities(std::string_view list, std::span<const Quantity> offered,
                                       std::string_view meter) {
  std::set<Quantity> picked;
  for (const std::string_view item : split(list, ',')) {
    const std::string word = to_lower(item);
    const auto found = std::find_if(offered.begin(), offered.end(), [&](Quantity quantity) {
      const std::vector<std::string_view> aliases = split(name_of(quantity).aliases, ' ');
      return word == to_lower(name_of(quantity).symbol) || std::count(aliases.begin(), aliases.end(), word) > 0;
    });
    if (found == offered.end()) {
      throw InputError(
          fmt::format("--quantities: the {} has no '{}', only {}", meter, printable(item), format_quantities(offered)));
    }
    picked.insert(*found);
  }
  return {picked.begin(), picked.end()};
}

std::string format_quantities(std::span<const Quantity> quantities) {
  return join(quantities, ",", [](Quantity quantity) { return name_of(quantity).symbol; });
}

}  // namespace powermeter
