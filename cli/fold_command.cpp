
#include <algorithm>

#include <fmt/core.h>

#include "analysis/logs/fold.hpp"
#include "cli/console.hpp"
#include "cli/log_options.hpp"
#include "cli/log_output.hpp"
#include "cli/setters.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::cli {
namespace {

struct FoldArguments {
  ReportRequest request;
  std::optional<std::uint64_t> bands;
  std::optional<double> band_watts;
  LogOutput output;
};

int run_fold(FoldArguments& arguments) {
  if (arguments.bands && arguments.band_watts) throw InputError("give either --bands or --band-watts");
  const FoldOptions options{static_cast<int>(arguments.bands.value_or(FoldOptions().bands)), arguments.band_watts};
  const std::optional<WrittenLog> log = arguments.output.write(
      arguments.request, [&](const TextSink& write) { return fold_log(arguments.request, options, write); });
  if (!log) return success;
  say(fmt::format(
      "folded {} into {}, which is {:.1f}% fewer", count_of(log->rows_read, "row"), log->rows_written,
      std::min(100 - 100 * static_cast<double>(log->rows_written) / static_cast<double>(log->rows_read), 99.9)));
  return success;
}

}  // namespace

Command fold_command() {
  const auto arguments = std::make_shared<FoldArguments>();
  return {"fold",
          "Shorten a log to one row for each stretch of even power, with the same joules",
          {log_options(arguments->request),
           table_options(arguments->request),
           {"Folding",
            {
                {"--bands", "N", "Split each line's range into this many (default 8)",
                 set_whole_number(arguments->bands, 1, 10000)},
                {"--band-watts", "W", "Or make each this wide, which also works on a pipe",
                 set_number(arguments->band_watts, 0.001, 1e9)},
            }},
           {"Output", arguments->output.options()}},
          "  powermeter fold run.csv -o run.folded.csv\n"
          "  powermeter fold http://node7:6527/rails --from -1d --band-watts 5 -o day.csv.zst",
          [arguments] { return run_fold(*arguments); }};
}

}  // namespace powermeter::cli
