// The configuration file: an edit changes one setting and no other.

#include "drivers/configuration/configuration.hpp"

#include "tests/fuzz/fuzz.hpp"

namespace powermeter::fuzz {

void try_configuration(std::string_view input) {
  Configuration configuration("file", input);
  const std::vector<Configuration::Section> before = configuration.sections();
  const std::string name = before.empty() ? "board" : before.front().name;
  configuration.set(name, "lines", "0-3");
  ensure(configuration.find(name)->settings.at("lines").value == "0-3");
  for (const Configuration::Section& section : before) {
    for (const auto& [key, setting] : section.settings) {
      ensure(key == "lines" || configuration.find(section.name)->settings.at(key).value == setting.value);
    }
  }
}

}  // namespace powermeter::fuzz
