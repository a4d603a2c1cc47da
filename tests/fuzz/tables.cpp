// Calibration tables, their points, and load tables: what is accepted is usable.

#include <set>

#include "analysis/calibrate/calibration_work.hpp"
#include "cli/sim_specs.hpp"
#include "drivers/calibration/lines.hpp"
#include "drivers/meters/devices.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace powermeter::fuzz {

void try_tables(std::string_view input) {
  const std::size_t choice = take_choice(input) % (devices().size() + 2);
  if (choice == devices().size()) {
    std::vector<double> watts(4);
    cli::parse_load_table(input, "load").mean_watts(0.5, 0.5001, watts);
    return;
  }
  if (choice > devices().size()) {
    CalibrationWork work("/nonexistent", devices().front());
    work.read_points(input);
    try {
      work.draft(0).refit(devices().front());
    } catch (const Error&) {
      return;  // A fit that means nothing.
    }
    return;
  }
  const Device& device = devices()[choice];
  const std::vector<Line> table = parse_calibration(input, "table", device);
  for (const Line& line : table) ensure(is_usable(line, device));
  const std::vector<Line> again = parse_calibration(format_calibration(table, device), "table", device);
  ensure(numbers_of(again) == numbers_of(table));
  std::set<std::string> names;
  for (const Line& line : name_lines(table, device)) ensure(names.insert(line.name).second && line.name != "sum");
}

}  // namespace powermeter::fuzz
