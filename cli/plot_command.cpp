#include <unistd.h>

#include <memory>

#include <powermeter/error.hpp>

#include "analysis/render/pictures/picture_files.hpp"
#include "analysis/render/pictures/power_plot.hpp"
#include "analysis/render/pictures/result_plots.hpp"
#include "cli/console.hpp"
#include "cli/log_options.hpp"
#include "cli/setters.hpp"

namespace powermeter::cli {
namespace {

struct PlotArguments {
  ReportRequest request;
  CheckArguments checks;
  ResultFiles files;
  Sheet sheet;
  std::string title;
  std::string x;
  std::optional<Measure> y;
};

std::string draw_report(const LogReport& report, PlotArguments& arguments) {
  const bool is_of_log = !report.timeline.traces.empty();
  Sheet& sheet = arguments.sheet;
  sheet.title =
      arguments.title.empty() && sheet.has_caption && is_of_log ? report.results.series.front().name : arguments.title;
  if (is_of_log && arguments.x.empty() && !arguments.y) return power_svg(sheet, report.results, report.timeline);
  if (is_of_log && !report.experiment) throw InputError("--x and --y are for the results of `run`, or its log");
  const Results& results = report.experiment ? *report.experiment : report.results;
  if (arguments.y == in_net_joules && !results.idle) throw InputError("--y net needs results of `run --idle`");
  return results_svg(sheet, results, arguments.x, arguments.y.value_or(in_joules));
}

int run_plot(PlotArguments& arguments) {
  std::string& path = arguments.files.picture;
  if (path.empty() && ::isatty(STDOUT_FILENO) != 0)
    throw InputError("give -o with a file that ends in .svg, .pdf or .png");
  if (path.empty()) path = "-";
  check_picture_path(path);
  arguments.request.wants_traces = true;
  const LogReport report = read_logs_or_results(arguments.request, arguments.files, arguments.checks);
  print_whole_to_stderr(format_warnings(report.results.warnings, true));
  write_result(path, picture_for(path, draw_report(report, arguments)));
  return success;
}

}  // namespace

Command plot_command() {
  const auto arguments = std::make_shared<PlotArguments>();
  const Setter set_y = [arguments](const std::string& text) {
    const std::string word = to_word(text, {"energy", "net", "time"});
    arguments->y = word == "energy" ? in_joules : word == "net" ? in_net_joules : in_seconds;
  };
  return {"plot",
          "Draw logs or saved results, as SVG, PDF or PNG",
          {log_options(arguments->request),
           table_options(arguments->request),
           overlap_options(arguments->request.overlap),
           arguments->checks.options(),
           {"Picture",
            {
                {"-o,--output", "FILE", "Its ending tells the format (default: SVG on standard output)",
                 set_text(arguments->files.picture)},
                {"--size", "WIDTHxHEIGHT",
                 "In print, such as 8.5cmx5cm or only 8.5cm. It leaves out the title and the caption",
                 [arguments](const std::string& text) { arguments->sheet = Sheet::of_size(text); }},
                {"--title", "TEXT", "In place of the log's name", set_text(arguments->title)},
                {"--x", "PARAM", "Draw results over this parameter, or over `time` (default: as bars)",
                 set_text(arguments->x)},
                {"--y", "FIGURE", "Of results: energy, net or time (default: energy)", set_y},
                {"--force", "", "Replace a file that is not an earlier plot", set_flag(arguments->files.force)},
            }}},
          "  powermeter plot run.csv -o run.svg\n"
          "  powermeter plot week.csv.zst --from -1h --lines cpu,gpu -o last-hour.png\n"
          "  powermeter plot sweep.json --x threads --size 8.5cmx5cm -o sweep.pdf",
          [arguments] { return run_plot(*arguments); }};
}

}  // namespace powermeter::cli
