#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace powermeter::cli {

enum ExitStatus : int { success = 0, failure = 1, bad_usage = 2, loss = 3, run_failure = 125 };

/// Takes an option's text. It throws `InputError` saying what was expected.
using Setter = std::function<void(const std::string&)>;

/// A subcommand, declared as plain data so that only one file compiles the command-line library.
struct Command {
  struct Option {
    std::string
        names;  ///< Such as "-o,--output". "FILE" is a positional argument, and "[FILE]" one that may be left out.
    std::string value_name;  ///< Empty for a flag. In brackets, the value may be left out, and is then "-".
    std::string help;
    Setter set;
    bool repeats = false;
  };

  struct Group {
    std::string title;
    std::vector<Option> options;
  };

  std::string name;
  std::string summary;
  std::vector<Group> groups;
  std::string examples;
  std::function<int()> run;
  /// Takes the words after "--", for a command that runs another. Its own failures then all give `run_failure`.
  std::vector<std::string>* other_command = nullptr;
};

inline constexpr const char* program_summary = "Calibrated, truly timed watts from serial power meters";

/// Parses the arguments and runs the command that they name. It says any error, and returns the exit status.
int run_command_line(const std::vector<Command>& commands, int argc, char** argv);

/// In the order of the help.
std::vector<Command> all_commands();

Command stream_command();
Command run_command();
Command mark_command();
Command report_command();
Command compare_command();
Command crosscheck_command();
Command plot_command();
Command check_command();
Command learn_command();
Command fold_command();
Command export_command();
Command view_command();
Command watch_command();
Command serve_command();
Command status_command();
Command devices_command();
Command list_command();
Command doctor_command();
Command calibrate_command();
Command config_command();
Command import_command();
Command sim_command();
Command bench_command();

}  // namespace powermeter::cli
