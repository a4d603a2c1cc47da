#include "analysis/logs/node_names.hpp"

#include <algorithm>

#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

/// The name, and then what comes before each dot or underscore, from the last.
void add_starts(std::string_view name, std::vector<std::string>& names) {
  for (std::size_t end = name.size(); end > 0 && end != std::string_view::npos; end = name.find_last_of("._", end - 1))
    names.push_back(to_lower(name.substr(0, end)));
}

/// A line's come first. A path's are from its end: the file, its folders, or the host of an address.
std::vector<std::string> names_in(const std::string& line, std::string path) {
  std::vector<std::string> names;
  add_starts(line, names);
  std::replace(path.begin(), path.end(), ':', '/');
  const std::vector<std::string_view> steps = split(path, '/');
  std::for_each(steps.rbegin(), steps.rend(), [&](std::string_view step) {
    add_starts(step, names);
    for (const std::string_view word : split(step, '.')) names.push_back(to_lower(word));
  });
  return names;
}

std::string without_digits(std::string name) {
  std::erase_if(name, [](char letter) { return letter >= '0' && letter <= '9'; });
  return name;
}

}  // namespace

NodeNames::NodeNames(const std::vector<std::string>& lines, const std::vector<std::string>& paths,
                     const NodeFilter& filter) {
  if (!filter) return;
  std::set<std::string> names;
  const auto add = [&](const std::vector<std::string>& more) { names.insert(more.begin(), more.end()); };
  for (const std::string& line : lines) add(names_in(line, {}));
  for (const std::string& path : paths) add(names_in({}, path));
  names.erase("");
  known_ = filter(names);
  for (const std::string& node : known_) {
    if (without_digits(node) != node) stems_.insert(without_digits(node));
  }
}

bool NodeNames::looks_like_node(const std::string& name) const {
  const std::string stem = without_digits(name);
  return stem != name && !stem.empty() && stems_.contains(stem);
}

std::string NodeNames::node_of(const std::string& line, const std::string& path) const {
  const std::vector<std::string> names = names_in(line, path);
  auto node = std::find_if(names.begin(), names.end(), [&](const std::string& name) { return known_.contains(name); });
  if (node == names.end())
    node = std::find_if(names.begin(), names.end(), [&](const std::string& name) { return looks_like_node(name); });
  return node == names.end() ? "" : *node;
}

}  // namespace powermeter
