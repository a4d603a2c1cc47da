#include <filesystem>

#include "analysis/check/pattern.hpp"
#include "cli/console.hpp"
#include "cli/log_options.hpp"
#include "cli/setters.hpp"

namespace powermeter::cli {
namespace {

struct LearnArguments {
  ReportRequest request;
  check::Rule rule;
  std::string output = "-";
  bool force = false;
};

int run_learn(LearnArguments& arguments) {
  const std::string& path = arguments.output;
  check::Rule& rule = arguments.rule;
  if (path != "-") {
    refuse_shared_files({{"--output", path}}, inputs_of(arguments.request));
    check_output_path(path, arguments.force ? IfExists::replace : IfExists::refuse);
  }
  if (rule.name.empty()) rule.name = path == "-" ? "pattern" : std::filesystem::path(path).stem().string();
  prepare_to_read(arguments.request);
  LogSet logs(arguments.request);
  // One line's name would tie the pattern to the node that it was seen on.
  const bool is_one_line = logs.meters.size() == 1 && logs.meters.front().chosen.lines.size() == 1;
  rule.lines = is_one_line ? "each line" : arguments.request.lines.empty() ? "sum" : arguments.request.lines;
  rule.situations = check::learn_situations(logs);
  show_status({});
  print_whole_to_stderr(format_warnings(logs.warnings, true));
  write_result(path, check::format_pattern(rule));
  return success;
}

}  // namespace

Command learn_command() {
  const auto arguments = std::make_shared<LearnArguments>();
  return {
      "learn",
      "Save a window of a log as a pattern, for `check` to find in others",
      {log_options(arguments->request),
       table_options(arguments->request),
       {"Pattern",
        {
            {"--name", "NAME", "What its findings are called (default: the file's name)",
             set_text(arguments->rule.name)},
            {"--advice", "TEXT", "What to do about them", set_text(arguments->rule.advice)},
            {"-o,--output", "FILE", "Write here (default: standard output)", set_text(arguments->output)},
            {"--force", "", "Replace a file that exists", set_flag(arguments->force)},
        }}},
      "  powermeter learn slow.csv --from 10min --to 14min --advice 'Write checkpoints in parallel' -o stall.pattern\n"
      "  powermeter check jobs/*.csv --pattern stall.pattern",
      [arguments] { return run_learn(*arguments); }};
}

}  // namespace powermeter::cli
