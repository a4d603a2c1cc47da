#include <powermeter/error.hpp>

#include "analysis/render/crosscheck_formats.hpp"
#include "analysis/render/pictures/crosscheck_plot.hpp"
#include "analysis/render/pictures/picture_files.hpp"
#include "cli/console.hpp"
#include "cli/log_options.hpp"
#include "cli/setters.hpp"

namespace powermeter::cli {
namespace {

struct CrosscheckArguments {
  ReportRequest both;
  std::string reference;
  std::string other;
  std::string reference_lines;
  std::string other_lines;
  std::chrono::microseconds largest_lag = std::chrono::seconds(10);
  Sheet sheet;
  ResultFiles files{.json = {}, .csv = {}, .markdown = {}, .html = {}, .picture = {}, .are_of_check = true};
};

int run_crosscheck(const CrosscheckArguments& arguments) {
  const ResultFiles& files = arguments.files;
  ReportRequest reference = arguments.both;
  ReportRequest other = arguments.both;
  reference.logs = {arguments.reference};
  reference.lines = arguments.reference_lines;
  reference.reading.table = {};
  reference.reading.table.zone = other.reading.table.zone;
  other.logs = {arguments.other};
  other.lines = arguments.other_lines;
  files.check(inputs_of(reference, inputs_of(other)));
  check_picture_path(files.picture);
  prepare_to_read(reference);
  prepare_to_read(other);
  const Crosscheck check = Crosscheck::of(reference, other, to_seconds(arguments.largest_lag));
  show_status({});
  files.show(tables_text({crosscheck_table(check)}));
  print_whole_to_stderr(format_warnings(check.warnings, true));
  if (!files.json.empty()) write_result(files.json, crosscheck_json(check));
  if (!files.picture.empty())
    write_result(files.picture, picture_for(files.picture, crosscheck_svg(arguments.sheet, check)));
  return files.status(check.warnings);
}

}  // namespace

Command crosscheck_command() {
  const auto arguments = std::make_shared<CrosscheckArguments>();
  ResultFiles& files = arguments->files;
  Command::Group logs{"Logs",
                      {{"REFERENCE", "LOG", "The log of the meter that you trust", set_text(arguments->reference)},
                       {"OTHER", "LOG", "The log to hold against it", set_text(arguments->other)},
                       {"--reference-lines", "LIST", "The lines of REFERENCE to add up (default: its total)",
                        set_text(arguments->reference_lines)},
                       {"--other-lines", "LIST", "The same for OTHER", set_text(arguments->other_lines)},
                       {"--max-lag", "TIME", "How far to look for the lag, either way (default 10s)",
                        set_duration(arguments->largest_lag)}}};
  for (const Command::Option& option : log_options(arguments->both).options) {
    if (option.names == "--from" || option.names == "--to") logs.options.push_back(option);
  }
  Command::Group tables = table_options(arguments->both);
  tables.title = "If OTHER is another tool's table (--zone is for both)";
  return {"crosscheck",
          "Hold one meter's log against another's: lag, slope, offset and the ratio of joules",
          {logs,
           tables,
           {"Output",
            {{"--json", "FILE", "Write the figures as JSON; - is standard output", set_text(files.json)},
             {"-o,--output", "FILE", "Draw both, over time and against each other, as SVG, PDF or PNG",
              set_text(files.picture)},
             {"--size", "WIDTHxHEIGHT", "Of that picture in print, such as 8.5cmx8cm",
              [arguments](const std::string& text) { arguments->sheet = Sheet::of_size(text); }},
             {"--strict", "", "Exit with status 3 if a figure cannot be told", set_flag(files.strict)},
             {"--force", "", "Replace files that are not earlier results", set_flag(files.force)}}}},
          "  powermeter run --meter wall --meter rapl -o run.csv -- ./solve\n"
          "  powermeter crosscheck run.wall.csv run.rapl.csv -o rapl.svg",
          [arguments] { return run_crosscheck(*arguments); }};
}

}  // namespace powermeter::cli
