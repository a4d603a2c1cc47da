// What is typed on the command line.

#include "analysis/experiment/run_plan.hpp"
#include "analysis/logs/line_choice.hpp"
#include "analysis/logs/time_spec.hpp"
#include "cli/setters.hpp"
#include "cli/sim_specs.hpp"
#include "drivers/base/text.hpp"
#include "drivers/calibration/lines.hpp"
#include "drivers/meters/devices.hpp"
#include "drivers/meters/text/fields.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace powermeter::fuzz {

void try_arguments(std::string_view input) {
  const unsigned choice = take_choice(input) % 10;
  ensure(printable(input).find('\n') == std::string::npos);
  if (choice == 0) {
    const Device& device = devices().front();
    const std::vector<int> lines = parse_line_list(input, {{3, "gpu", {}}}, device);
    ensure(parse_line_list(format_line_list(lines), {}, device) == lines);
  } else if (choice == 1) {
    ensure(cli::to_duration(input).count() >= 0);
  } else if (choice == 2) {
    ensure(cli::to_bytes(input).value_or(1000) >= 1000);
  } else if (choice == 3) {
    const TcpAddress address = TcpAddress::parse(input);
    ensure(TcpAddress::parse(address.url()).port == address.port);
  } else if (choice == 4) {
    ensure(cli::parse_fault(input).amount >= 0);
  } else if (choice == 6) {
    const TimeSpec spec = TimeSpec::parse(input);
    const Time time = std::chrono::floor<std::chrono::milliseconds>(Time(spec.offset));
    if (!is_near_zero(time) && time < Time(std::chrono::years(3000))) {
      ensure(Time(TimeSpec::parse(format_time(time)).offset) == time);
    }
  } else if (choice == 7) {
    const auto chosen = choose_lines(input, {{"a", {{0, "cpu", {}}, {3, "gpu", {}}}}, {"b.c", {{0, "cpu", {}}}}});
    ensure(chosen.size() == 2 && chosen[0].size() + chosen[1].size() > 0);
  } else if (choice == 8) {
    const Plan plan = Plan::of({{}, {"echo {n}"}, {}, {std::string(input)}, {}});
    for (const PlannedCommand& job : plan.jobs)
      ensure(job.command.back().find_first_of(";&|$`'\"<>\n") == std::string::npos);
  } else if (choice == 9) {
    ensure(text::Fields::parse(input).lines.empty() == trim(input).empty());
  } else if (!input.starts_with("csv")) {  // That would open a file of the fuzzer's choosing.
    std::vector<double> watts(4);
    cli::parse_load(input, watts.size(), 1).mean_watts(1, 1.05, watts);
  }
}

}  // namespace powermeter::fuzz
