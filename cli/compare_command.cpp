#include <algorithm>

#include "analysis/render/comparison_formats.hpp"
#include "analysis/render/latex.hpp"
#include "analysis/results/result_reader.hpp"
#include "cli/console.hpp"
#include "cli/result_files.hpp"
#include "cli/setters.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::cli {
namespace {

struct CompareArguments {
  std::string before;
  std::string after;
  std::optional<double> limit;
  ResultFiles files{.json = {}, .csv = {}, .markdown = {}, .html = {}, .picture = {}, .are_of_check = true};
};

int run_compare(const CompareArguments& arguments) {
  const ResultFiles& files = arguments.files;
  files.check({{"OLD", arguments.before}, {"NEW", arguments.after}});
  const Comparison comparison =
      Comparison::of(read_results(arguments.before), read_results(arguments.after), arguments.limit);
  const ResultTable table = change_table(comparison);
  files.show(tables_text({table}));
  print_whole_to_stderr(format_warnings(comparison.warnings));
  if (!files.json.empty()) write_result(files.json, comparison_json(comparison));
  if (!files.latex.empty()) write_result(files.latex, latex_table(table, table.remarks));
  const auto is_above = [](const CommandChange& change) { return change.verdict == CommandChange::Verdict::above; };
  return std::any_of(comparison.commands.begin(), comparison.commands.end(), is_above)
             ? loss
             : files.status(comparison.warnings);
}

}  // namespace

Command compare_command() {
  const auto arguments = std::make_shared<CompareArguments>();
  ResultFiles& files = arguments->files;
  const Setter set_limit = [&limit = arguments->limit](const std::string& text) {
    // 5 could be 5% or 500%.
    if (!text.ends_with('%')) throw InputError("expected a percentage, such as 5%");
    limit = to_number(trim(text.substr(0, text.size() - 1)), -99, 1e6) / 100;
  };
  return {"compare",
          "Compare the joules of the same commands in two results",
          {{"Results of `run --json`",
            {{"OLD", "FILE", "Those to compare with", set_text(arguments->before)},
             {"NEW", "FILE", "Those to judge", set_text(arguments->after)}}},
           {"Output",
            {
                {"--fail-above", "PERCENT",
                 "Exit with status 3 if a command's whole interval lies above this rise, such as 5%", set_limit},
                {"--strict", "", "Also if that is unclear, or a result is in doubt", set_flag(files.strict)},
                {"--json", "FILE", "Write the ratios as JSON; - is standard output", set_text(files.json)},
                {"--latex", "FILE", "Write them as a table for LaTeX", set_text(files.latex)},
                {"--force", "", "Replace files that are not earlier comparisons", set_flag(files.force)},
            }}},
          "  powermeter compare main.json branch.json --fail-above 5%",
          [arguments] { return run_compare(*arguments); }};
}

}  // namespace powermeter::cli
