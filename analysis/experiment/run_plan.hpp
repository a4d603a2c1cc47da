#pragma once

#include <string>
#include <vector>

#include "analysis/results/results.hpp"

namespace powermeter {

using Words = std::vector<std::string>;

/// The commands of `run`, as typed.
struct PlanArguments {
  Words words;  ///< After "--".
  Words shell_commands;
  Words names;
  Words parameters;  ///< Such as "threads=1,2,4".
  std::string prepare;
};

/// One command, with one value for each parameter.
struct PlannedCommand {
  Series series;
  Words command;
  Words prepare;  ///< Empty for none.
  Words environment;
};

struct Plan {
  std::vector<PlannedCommand> jobs;
  std::vector<std::string> warnings;

  /// Throws `InputError`.
  static Plan of(const PlanArguments& arguments);
};

}  // namespace powermeter
