#include <fmt/core.h>

#include "cli/console.hpp"
#include "cli/log_options.hpp"
#include "cli/log_output.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::cli {
namespace {

struct ExportArguments {
  ReportRequest request;
  LogOutput output;
};

int run_export(ExportArguments& arguments) {
  const std::optional<WrittenLog> log = arguments.output.write(
      arguments.request, [&](const TextSink& write) { return export_log(arguments.request, write); });
  if (log) say("wrote " + count_of(log->rows_written, "row"));
  return success;
}

}  // namespace

Command export_command() {
  const auto arguments = std::make_shared<ExportArguments>();
  Command::Group output{"Output", arguments->output.options()};
  output.options.push_back(
      {"--format", "FORMAT", "csv, for a log of our own (the default)", [](const std::string& text) {
         if (text != "csv") throw InputError("expected csv");
       }});
  return {"export",
          "Write any log, or another tool's, as a log of our own",
          {log_options(arguments->request), table_options(arguments->request),
           overlap_options(arguments->request.overlap), output},
          "  powermeter export gpu.csv --zone Europe/Berlin --format csv -o gpu-log.csv\n"
          "  powermeter export /var/lib/powermeter/rails --from -1h -o hour.csv.zst",
          [arguments] { return run_export(*arguments); }};
}

}  // namespace powermeter::cli
