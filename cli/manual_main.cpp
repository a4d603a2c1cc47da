// Run by the build: writes the manual page and the bash completion from the commands' own declarations.

#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "drivers/base/text.hpp"
#include "drivers/meters/devices.hpp"

namespace powermeter::cli {
namespace {

std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char letter : text)
    escaped += letter == '-' ? "\\-" : letter == '\\' ? "\\e" : letter == '\n' ? "\n\\&" : std::string(1, letter);
  return escaped;
}

std::string manual_page(const std::vector<Command>& commands) {
  std::string page = fmt::format(
      ".TH POWERMETER 1 \"\" \"powermeter {}\"\n.SH NAME\npowermeter \\- {}\n"
      ".SH SYNOPSIS\n.B powermeter\n.I COMMAND\n.RI [ OPTIONS ]\n.SH COMMANDS\n",
      POWERMETER_VERSION, program_summary);
  for (const Command& command : commands) {
    page += fmt::format(".SS {}\n{}.\n", roff(command.name), roff(command.summary));
    for (const Command::Group& group : command.groups) {
      for (const Command::Option& option : group.options) {
        const std::string usage =
            option.names.starts_with('-')
                ? fmt::format("{} {}", fmt::join(split(option.names, ','), ", "), option.value_name)
                : option.names;
        page += fmt::format(".TP\n\\fB{}\\fR\n{}\n", roff(trim(usage)), roff(option.help));
      }
    }
    page += fmt::format(".PP\n.nf\n{}\n.fi\n", roff(command.examples));
  }
  return page + R"(.SH CONFIGURATION
An INI file with a section for each meter, and the keys
.BR device ", " port ", " usb_serial ", " baud ", " lines ", " calibration ", " latency ", " max_watts " and " cycle .
Flags beat the file. It is the first of
.BR \-\-config ", " $POWERMETER_CONFIG ,
.IR ~/.config/powermeter/powermeter.conf " and " /etc/powermeter/powermeter.conf .
.SH EXIT STATUS
0 on success; 1 for a failure at run time; 2 for bad usage or a bad input file; 3 for any loss under
.BR \-\-strict .
.B run
passes on the status of its command, and gives 125 for a failure of its own, 126 if the command cannot be run,
and 127 if it is not found.
.SH SEE ALSO
The pages in
.IR share/doc/powermeter ,
under the prefix of the installation.
)";
}

std::string bash_completion(const std::vector<Command>& commands) {
  std::string names;
  std::string cases;
  for (const Command& command : commands) {
    std::string flags = "--help";
    for (const Command::Group& group : command.groups) {
      for (const Command::Option& option : group.options) {
        if (option.names.starts_with('-')) flags += fmt::format(" {}", split(option.names, ',').back());
      }
    }
    names += command.name + ' ';
    cases += fmt::format("      {}) words='{}' ;;\n", command.name, flags);
  }
  std::string device_words = device_names();
  std::erase(device_words, ',');
  return fmt::format(R"sh(# shellcheck shell=bash
_powermeter() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}} words='' word
  if ((COMP_CWORD == 1)); then
    words='{}--help --version'
  elif [[ $previous == --device || $previous == -d ]]; then
    words='{}'
  elif [[ $previous == --meter || $previous == -m ]]; then
    # Not through compgen, which would expand what the names hold.
    COMPREPLY=()
    while IFS= read -r word; do
      [[ $word == "$current"* ]] && COMPREPLY+=("$(printf %q "$word")")
    done < <("${{COMP_WORDS[0]}}" config 2>/dev/null | sed -n 's/^\[\(.*\)\]$/\1/p')
    return 0
  elif [[ $current == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{}    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -o default -F _powermeter powermeter
)sh",
                     names, device_words, cases);
}

}  // namespace
}  // namespace powermeter::cli

int main(int argc, char** argv) try {
  using namespace powermeter::cli;
  if (argc != 3) return bad_usage;
  write_result(argv[1], manual_page(all_commands()));
  write_result(argv[2], bash_completion(all_commands()));
  return success;
} catch (const std::exception& error) {
  powermeter::cli::say(error.what());
  return powermeter::cli::failure;
}
