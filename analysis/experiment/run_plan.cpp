#include "analysis/experiment/run_plan.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <powermeter/error.hpp>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

constexpr std::size_t most_jobs = 1000;
constexpr std::string_view name_letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

using Parameters = decltype(Series::parameters);

/// Whether a shell takes it as it stands.
bool is_plain(std::string_view word) {
  const auto is_harmless = [](char letter) {
    return name_letters.find(letter) != std::string_view::npos ||
           std::string_view("+-./:=@%,").find(letter) != std::string_view::npos ||
           static_cast<unsigned char>(letter) > 0x7F;
  };
  return !word.empty() && std::all_of(word.begin(), word.end(), is_harmless);
}

std::string shell_text(const Words& words) {
  std::string text;
  for (const std::string& word : words) {
    std::string quoted;
    for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
    text += (text.empty() ? "" : " ") + (is_plain(word) ? word : "'" + quoted + "'");
  }
  return text;
}

std::string fill_in(std::string_view text, const Parameters& parameters, bool is_for_shell) {
  std::string filled;
  while (!text.empty()) {
    const auto parameter = std::find_if(parameters.begin(), parameters.end(), [&](const auto& any) {
      // ${name} is the shell's own, and finds the value in the environment.
      return text.starts_with('{') && text.substr(1).starts_with(any.first + '}') && !filled.ends_with('$');
    });
    if (parameter == parameters.end()) {
      filled += text.front();
      text.remove_prefix(1);
      continue;
    }
    if (is_for_shell && !is_plain(parameter->second)) {
      throw InputError(fmt::format("--param: a shell would not take '{1}' as text; write \"${0}\" in place of {{{0}}}",
                                   parameter->first, printable(parameter->second)));
    }
    filled += parameter->second;
    text.remove_prefix(parameter->first.size() + 2);
  }
  return filled;
}

/// Such as "1..4,8".
Words values_in(std::string_view list) {
  Words values;
  for (const std::string_view item : split(list, ',')) {
    const std::size_t dots = std::min(item.find(".."), item.size());
    const std::optional<std::int64_t> first = parse_integer<std::int64_t>(item.substr(0, dots));
    const std::optional<std::int64_t> last = parse_integer<std::int64_t>(item.substr(std::min(dots + 2, item.size())));
    if (!first || !last) {
      values.emplace_back(item);
      continue;
    }
    if (*first > *last) throw InputError(fmt::format("--param: the range {} must rise", item));
    for (std::int64_t value = *first; values.size() <= most_jobs; ++value) {
      values.push_back(std::to_string(value));
      if (value == *last) break;
    }
  }
  return values;
}

bool mentions(std::string_view text, const std::string& name) {
  for (std::size_t at = 0; (at = text.find(name, at)) != std::string_view::npos; ++at) {
    const std::string_view after = text.substr(at + name.size(), 1);
    const bool is_whole = after.empty() || name_letters.find(after) == std::string_view::npos;
    if (is_whole && (text.substr(0, at).ends_with('$') || text.substr(0, at).ends_with("${") ||
                     (text.substr(0, at).ends_with('{') && after == "}")))
      return true;
  }
  return false;
}

/// Without those that only other commands use. One that none names, or whose name has capitals, is for the environment
/// of all.
Parameters used_by(const PlanArguments& arguments, std::size_t index, Parameters parameters) {
  std::erase_if(parameters, [&](const auto& parameter) {
    const auto uses_it = [&](const std::string& text) { return mentions(text, parameter.first); };
    const Words& commands = arguments.shell_commands;
    return std::any_of(commands.begin(), commands.end(), uses_it) && !uses_it(commands[index]) &&
           !uses_it(arguments.prepare) && (arguments.names.empty() || !uses_it(arguments.names[index])) &&
           to_lower(parameter.first) == parameter.first;
  });
  return parameters;
}

