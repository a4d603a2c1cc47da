#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include <fmt/core.h>

#include "analysis/logs/fold.hpp"
#include "cli/console.hpp"
#include "cli/log_options.hpp"
#include "cli/setters.hpp"
#include "drivers/base/text.hpp"
#include "drivers/recording/output_file.hpp"

namespace powermeter::cli {
namespace {

struct FoldArguments {
  ReportRequest request;
  std::optional<std::uint64_t> bands;
  std::optional<double> band_watts;
  std::string output;
  bool force = false;
};

/// A file appears only once it is whole, since part of one would pass for a shorter log.
class FoldOutput {
 public:
  explicit FoldOutput(const std::string& path)
      : path_(path),
        unfinished_(can_read_twice(path) && !path.starts_with("/dev/")
                        ? fmt::format("{}.{}.unfinished", path, ::getpid())
                        : ""),
        file_(path == "-" ? UniqueFd(::dup(STDOUT_FILENO)) : open_output(is_file() ? unfinished_ : path, O_APPEND),
              path == "-" ? "standard output" : path, compression_of(path)) {}
  FoldOutput(const FoldOutput&) = delete;
  FoldOutput& operator=(const FoldOutput&) = delete;
  ~FoldOutput() {
    if (is_file()) ::unlink(unfinished_.c_str());
  }

  [[nodiscard]] bool is_file() const { return !unfinished_.empty(); }
  void write(std::string_view rows) { file_.write(rows); }
  void finish() const {
    if (is_file() && (!sync_data(file_.fd()) || std::rename(unfinished_.c_str(), path_.c_str()) != 0))
      throw_errno("cannot write " + path_);
  }

 private:
  std::string path_;
  std::string unfinished_;
  OutputFile file_;
};

int run_fold(FoldArguments& arguments) try {
  if (arguments.bands && arguments.band_watts) throw InputError("give either --bands or --band-watts");
  const std::string path = arguments.output.empty() ? "-" : arguments.output;
  if (path != "-") {
    refuse_shared_files({{"--output", path}, {"its events", events_path_of(path)}}, inputs_of(arguments.request));
    for (const std::string& written : {path, events_path_of(path)})
      check_output_path(written, arguments.force ? IfExists::replace : IfExists::refuse);
  }
  prepare_to_read(arguments.request);
  FoldOutput output(path);
  const FoldOptions options{static_cast<int>(arguments.bands.value_or(FoldOptions().bands)), arguments.band_watts};
  FoldOutcome outcome = fold_log(arguments.request, options, [&](std::string_view rows) { output.write(rows); });
  show_status({});
  output.finish();
  if (output.is_file() && outcome.events.empty()) {
    ::unlink(events_path_of(path).c_str());
  } else if (output.is_file()) {
    replace_file(events_path_of(path), outcome.events, false);
  } else if (!outcome.events.empty()) {
    outcome.warnings.push_back({"events_dropped", "the log's markers and gaps are kept only beside a file; give -o"});
  }
  print_whole_to_stderr(format_warnings(outcome.warnings));
  say(fmt::format(
      "folded {} into {}, which is {:.1f}% fewer", count_of(outcome.rows_read, "row"), outcome.rows_written,
      std::min(100 - 100 * static_cast<double>(outcome.rows_written) / static_cast<double>(outcome.rows_read), 99.9)));
  return success;
} catch (const OutputClosed&) {
  return success;
}

}  // namespace

Command fold_command() {
  const auto arguments = std::make_shared<FoldArguments>();
  return {"fold",
          "Shorten a log to one row for each stretch of even power, with the same joules",
          {log_options(arguments->request),
           {"Folding",
            {
                {"--bands", "N", "Split each line's range into this many (default 8)",
                 set_whole_number(arguments->bands, 1, 10000)},
                {"--band-watts", "W", "Or make each this wide, which also works on a pipe",
                 set_number(arguments->band_watts, 0.001, 1e9)},
                {"-o,--output", "FILE", "Write here, and its events beside it (default: standard output)",
                 set_text(arguments->output)},
                {"--force", "", "Replace a file that exists", set_flag(arguments->force)},
            }}},
          "  powermeter fold run.csv -o run.folded.csv\n"
          "  powermeter fold http://node7:6527/rails --from -1d --band-watts 5 -o day.csv.zst",
          [arguments] { return run_fold(*arguments); }};
}

}  // namespace powermeter::cli
