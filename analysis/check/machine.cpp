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

std::set<std::string> names_in_path(std::string path) {
  std::set<std::string> names;
  std::replace(path.begin(), path.end(), ':', '/');
  for (const std::string_view step : split(path, '/')) {
    names.insert(to_lower(step));
    names.insert(to_lower(step.substr(0, step.rfind('.'))));
    for (const std::string_view word : split(step, '.')) names.insert(to_lower(word));
  }
  return names;
}

Machine::Machine(const LogSet& logs) {
  std::map<std::string, LineGroup> by_prefix;
  for (const LogSet::Meter& meter : logs.meters) {
    offer_.push_back(meter.chosen);
    LineGroup& lines = of_meter_.emplace_back();
    for (const Line& line : meter.chosen.lines) {
      of_node_[to_lower(line.name)].push_back(names_.size());
      for (std::size_t end = 1; end < line.name.size(); ++end) {
        if (line.name[end] == '.' || line.name[end] == '_')
          by_prefix[to_lower(line.name.substr(0, end))].push_back(names_.size());
      }
      places_.emplace_back(offer_.size() - 1, lines.size());
      lines.push_back(names_.size());
      names_.push_back(logs.meters.size() > 1 ? meter.chosen.meter + "." + line.name : line.name);
    }
  }
  std::map<std::string, LineGroup> by_path;
  for (std::size_t meter = 0; meter < logs.meters.size(); ++meter) {
    for (const std::string& name : names_in_path(logs.meters[meter].source->name()))
      by_path[name].insert(by_path[name].end(), of_meter_[meter].begin(), of_meter_[meter].end());
  }
  // The first that has a name keeps it, so a node's total is not added to its parts.
  of_node_.merge(by_prefix);
  of_node_.merge(by_path);
}

std::vector<Node> Machine::nodes_named(const std::vector<std::string>& names) const {
  std::vector<Node> nodes;
  for (const std::string& name : names) {
    if (const auto found = of_node_.find(to_lower(name)); found != of_node_.end())
      nodes.push_back({name, found->second});
  }
  return nodes;
}

std::vector<Node> Machine::node_for_each_meter() const {
  std::vector<Node> nodes;
  for (const LineGroup& lines : of_meter_)
    nodes.push_back({offer_.size() > 1 ? offer_[nodes.size()].meter : "sum", lines});
  return nodes;
}

std::vector<Node> Machine::node_for_each_line() const {
  std::vector<Node> nodes;
  for (const std::string& name : names_) nodes.push_back({name, {nodes.size()}});
  return nodes;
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
      if (const std::vector<Node> nodes = nodes_named({std::string(item)}); its_lines.empty() && !nodes.empty())
        its_lines = nodes[0].lines;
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
          const std::optional<NodeWatts>& watts, std::size_t& count)
      : machine_(machine), rules_(rules), nodes_(nodes), watts_(watts), count_(count) {
    for (const Node& node : nodes) all_.insert(all_.end(), node.lines.begin(), node.lines.end());
    std::sort(all_.begin(), all_.end());
    all_.erase(std::unique(all_.begin(), all_.end()), all_.end());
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
      Planner of_node(machine_, rules_, own, watts_, count_);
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
      const double threshold = threshold_for(rule, groups.front());
      tasks.push_back({&rule, index, std::move(label), std::move(groups), threshold});
    };
    const bool may_inherit = parent != nullptr && parent->rule->kind == Rule::Kind::level;
    if (rule.kind == Rule::Kind::ratio) {
      add(rule.lines, ratio_groups(rule));
    } else if (rule.kind == Rule::Kind::imbalance) {
      add(rule.lines, balance_groups(rule, word));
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
    if (to_key(trim(list)) == "sum") return all_;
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
      for (const std::size_t line : word == "lines" || word == "all" ? all_ : group_of(rule, rule.lines))
        groups.push_back({line});
    }
    return groups;
  }

  [[nodiscard]] double threshold_for(const Rule& rule, const LineGroup& lines) const {
    if (rule.threshold.unit != Threshold::Unit::load) return rule.threshold.value;
    const NodeWatts& watts = watts_.value();
    std::size_t nodes = 0;
    for (const Node& node : nodes_) {
      const std::size_t common = common_lines(node.lines, lines).size();
      if (common > 0 && common < node.lines.size())
        throw InputError(
            fmt::format("{}: a load is of whole nodes, and these lines are part of one; give watts", rule.lines_place));
      nodes += common > 0 ? 1 : 0;
    }
    const double above_idle = rule.threshold.value * (watts.peak - watts.idle);
    return rule.kind == Rule::Kind::imbalance ? above_idle : static_cast<double>(nodes) * (watts.idle + above_idle);
  }

  const Machine& machine_;
  const std::vector<Rule>& rules_;
  const std::vector<Node>& nodes_;
  const std::optional<NodeWatts>& watts_;
  std::size_t& count_;
  LineGroup all_;
};

std::vector<std::unique_ptr<RuleWatcher>> Machine::watchers(const std::vector<Rule>& rules,
                                                            const std::vector<Node>& nodes,
                                                            const std::optional<NodeWatts>& watts) const {
  std::size_t count = 0;
  Planner planner(*this, rules, nodes, watts, count);
  planner.check_all();
  std::vector<std::unique_ptr<RuleWatcher>> all;
  for (std::size_t index = 0; index < rules.size(); ++index) {
    if (!rules[index].parent) planner.add_watchers(index, nullptr, all);
  }
  return all;
}

}  // namespace powermeter::check
