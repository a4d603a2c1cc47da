#include <fmt/core.h>

#include "analysis/logs/trace_export.hpp"
#include "cli/console.hpp"
#include "cli/log_options.hpp"
#include "cli/log_output.hpp"
#include "cli/setters.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::cli {
namespace {

struct ExportArguments {
  ReportRequest request;
  LogOutput output;
  bool is_trace = false;
  TraceOptions trace;
};

int run_export(ExportArguments& arguments) {
  const TraceOptions& trace = arguments.trace;
  if (!arguments.is_trace && (trace.zero || !trace.beside.empty()))
    throw InputError("--beside and --zero are for --format trace");
  refuse_shared_files({{"--output", arguments.output.path}}, {{"--beside", trace.beside}});
  const std::optional<WrittenLog> log = arguments.output.write(arguments.request, [&](const TextSink& write) {
    return arguments.is_trace ? export_trace(arguments.request, trace, write) : export_log(arguments.request, write);
  });
  if (log) say("wrote " + count_of(log->rows_written, arguments.is_trace ? "event" : "row"));
  return success;
}

}  // namespace

Command export_command() {
  const auto arguments = std::make_shared<ExportArguments>();
  Command::Group output{"Output", arguments->output.options()};
  const Setter set_zero = [arguments](const std::string& text) {
    const TimeSpec time = TimeSpec::parse(text);
    if (time.base != TimeSpec::Base::epoch) throw InputError("expected Unix seconds or a date");
    arguments->trace.zero = Time(time.offset);
  };
  output.options.insert(
      output.options.end(),
      {{"--format", "FORMAT", "csv, for a log of our own (the default), or trace, for Perfetto",
        [arguments](const std::string& text) {
          arguments->is_trace = to_word(text, {"csv", "trace"}) == "trace";
        }},
       {"--beside", "FILE", "A program's own trace, to which the watts are added", set_text(arguments->trace.beside)},
       {"--zero", "TIME", "When that trace's times were 0, if it does not say", set_zero}});
  return {"export",
          "Write any log, or another tool's, as a log of our own or as a trace",
          {log_options(arguments->request), table_options(arguments->request),
           overlap_options(arguments->request.overlap), output},
          "  powermeter export gpu.csv --zone Europe/Berlin --format csv -o gpu-log.csv\n"
          "  powermeter export /var/lib/powermeter/rails --from -1h -o hour.csv.zst\n"
          "  powermeter export run.csv --format trace --beside torch.json -o both.json",
          [arguments] { return run_export(*arguments); }};
}

}  // namespace powermeter::cli
