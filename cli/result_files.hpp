#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/results/results.hpp"
#include "cli/command.hpp"
#include "cli/kept_file.hpp"
#include "drivers/recording/log_paths.hpp"

namespace powermeter::cli {

/// Where `run`, `report`, `plot` and `check` put their results. An empty path is not wanted, and "-" is standard
/// output.
struct ResultFiles {
  std::string json;
  std::string csv;
  std::string markdown;
  std::string html;
  std::string picture;
  std::string latex{};
  bool force = false;
  bool strict = false;
  bool are_of_check = false;
  bool has_jobs_as_csv = false;
  bool are_of_run = false;
  std::map<std::string, KeptFile> kept_files{};

  KeptFile& kept(const std::string& path) { return kept_files.try_emplace(path, path).first->second; }

  /// The options for JSON, CSV, Markdown and LaTeX, and the flags.
  Command::Group options();

  /// Before any work is done. An earlier result of the same kind may be replaced; any other file needs `force`, and one
  /// of `others` is always refused. Throws `InputError`.
  void check(const NamedPaths& others) const;

  /// Whether a result goes to standard output.
  [[nodiscard]] bool takes_output() const;

  /// On standard output, unless a result goes there. Throws `Error`.
  void show(std::string_view text) const;

  /// Tries all four, and then throws `Error` if one failed. Unless it `is_final`, only plain files are written.
  void write(const Results& results, bool with_percentiles, bool is_final = true, const Results* experiment = nullptr);

  /// The exit status that the warnings call for.
  [[nodiscard]] int status(const std::vector<Warning>& warnings) const;
};

/// As the lines that `say` would print. Notes belong under the tables, if those are shown.
std::string format_warnings(const std::vector<Warning>& warnings, bool with_notes = false);

}  // namespace powermeter::cli
