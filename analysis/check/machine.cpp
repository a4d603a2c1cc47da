#include "analysis/check/machine.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <powermeter/error.hpp>

#include "drivers/base/text.hpp"

namespace powermeter::check {
namespace {

LineGroup common_lines(const LineGroup& a, const LineGroup& b) {
  LineGroup common;
  std::set_intersection(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(common));
  return common;
}

}  // namespace

Machine::Machine(const LogSet& logs) {
  for (const LogSet::Meter& meter : logs.meters) {
    offer_.push_back(meter.chosen);
    periods_.push_back(meter.source->usual_interval());
    overlaps_.insert(overlaps_.end(), meter.names.places.begin(), meter.names.places.end());
    LineGroup& lines = of_meter_.emplace_back();
    for (const Line& line : meter.chosen.lines) {
      places_.emplace_back(offer_.size() - 1, lines.size());
      lines.push_back(names_.size());
      names_.push_back(logs.meters.size() > 1 ? meter.chosen.meter + "." + line.name : line.name);
    }
  }
}

std::vector<Node> Machine::named_nodes() const {
  std::map<std::string, Node> by_name;
  for (std::size_t line = 0; line < overlaps_.size(); ++line) {
    const LinePlace& place = overlaps_[line];
    if (place.node.empty()) continue;
    const std::size_t at = to_lower(names_[line]).find(place.node);
    Node& node =
        by_name
            .try_emplace(place.node,
                         Node{at == std::string::npos ? place.node : names_[line].substr(at, place.node.size()), {}})
            .first->second;
    node.all_lines.push_back(line);
    if (!place.is_inside_own_node) node.lines.push_back(line);
    node.has_total = node.has_total && !place.may_overlap_in_node;
  }
  std::vector<Node> nodes;
  for (auto& entry : by_name) {
    if (!entry.second.lines.empty()) nodes.push_back(std::move(entry.second));
  }
  return nodes;
}

std::vector<Node> Machine::node_for_each_meter() const {
  const LineGroup counted = counted_lines();
  std::vector<Node> nodes;
  LineGroup inner;
  for (std::size_t meter = 0; meter < of_meter_.size(); ++meter) {
    const LineGroup& lines = of_meter_[meter];
    nodes.push_back(
        {offer_.size() > 1 ? offer_[meter].meter : "sum", common_lines(lines, counted), lines, has_total()});
    if (!nodes.back().lines.empty()) continue;
    nodes.pop_back();
    inner.insert(inner.end(), lines.begin(), lines.end());
  }
  // Rules can still name the lines of a meter that lies inside another.
  nodes.front().all_lines.insert(nodes.front().all_lines.end(), inner.begin(), inner.end());
  return nodes;
}

std::vector<Node> Machine::node_for_each_line() const {
  std::vector<Node> nodes;
  for (const std::size_t line : counted_lines()) nodes.push_back({names_[line], {line}});
  return nodes;
}

LineGroup Machine::counted_lines() const {
  LineGroup lines;
  for (std::size_t line = 0; line < overlaps_.size(); ++line) {
    if (overlaps_[line].inside.empty()) lines.push_back(line);
  }
  return lines;
}

bool Machine::has_total() const {
  return std::none_of(overlaps_.begin(), overlaps_.end(), std::mem_fn(&LinePlace::may_overlap));
}

std::string Machine::describe_lines() const {
  return "a line or a log must be named after its node, and the lines are " +
         printable(fmt::format("{}", fmt::join(names_, ", ")), 300);
}

std::optional<LineGroup> Machine::lines_named(std::string_view list) const {
  LineGroup lines;
  if (trim(list).empty()) return std::nullopt;
  try {
    for (std::size_t meter = 0; const std::vector<std::size_t>& columns : choose_lines(trim(list), offer_)) {
      for (const std::size_t column : columns) lines.push_back(of_meter_[meter][column]);
      ++meter;
    }
  } catch (const InputError&) {
    // As "cpu" of node7.cpu and node8.cpu, or "node7" of the same.
    std::set<std::size_t> found;
    for (const std::string_view item : split(list, ',')) {
      LineGroup its_lines;
      for (std::size_t line = 0; line < names_.size(); ++line) {
        const auto ends_with_it = [&](const char* mark) { return names_[line].ends_with(mark + std::string(item)); };
        if (ends_with_it(".") || ends_with_it("_")) its_lines.push_back(line);
      }
      for (std::size_t line = 0, named = its_lines.size(); line < names_.size() && named == 0; ++line) {
        const bool is_of_it = overlaps_[line].node == to_lower(item) ||
                              to_lower(names_[line]).starts_with(to_lower(item) + ".") ||
                              to_lower(names_[line]).starts_with(to_lower(item) + "_");
        if (is_of_it && !overlaps_[line].is_inside_own_node) its_lines.push_back(line);
      }
      if (its_lines.empty()) return std::nullopt;
      found.insert(its_lines.begin(), its_lines.end());
    }
    lines.assign(found.begin(), found.end());
  }
  return lines.empty() ? std::nullopt : std::optional(lines);
}

/// Turns rules into tasks. A rule whose lines are all on other nodes gives none.
class Machine::Planner {
 public:
  Planner(const Machine& machine, const std::vector<Rule>& rules, const std::vector<Node>& nodes,
          const NodeWatts& watts, Micros excused, std::size_t& count)
      : machine_(machine), rules_(rules), nodes_(nodes), watts_(watts), excused_(excused), count_(count) {
    for (const Node& node : nodes) {
      all_.insert(all_.end(), node.all_lines.begin(), node.all_lines.end());
      counted_.insert(counted_.end(), node.lines.begin(), node.lines.end());
      for (const std::size_t line : node.lines) node_of_line_[line] = &node;
    }
    std::sort(all_.begin(), all_.end());
    std::sort(counted_.begin(), counted_.end());
  }

