#include "cli/overlap_options.hpp"

#include <powermeter/error.hpp>

#include "cli/setters.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::cli {

Command::Group overlap_options(DeclaredOverlap& declared) {
  const Setter add_inside = [&declared](const std::string& text) {
    const std::vector<std::string_view> sides = split(text, '=');
    if (sides.size() != 2 || sides[0].empty() || sides[1].empty())
      throw InputError("expected INNER=OUTER, such as rails=wall");
    declared.inside.push_back({std::string(sides[0]), std::string(sides[1]), true});
  };
  return {"Meters that overlap",
          {
              {"--inside", "A=B", "The meter or line A is part of B, so totals count only B; give it again for more",
               add_inside, true},
              {"--apart", "", "Nothing else overlaps, so the total is the sum", set_flag(declared.are_all_apart)},
          }};
}

void add_declared_overlap(const std::string& meter, const Settings& settings, DeclaredOverlap& declared) {
  if (settings.contains("inside")) declared.inside.push_back({meter, settings.at("inside").value, false});
  if (settings.contains("apart") && is_yes(settings.at("apart").value)) declared.apart.insert(to_lower(meter));
}

void add_configured_overlap(const std::string& path, DeclaredOverlap& declared) try {
  const Configuration configuration = Configuration::load_keeping_faults(path);
  for (const Configuration::Section& section : configuration.sections()) {
    if (section.fault.empty()) add_declared_overlap(section.name, section.settings, declared);
  }
} catch (const Error&) {
  // Logs do not depend on this machine's meters, and without its word a total is only withheld.
  if (!path.empty()) throw;
}

}  // namespace powermeter::cli
