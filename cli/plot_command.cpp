#include <unistd.h>

#include <memory>

#include <powermeter/error.hpp>

#include "analysis/render/power_plot.hpp"
#include "cli/console.hpp"
#include "cli/log_options.hpp"
#include "cli/setters.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::cli {
namespace {

struct PlotArguments {
  ReportRequest request;
  CheckArguments checks;
  ResultFiles files;
  std::string title;
};

int run_plot(PlotArguments& arguments) {
  std::string& path = arguments.files.svg;
  if (path.empty() && ::isatty(STDOUT_FILENO) != 0) throw InputError("give -o FILE.svg");
  if (path.empty()) path = "-";
  for (const std::string_view ending : {".png", ".pdf", ".jpg", ".jpeg", ".eps"}) {
    if (to_lower(path).ends_with(ending))
      throw InputError("plots are SVG; write a .svg, and convert it with rsvg-convert");
  }
  arguments.request.wants_traces = true;
  const LogReport report = read_logs(arguments.request, arguments.files, arguments.checks);
  print_whole_to_stderr(format_warnings(report.results.warnings, true));
  const std::string& title = arguments.title.empty() ? report.results.series.front().name : arguments.title;
  write_result(path, power_svg(title, report.results, report.timeline));
  return success;
}

}  // namespace

Command plot_command() {
  const auto arguments = std::make_shared<PlotArguments>();
  return {"plot",
          "Draw the power of logs over time, as SVG",
          {log_options(arguments->request),
           table_options(arguments->request),
           overlap_options(arguments->request.overlap),
           arguments->checks.options(),
           {"Picture",
            {
                {"-o,--output", "FILE", "Write here (default: standard output)", set_text(arguments->files.svg)},
                {"--title", "TEXT", "In place of the log's name", set_text(arguments->title)},
                {"--force", "", "Replace a file that is not an earlier plot", set_flag(arguments->files.force)},
            }}},
          "  powermeter plot run.csv -o run.svg\n"
          "  powermeter plot week.csv.zst --from -1h --lines cpu,gpu -o last-hour.svg",
          [arguments] { return run_plot(*arguments); }};
}

}  // namespace powermeter::cli