  // NOLINTNEXTLINE(misc-no-recursion): rules are at most 32 deep.
  void add_watchers(std::size_t index, const AppliedRule* parent, std::vector<std::unique_ptr<RuleWatcher>>& out) {
    const std::vector<AppliedRule> tasks = tasks_of(index, parent);
    for (std::size_t place = 0; place < tasks.size(); ++place) {
      if (++count_ > 100000)
        throw InputError(rules_[index].place + ": the rules apply to more than the limit of 100,000 lines and nodes");
      out.push_back(make_watcher(tasks[place]));
      // The children of a node's finding look only at that node.
      const bool is_of_a_node = to_key(rules_[index].lines) == "each_node" && tasks.size() > 1;
      const std::vector<Node> own = is_of_a_node ? std::vector{nodes_[place]} : std::vector<Node>();
      Planner of_node(machine_, rules_, own, watts_, excused_, count_);
      for (const std::size_t child : rules_[index].children)
        (is_of_a_node ? of_node : *this).add_watchers(child, &tasks[place], out.back()->children);
    }
  }

  /// Also of rules that no task of a parent leads to.
  void check_all() const {
    for (std::size_t index = 0; index < rules_.size(); ++index) static_cast<void>(tasks_of(index, nullptr));
  }

 private:
  [[nodiscard]] std::vector<AppliedRule> tasks_of(std::size_t index, const AppliedRule* parent) const {
    const Rule& rule = rules_[index];
    const std::string word = to_key(rule.lines);
    std::vector<AppliedRule> tasks;
    const auto add = [&](std::string label, std::vector<LineGroup> groups) {
      const bool lacks_lines = groups.empty() || std::count(groups.begin(), groups.end(), LineGroup()) > 0;
      if (lacks_lines || (rule.kind == Rule::Kind::imbalance && groups.size() < 2)) return;
      if (rule.kind == Rule::Kind::pattern && groups.size() > 1)
        throw InputError(rule.lines_place + ": a pattern is not looked for in the busiest node");
      AppliedRule& task = tasks.emplace_back(
          AppliedRule{&rule, index, std::move(label), std::move(groups), rule.threshold.value, {}, excused_});
      task.least_length = std::max(
          rule.least_length, rule.least_rows * machine_.periods_[machine_.place_of(task.groups.front().front()).first]);
      if (rule.threshold.unit == Threshold::Unit::load) scale_load(task);
    };
    const bool may_inherit = parent != nullptr && parent->rule->kind == Rule::Kind::level;
    if (rule.kind == Rule::Kind::ratio) {
      add(rule.lines, ratio_groups(rule));
    } else if (rule.kind == Rule::Kind::imbalance) {
      add(rule.lines, balance_groups(rule, word));
    } else if (rule.kind == Rule::Kind::lag) {
      if (word != "each_node") throw InputError(rule.lines_place + ": expected `each node`");
      const auto peers = std::make_shared<Peers>(balance_groups(rule, "nodes"));
      for (const Node& node : std::span(nodes_).first(nodes_.size() > 1 ? nodes_.size() : 0)) {
        add(node.name, {node.lines});
        tasks.back().peers = peers;
      }
    } else if (may_inherit && (word.empty() || word == to_key(parent->rule->lines))) {
      add(parent->label, parent->groups);
    } else if (word == "each_node") {
      for (const Node& node : nodes_) add(node.name, {node.lines});
    } else if (word == "busiest_node") {
      add(rule.lines, balance_groups(rule, "nodes"));
    } else if (to_lower(rule.lines).starts_with("each ")) {
      for (const std::size_t line : word == "each_line" ? all_ : group_of(rule, rule.lines.substr(5)))
        add(machine_.names_[line], {{line}});
    } else {
      add(word.empty() ? "sum" : rule.lines, {group_of(rule, word.empty() ? "sum" : rule.lines)});
    }
    return tasks;
  }

