// pmlib's settings: every line that is imported is usable.

#include "drivers/calibration/lines.hpp"
#include "drivers/configuration/pmlib_settings.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace powermeter::fuzz {

void try_pmlib(std::string_view input) {
  for (const PmlibMeter& meter : parse_pmlib_settings(input, "settings").meters) {
    ensure(!meter.port.empty());
    for (const Line& line : meter.table) ensure(is_usable(line, *meter.device));
  }
}

}  // namespace powermeter::fuzz
