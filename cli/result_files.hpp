#pragma once

#include <string>
#include <vector>

#include "analysis/results/results.hpp"
#include "cli/command.hpp"
#include "drivers/recording/log_paths.hpp"

namespace powermeter::cli {

/// Where `run`, `report` and `plot` put their results. An empty path is not wanted, and "-" is standard output.
struct ResultFiles {
  std::string json;
  std::string csv;
  std::string markdown;
  std::string html;
  std::string svg;
  bool force = false;
  bool strict = false;

  /// The options for the first three, and the flags.
  Command::Group options();

  /// Before any work is done. An earlier result of the same kind may be replaced; any other file needs `force`, and one
  /// of `others` is always refused. Throws `InputError`.
  void check(const NamedPaths& others) const;

  [[nodiscard]] bool use_standard_output() const;

  /// Tries all of the first three, and then throws `Error` if one failed.
  void write(const Results& results, bool with_percentiles) const;

  /// The exit status that the warnings call for.
  [[nodiscard]] int status(const Results& results) const;
};

/// As the lines that `say` would print.
std::string format_warnings(const Results& results);

}  // namespace powermeter::cli
