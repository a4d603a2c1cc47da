#pragma once

#include "analysis/results/results.hpp"

namespace powermeter {

/// One command in two results.
struct CommandChange {
  enum class Verdict { within, unclear, above };

  std::string name;
  Summary before;
  Summary after;
  std::array<std::size_t, 2> runs{};
  Ratios ratios{};                         ///< After over before.
  std::optional<Verdict> verdict{};        ///< Of its joules against the limit, if there is one.
  std::optional<std::size_t> more_runs{};  ///< On each side, that would likely settle an unclear one.
};

struct Comparison {
  std::vector<CommandChange> commands;
  std::optional<double> limit;  ///< The share by which the joules may rise.
  std::vector<Warning> warnings{};
  std::array<Json, 2> methods{};

  /// Commands are matched by name. Throws `InputError` if none is in both.
  static Comparison of(const Results& before, const Results& after, std::optional<double> limit);
};

}  // namespace powermeter
