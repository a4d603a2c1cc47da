#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

namespace powermeter {

/// Gives those of these names, which are in lower case, that the jobs or the user call nodes.
using NodeFilter = std::function<std::set<std::string>(const std::set<std::string>&)>;

/// Tells which one node a line or a log belongs to, by its name. Nodes are in lower case, and empty if unknown.
class NodeNames {
 public:
  /// Of all that will be asked about. `filter` may be empty.
  NodeNames(const std::vector<std::string>& lines, const std::vector<std::string>& paths, const NodeFilter& filter);

  /// By the line's name or the longest start of it, or else by the innermost part of the path.
  [[nodiscard]] std::string node_of(const std::string& line, const std::string& path) const;

 private:
  /// It is numbered as a known node is, or is called such as node7.
  [[nodiscard]] bool looks_like_node(const std::string& name) const;

  std::set<std::string> known_;
  std::set<std::string> stems_{"node", "nid", "host", "server", "cn", "n", "node-", "node_", "host-", "server-"};
};

}  // namespace powermeter
