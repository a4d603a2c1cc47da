#pragma once

#include "analysis/check/machine.hpp"

namespace powermeter::check {

/// What nodes draw when idle and at full load, as the user says or as their logs show.
class WattsSurvey {
 public:
  WattsSurvey(std::optional<double> idle, std::optional<double> peak) : idle_(idle), peak_(peak) {}

  /// Reads the logs through. Throws `InputError`.
  void look_at(LogSet& logs, const std::vector<Node>& nodes);

  /// For a job on these. They are NaN if nothing is known.
  [[nodiscard]] NodeWatts watts_of(const std::vector<Node>& nodes) const;

 private:
  std::optional<double> idle_;
  std::optional<double> peak_;
  std::map<std::string, NodeWatts> levels_;  // The lowest and the highest that each node has kept up.
  std::optional<NodeWatts> usual_;           // Of a node that has both idled and worked.
};

}  // namespace powermeter::check
