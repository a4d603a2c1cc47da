#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/check/watcher.hpp"

namespace powermeter::check {

struct Node {
  std::string name;
  LineGroup lines;
};

struct NodeWatts {
  double idle = 0;
  double peak = 0;
};

/// The folders and the file of a path or the host of an address, and what dots part in those.
std::set<std::string> names_in_path(std::string path);

/// The lines of all meters, and which node each belongs to.
class Machine {
 public:
  explicit Machine(const LogSet& logs);

  /// Those of these names that have lines.
  [[nodiscard]] std::vector<Node> nodes_named(const std::vector<std::string>& names) const;
  [[nodiscard]] std::vector<Node> node_for_each_meter() const;
  [[nodiscard]] std::vector<Node> node_for_each_line() const;

  /// A watcher for each task that the rules give on these nodes. Throws `InputError` for a line that no meter has.
  [[nodiscard]] std::vector<std::unique_ptr<RuleWatcher>> watchers(const std::vector<Rule>& rules,
                                                                   const std::vector<Node>& nodes,
                                                                   const std::optional<NodeWatts>& watts) const;

  /// A line's meter, and its place in that meter's slices.
  [[nodiscard]] const std::pair<std::size_t, std::size_t>& place_of(std::size_t line) const { return places_[line]; }
  [[nodiscard]] const std::vector<std::string>& line_names() const { return names_; }

 private:
  class Planner;

  /// Nothing if no meter has them.
  [[nodiscard]] std::optional<LineGroup> lines_named(std::string_view list) const;

  std::vector<OfferedLines> offer_;
  std::vector<std::string> names_;
  std::vector<std::pair<std::size_t, std::size_t>> places_;
  std::vector<LineGroup> of_meter_;
  std::map<std::string, LineGroup> of_node_;  // By any name that a node might have, in lower case.
};

}  // namespace powermeter::check
