// Rules, a log and jobs, through to the results. A NUL and an E separate the three.

#include <fmt/core.h>

#include "analysis/check/check.hpp"
#include "analysis/logs/fold.hpp"
#include "analysis/render/verdict_formats.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tests/support/files.hpp"

namespace powermeter::fuzz {

void try_checks(std::string_view input) {
  const auto take_part = [&] {
    const std::string_view part = input.substr(0, input.find(std::string_view("\0E", 2)));
    input.remove_prefix(std::min(part.size() + 2, input.size()));
    return std::string(part);
  };
  check::CheckRequest request{check::parse_rules({{"rules", take_part()}}), 10, 100};
  const UniqueFd log = file_with(take_part());
  if (!input.empty()) request.jobs = check::parse_jobs(input, "jobs", {TimeZone::named("Z")});
  const ReportRequest logs{.logs = {fmt::format("/proc/self/fd/{}", log.get())},
                           .overlap = {.are_all_apart = true, .nodes = check::nodes_named_by(request)},
                           .to = TimeSpec::parse("10min")};
  check::Checker checker(request);
  checker.add(logs);
  const check::CheckReport report = checker.finish();
  for (const check::Subject& subject : report.verdict.subjects) {
    ensure(subject.total.coverage >= 0 && subject.total.coverage <= 1 &&
           (std::isfinite(subject.waste_joules) || !subject.is_inspected));
    for (const check::Finding& finding : subject.findings) {
      ensure(finding.severity >= 0 && finding.severity <= 1 && std::isfinite(finding.joules));
      ensure(subject.span.from <= finding.span.from && finding.span.from < finding.span.to &&
             finding.span.to <= subject.span.to);
    }
  }
  test::JsonObject::parse(verdict_json(report.verdict, report.warnings));
  ensure(!test::contains(tables_text(verdict_tables(report.verdict)), "\x1B"));
  const WrittenLog folded = fold_log(logs, {.band_watts = 5}, [](std::string_view /*rows*/) {});
  ensure(folded.rows_written >= 1 && folded.rows_written <= folded.rows_read);
}

}  // namespace powermeter::fuzz
