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
  LineGroup lines;  ///< Those that add up to its watts.
  LineGroup all_lines = lines;
  bool has_total = true;
};

/// The lines of all meters, and which node each belongs to.
class Machine {
 public:
  explicit Machine(const LogSet& logs);

  /// All that lines or logs are named after.
  [[nodiscard]] std::vector<Node> named_nodes() const;
  [[nodiscard]] std::vector<Node> node_for_each_meter() const;
  [[nodiscard]] std::vector<Node> node_for_each_line() const;

  /// A watcher for each task that the rules give on these nodes. Throws `InputError` for a line that no meter has.
  [[nodiscard]] std::vector<std::unique_ptr<RuleWatcher>> watchers(const std::vector<Rule>& rules,
                                                                   const std::vector<Node>& nodes,
                                                                   const NodeWatts& watts, Micros excused) const;
  /// Throws for such a line, whichever nodes there are.
  void check_rules(const std::vector<Rule>& rules) const;

  /// Those that add up to the total of all, if there is one.
  [[nodiscard]] LineGroup counted_lines() const;
  [[nodiscard]] bool has_total() const;

  /// A line's meter, and its place in that meter's slices.
  [[nodiscard]] const std::pair<std::size_t, std::size_t>& place_of(std::size_t line) const { return places_[line]; }
  [[nodiscard]] std::string describe_lines() const;

 private:
  class Planner;

  /// Nothing if no meter has them.
  [[nodiscard]] std::optional<LineGroup> lines_named(std::string_view list) const;

  std::vector<OfferedLines> offer_;
  std::vector<std::string> names_;
  std::vector<std::pair<std::size_t, std::size_t>> places_;
  std::vector<LineGroup> of_meter_;
  std::vector<Micros> periods_;
  std::vector<LinePlace> overlaps_;
};

}  // namespace powermeter::check
