#pragma once

#include <functional>
#include <span>
#include <vector>

namespace powermeter::check {

/// Splits what each node counts up, such as its joules, among the jobs that are on it, by their weights. A job costs
/// the same however many others come and go.
class NodeShares {
 public:
  /// Gives what a node has counted by now.
  using Counter = std::function<double(std::size_t)>;

  NodeShares(std::size_t nodes, Counter counter) : nodes_(nodes), counter_(std::move(counter)) {}

  /// Returns what `leave` needs.
  double enter(std::span<const std::size_t> nodes, double weight) { return change(nodes, weight, 1); }

  /// Returns the job's share since it entered.
  double leave(std::span<const std::size_t> nodes, double weight, double entered) {
    return weight * (change(nodes, -weight, -1) - entered);
  }

 private:
  struct Shared {
    double count = 0;
    double for_one_weight = 0;
    double weights = 0;
    int jobs = 0;
  };

  double change(std::span<const std::size_t> nodes, double weight, int jobs) {
    double sum = 0;
    for (const std::size_t place : nodes) {
      Shared& node = nodes_[place];
      const double count = counter_(place);
      if (node.jobs > 0) node.for_one_weight += (count - node.count) / node.weights;
      sum += node.for_one_weight;
      node.count = count;
      node.jobs += jobs;
      node.weights = node.jobs > 0 ? node.weights + weight : 0;
    }
    return sum;
  }

  std::vector<Shared> nodes_;
  Counter counter_;
};

}  // namespace powermeter::check