/// Every combination, with the last parameter changing fastest.
std::vector<Parameters> combine_parameters(const Words& typed, std::size_t commands) {
  std::vector<Parameters> combinations(1);
  for (const std::string& text : typed) {
    const std::string name = text.substr(0, text.find('='));
    const Words values = values_in(std::string_view(text).substr(std::min(name.size() + 1, text.size())));
    if (name.empty() || name.find_first_not_of(name_letters) != std::string::npos ||
        name.find_first_of("0123456789") == 0 || std::count(values.begin(), values.end(), "") > 0) {
      throw InputError(
          fmt::format("--param '{}': expected a name and its values, such as threads=1,2,4", printable(text)));
    }
    for (const auto& known : combinations.front()) {
      if (known.first == name) throw InputError(fmt::format("--param {} is given twice", name));
    }
    if (commands * combinations.size() * values.size() > most_jobs) {
      throw InputError("--param gives more than the limit of 1,000 commands");
    }
    for (const Parameters& before : std::exchange(combinations, {})) {
      for (const std::string& value : values) {
        combinations.push_back(before);
        combinations.back().emplace_back(name, value);
      }
    }
  }
  return combinations;
}

PlannedCommand make_job(const PlanArguments& arguments, std::size_t index, const Parameters& parameters) {
  PlannedCommand job{{.name = {}, .parameters = parameters}, {}, {}, {}};
  for (const std::string& word : arguments.words) job.command.push_back(fill_in(word, parameters, false));
  job.series.command =
      job.command.empty() ? fill_in(arguments.shell_commands[index], parameters, true) : shell_text(job.command);
  if (job.command.empty()) job.command = {"/bin/sh", "-c", job.series.command};
  if (!arguments.prepare.empty()) job.prepare = {"/bin/sh", "-c", fill_in(arguments.prepare, parameters, true)};

  const std::string typed = !arguments.names.empty()  ? arguments.names[index]
                            : arguments.words.empty() ? arguments.shell_commands[index]
                                                      : shell_text(arguments.words);
  std::string unseen;
  for (const auto& parameter : parameters) {
    job.environment.push_back(parameter.first + '=' + parameter.second);
    if (fill_in(typed, {parameter}, false) == typed) unseen += job.environment.back() + ' ';
  }
  job.series.name = unseen + (arguments.names.empty() ? job.series.command : fill_in(typed, parameters, false));
  return job;
}

}  // namespace

Plan Plan::of(const PlanArguments& arguments) {
  if (arguments.words.empty() == arguments.shell_commands.empty()) {
    throw InputError("give either a command after --, as in `powermeter run PORT -- make`, or several with -c");
  }
  const std::size_t commands = std::max<std::size_t>(arguments.shell_commands.size(), 1);
  if (!arguments.names.empty() && arguments.names.size() != commands)
    throw InputError("give --name once for each command, or not at all");

  Plan plan;
  std::map<std::string, int> uses;
  std::set<std::pair<std::size_t, Parameters>> planned;
  const std::vector<Parameters> combinations = combine_parameters(arguments.parameters, commands);
  for (const Parameters& parameters : combinations) {
    for (std::size_t index = 0; index < commands; ++index) {
      const Parameters used = used_by(arguments, index, parameters);
      if (used.size() < parameters.size() && !planned.emplace(index, used).second) continue;
      std::string& name = plan.jobs.emplace_back(make_job(arguments, index, used)).series.name;
      if (const int use = ++uses[name]; use > 1) name += fmt::format(" #{}", use);
    }
  }
  const std::string all_typed = fmt::format("{} {} {}", fmt::join(arguments.words, " "),
                                            fmt::join(arguments.shell_commands, " "), arguments.prepare);
  for (const auto& parameter : combinations.front()) {
    const std::string& name = parameter.first;
    // A name in capitals is meant for the environment.
    if (to_lower(name) != name || mentions(all_typed, name)) continue;
    plan.warnings.push_back(fmt::format("no command has {{{0}}} in it, so --param only sets the variable ${0}", name));
  }
  return plan;
}

}  // namespace powermeter