  [[nodiscard]] std::optional<LineGroup> find_group(std::string_view list) const {
    if (to_key(trim(list)) == "sum") return counted_;
    const std::optional<LineGroup> lines = machine_.lines_named(list);
    return lines ? std::optional(common_lines(*lines, all_)) : std::nullopt;
  }

  [[nodiscard]] LineGroup group_of(const Rule& rule, std::string_view list) const {
    if (std::optional<LineGroup> lines = find_group(list)) return std::move(*lines);
    throw InputError(fmt::format("{}: there is no line '{}', only {}", rule.lines_place, printable(trim(list)),
                                 printable(fmt::format("{}", fmt::join(machine_.names_, ", ")), 400)));
  }

  [[nodiscard]] std::vector<LineGroup> ratio_groups(const Rule& rule) const {
    const std::string_view text = rule.lines;
    std::size_t slash = text.find('/');
    if (slash == std::string_view::npos) throw InputError(rule.lines_place + ": expected two lines, such as gpu / cpu");
    // A name may hold a slash.
    while (!find_group(text.substr(0, slash)) && text.find('/', slash + 1) != std::string_view::npos)
      slash = text.find('/', slash + 1);
    return {group_of(rule, text.substr(0, slash)), group_of(rule, text.substr(slash + 1))};
  }

  [[nodiscard]] std::vector<LineGroup> balance_groups(const Rule& rule, const std::string& word) const {
    std::vector<LineGroup> groups;
    if (word == "nodes") {
      for (const Node& node : nodes_) groups.push_back(node.lines);
    } else {
      for (const std::size_t line : word == "lines" || word == "all" ? counted_ : group_of(rule, rule.lines))
        groups.push_back({line});
    }
    return groups;
  }

  void scale_load(AppliedRule& task) const {
    const Rule& rule = *task.rule;
    std::set<const Node*> nodes;
    for (const std::size_t line : task.groups.front())
      nodes.insert(node_of_line_.contains(line) ? node_of_line_.at(line) : nullptr);
    std::size_t lines = 0;
    for (const Node* const node : nodes) lines += node != nullptr ? node->lines.size() : 0;
    if (nodes.contains(nullptr) || lines != task.groups.front().size())
      throw InputError(
          fmt::format("{}: a load is of whole nodes, and these lines are part of one; give watts", rule.lines_place));
    const auto count = static_cast<double>(nodes.size());
    task.watts = {count * watts_.idle, count * watts_.peak};
    task.threshold = rule.threshold.value * (task.watts.peak - task.watts.idle) +
                     (rule.kind == Rule::Kind::level ? task.watts.idle : 0);
  }

  const Machine& machine_;
  const std::vector<Rule>& rules_;
  const std::vector<Node>& nodes_;
  NodeWatts watts_;
  Micros excused_;
  std::size_t& count_;
  LineGroup all_;
  LineGroup counted_;
  std::map<std::size_t, const Node*> node_of_line_;
};

std::vector<std::unique_ptr<RuleWatcher>> Machine::watchers(const std::vector<Rule>& rules,
                                                            const std::vector<Node>& nodes, const NodeWatts& watts,
                                                            Micros excused) const {
  std::size_t count = 0;
  Planner planner(*this, rules, nodes, watts, excused, count);
  std::vector<std::unique_ptr<RuleWatcher>> all;
  for (std::size_t index = 0; index < rules.size(); ++index) {
    if (!rules[index].parent) planner.add_watchers(index, nullptr, all);
  }
  return all;
}

void Machine::check_rules(const std::vector<Rule>& rules) const {
  std::size_t count = 0;
  Planner(*this, rules, {}, {}, {}, count).check_all();
}

}  // namespace powermeter::check
