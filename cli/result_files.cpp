#include "cli/result_files.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <span>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "analysis/render/result_formats.hpp"
#include "analysis/render/tables.hpp"
#include "analysis/render/verdict_formats.hpp"
#include "cli/console.hpp"
#include "cli/setters.hpp"
#include "drivers/base/file.hpp"

namespace powermeter::cli {
namespace {

struct ResultKind {
  std::string_view option;
  std::string ResultFiles::*path;
  std::string_view opening;   // How such a result begins,
  std::string_view telltale;  // and what sets it apart from other files that begin so.
};

constexpr std::array<ResultKind, 6> result_kinds{{
    {"--latex", &ResultFiles::latex, "% Made by powermeter.", ""},
    {"--json", &ResultFiles::json, "{", "\"energy_delay_product\""},
    {"--csv", &ResultFiles::csv, "name,", ",run,exit_status,section,"},
    {"--markdown", &ResultFiles::markdown, "## ", "| Energy x delay |"},
    {"--html", &ResultFiles::html, "<!DOCTYPE html>", "<title>Energy of "},
    {"--output", &ResultFiles::picture, "", "Made by powermeter"},
}};

constexpr std::array<ResultKind, 8> check_kinds{{
    {"--output", &ResultFiles::picture, "", "Made by powermeter"},
    {"--json", &ResultFiles::json, "{\n  \"lag_seconds\": ", ""},
    {"--html", &ResultFiles::html, "<!DOCTYPE html>", "<title>Energy of "},
    {"--latex", &ResultFiles::latex, "% Made by powermeter.", ""},
    {"--json", &ResultFiles::json, "{\n  \"commands\": [", "\"more_runs\""},
    {"--json", &ResultFiles::json, "{\n  \"findings\": [", ""},
    {"--csv", &ResultFiles::csv, "id,name,user,from,to,", ",waste_joules,"},
    {"--csv", &ResultFiles::csv, "name,jobs,joules,kwh,", ""},
}};

bool may_replace(const std::string& path, const ResultKind& kind) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return true;
  const UniqueFd file = open_input(path);
  std::string start = read_at(file.get(), 0, 65536, path);
  if (kind.path != &ResultFiles::picture)
    return start.empty() || (start.starts_with(kind.opening) && start.find(kind.telltale) != std::string::npos);
  // A PDF names its maker at its end, and the plots of release 0.1 name none.
  if (start.starts_with("%PDF"))
    start += read_at(file.get(), std::max<std::uint64_t>(file_size(file.get()), 8192) - 8192, 8192, path);
  const bool is_picture = start.starts_with("%PDF") || start.starts_with("\x89PNG") || start.starts_with("<svg ");
  return start.empty() || (is_picture && (start.find(kind.telltale) != std::string::npos ||
                                          start.find(" W on average") != std::string::npos));
}

/// A report can be made again, and what `run` has measured cannot.
bool holds_runs(const std::string& path) {
  std::error_code error;
  const std::string start =
      std::filesystem::is_regular_file(path, error) ? read_at(open_input(path).get(), 0, 65536, path) : "";
  const bool is_table_of_runs =
      start.find(",run,exit_status,section,") != std::string::npos && start.find(",1,,,") == std::string::npos;
  const bool is_of_run =
      start.starts_with("{") && start.substr(0, start.find("\"lines\"")).find("\"command\"") != std::string::npos;
  return is_table_of_runs || is_of_run;
}

}  // namespace

Command::Group ResultFiles::options() {
  return {"Results",
          {
              {"--json", "FILE", "Write the results as JSON; - is standard output", set_text(json)},
              {"--csv", "FILE", "Write a row for each run and section", set_text(csv)},
              {"--markdown", "FILE", "Write the tables as Markdown", set_text(markdown)},
              {"--latex", "FILE", "Write a table of the commands for LaTeX", set_text(latex)},
              {"--force", "", "Replace files that are not earlier results", set_flag(force)},
              {"--strict", "", "Exit with status 3 for too few samples, short coverage, clipping or lost frames",
               set_flag(strict)},
          }};
}

void ResultFiles::check(const NamedPaths& others) const {
  const auto is_output = [&](const ResultKind& kind) { return this->*kind.path == "-"; };
  if (std::count_if(result_kinds.begin(), result_kinds.end(), is_output) > 1)
    throw InputError("only one result can go to standard output");
  NamedPaths written;
  for (const ResultKind& kind : result_kinds)
    written.emplace_back(kind.option, is_output(kind) ? "" : this->*kind.path);
  refuse_shared_files(written, others);
  for (const ResultKind& kind : are_of_check ? std::span<const ResultKind>(check_kinds) : result_kinds) {
    const std::string& path = this->*kind.path;
    if (path.empty() || path == "-") continue;
    const auto has_made_it = [&](const ResultKind& other) {
      return other.path == kind.path && may_replace(path, other);
    };
    const bool is_of_jobs = are_of_check || (kind.path == &ResultFiles::csv && has_jobs_as_csv);
    const bool is_free = force || path.starts_with("/dev/std") || has_made_it(kind) ||
                         (is_of_jobs && std::any_of(check_kinds.begin(), check_kinds.end(), has_made_it));
    check_output_path(path, is_free ? IfExists::replace : IfExists::refuse);
  }
}

bool ResultFiles::takes_output() const {
  return std::any_of(result_kinds.begin(), result_kinds.end(), [&](const ResultKind& kind) {
    return this->*kind.path == "-" || this->*kind.path == "/dev/stdout";
  });
}

void ResultFiles::show(std::string_view text) const {
  if (takes_output()) return;
  // A reader that closes its pipe has had all that it wanted.
  if (!write_all(STDOUT_FILENO, text) && errno != EPIPE) throw_errno("cannot write standard output");
}

void ResultFiles::write(const Results& results, bool with_percentiles, bool is_final, const Results* experiment) {
  std::string failure;
  const auto attempt = [&](const std::string& path, auto make_text) {
    try {
      if (path.empty() || (!is_final && !is_plain_file_path(path))) return;
      are_of_run || (path != latex && path != markdown && holds_runs(path)) ? kept(path).write(make_text())
                                                                            : write_result(path, make_text());
    } catch (const Error& error) {
      failure = error.what();
    }
  };
  attempt(json, [&] { return results_json(results, 2, experiment); });
  attempt(csv, [&] { return has_jobs_as_csv ? verdict_csv(results.verdict.value()) : results_csv(results); });
  attempt(markdown, [&] {
    return results_markdown(results, with_percentiles) +
           (experiment != nullptr ? "\n" + results_markdown(*experiment, false) : "");
  });
  attempt(latex, [&] { return results_latex(experiment != nullptr ? *experiment : results); });
  if (!failure.empty()) throw Error(failure);
}

int ResultFiles::status(const std::vector<Warning>& warnings) const {
  const auto fails = [](const Warning& warning) { return warning.fails_strict; };
  return strict && std::any_of(warnings.begin(), warnings.end(), fails) ? loss : success;
}

std::string format_warnings(const std::vector<Warning>& warnings, bool with_notes) {
  std::string text;
  for (const Warning& warning : warnings) {
    if (with_notes || !warning.is_note())
      text += fmt::format("powermeter: {}{}\n", warning.is_note() ? "" : "warning: ", warning.text);
  }
  return text;
}

}  // namespace powermeter::cli
