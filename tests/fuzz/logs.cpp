// A log and its events, through to every kind of result. A NUL and an E separate the two.

#include <fmt/core.h>

#include "analysis/logs/log_report.hpp"
#include "analysis/render/html_report.hpp"
#include "analysis/render/result_formats.hpp"
#include "analysis/render/tables.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tests/support/files.hpp"

namespace powermeter::fuzz {

void try_logs(std::string_view input) {
  const unsigned choice = take_choice(input);
  const std::size_t border = std::min(input.find(std::string_view("\0E", 2)), input.size());
  const UniqueFd log = file_with(input.substr(0, border));
  const UniqueFd events = file_with(input.substr(std::min(border + 2, input.size())));
  ReportRequest request{.logs = {fmt::format("/proc/self/fd/{}", log.get())},
                        .events = fmt::format("/proc/self/fd/{}", events.get()),
                        .overlap = {.are_all_apart = true},
                        .wants_traces = true};
  if ((choice & 1U) != 0) request.from = TimeSpec::parse("0.3s");
  if ((choice & 2U) != 0) request.to = TimeSpec::parse("-0.3s");
  if ((choice & 4U) != 0) request.idle = std::chrono::seconds(1);
  const LogReport report = report_on_logs(request);

  const test::JsonObject json = test::JsonObject::parse(results_json(report.results));
  ensure(json.number("seconds") > 0 && std::isfinite(json.number("joules")));
  ensure(json.number("coverage") >= 0 && json.number("coverage") <= 1);
  ensure(!test::contains(html_report(report.results, report.timeline), "<script"));
  ensure(!test::contains(results_text(report.results, true), "\x1B"));
}

}  // namespace powermeter::fuzz
