#include "cli/command.hpp"

#include <algorithm>

#include <CLI/CLI.hpp>
#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "cli/console.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::cli {
namespace {

void declare(CLI::App& app, const std::string& group, const Command::Option& option) {
  if (option.value_name.empty()) {
    app.add_flag_callback(
           option.names, [&option] { option.set({}); }, option.help)
        ->group(group);
    return;
  }
  const auto set = [&option](const CLI::results_t& values) {
    for (const std::string& value : values) {
      try {
        // Most likely an unset shell variable, which must not pass for the default.
        if (value.empty()) throw InputError("expected a value");
        option.set(value);
      } catch (const InputError& error) {
        const std::string name = option.names.substr(option.names.rfind(',') + 1);
        throw InputError(fmt::format("{} '{}': {}", name, printable(value), error.what()));
      }
    }
    return true;
  };
  const bool is_optional = option.names.starts_with('[');
  CLI::Option* const added =
      app.add_option(is_optional ? option.value_name : option.names, set, option.help)->type_name(option.value_name);
  if (option.value_name.starts_with('[')) added->expected(0, 1)->default_str("-");
  if (option.repeats) added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  if (option.repeats && !option.names.starts_with('-')) added->allow_extra_args()->expected(1, -1);
  option.names.starts_with('-') ? added->group(group) : added->type_name("")->required(!is_optional);
}

int parse_and_run(const std::vector<Command>& commands, int argc, char** argv) {
  CLI::App app(program_summary, "powermeter");
  app.set_version_flag("--version", "powermeter " POWERMETER_VERSION);
  app.footer("No meter at hand? Try: powermeter stream --device ardupower sim --lines 0-3 --every 0.5s");
  app.get_formatter()->column_width(28);
  app.require_subcommand(0, 1);
  for (const Command& command : commands) {
    CLI::App* const subcommand = app.add_subcommand(command.name, command.summary);
    // Declaring the options of all would take a fifth of a short run's CPU time.
    if (std::find(argv, argv + argc, command.name) == argv + argc) continue;
    subcommand->footer("Examples:\n" + command.examples);
    for (const Command::Group& group : command.groups) {
      for (const Command::Option& option : group.options) declare(*subcommand, group.title, option);
    }
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    const std::string name = app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name() + " ";
    const bool lacks_dashes = name == "run " && dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr;
    throw InputError(fmt::format("{}; {}see `powermeter {}--help`", error.what(),
                                 lacks_dashes ? "the command goes after --; " : "", name));
  }
  for (const Command& command : commands) {
    if (app.got_subcommand(command.name)) return command.run();
  }
  print_to_stderr(app.help());
  return bad_usage;
}

}  // namespace

std::vector<Command> all_commands() {
  return {stream_command(),     run_command(),    mark_command(),   report_command(),    compare_command(),
          crosscheck_command(), plot_command(),   view_command(),   check_command(),     learn_command(),
          fold_command(),       export_command(), watch_command(),  serve_command(),     status_command(),
          devices_command(),    list_command(),   doctor_command(), calibrate_command(), import_command(),
          config_command(),     bench_command(),  sim_command()};
}

int run_command_line(const std::vector<Command>& commands, int argc, char** argv) {
  const auto wrapper = std::find_if(commands.begin(), commands.end(), [&](const Command& command) {
    return command.other_command != nullptr && argc > 1 && command.name == argv[1];
  });
  if (wrapper != commands.end()) {
    char** const dashes = std::find(argv, argv + argc, std::string_view("--"));
    if (dashes != argv + argc) wrapper->other_command->assign(dashes + 1, argv + argc);
    argc = static_cast<int>(dashes - argv);
  }
  try {
    return parse_and_run(commands, argc, argv);
  } catch (const std::exception& error) {
    say(std::string("error: ") + error.what());
    if (wrapper != commands.end()) return run_failure;
    return dynamic_cast<const InputError*>(&error) != nullptr ? bad_usage : failure;
  }
}

}  // namespace powermeter::cli
