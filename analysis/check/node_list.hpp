#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

namespace powermeter::check {

/// Slurm's way to name nodes, such as "node[01-03,07],gpu1". Names are in lower case.
class NodeList {
 public:
  /// Throws `InputError`.
  explicit NodeList(std::string_view list);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::vector<std::string> names(std::size_t most = ~std::size_t{0}) const;

  /// Those of `known` that it has. The work grows with the shorter of the two.
  [[nodiscard]] std::set<std::string> find_in(const std::set<std::string>& known) const;

 private:
  struct NumberRange {
    int first = 0;
    int last = 0;
    std::size_t digits = 0;
  };

  /// A text, and then one of some numbers, if there are any.
  struct Part {
    std::string text;
    std::vector<NumberRange> ranges{};
  };

  static bool matches(std::span<const Part> pattern, std::string_view name);

  std::vector<std::vector<Part>> patterns_;
  std::size_t size_ = 0;
};

}  // namespace powermeter::check
