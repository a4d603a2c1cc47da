#include "analysis/check/node_list.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/calibration/lines.hpp"

namespace powermeter::check {
namespace {

constexpr double most_nodes_in_a_list = 100000;

[[noreturn]] void refuse_list(std::string_view list) {
  throw InputError(fmt::format("'{}' is no list of nodes, such as node[01-04,07],gpu1{}", printable(list),
                               list.ends_with('+') ? "; sacct has cut it, which -P prevents" : ""));
}

}  // namespace

NodeList::NodeList(std::string_view list) : patterns_(1) {
  if (list.ends_with('+') || list.size() > 1000000) refuse_list(list);
  double names = 1;
  for (std::string_view rest = list;;) {
    const std::string_view text = rest.substr(0, rest.find_first_of("[],"));
    Part& part = patterns_.back().emplace_back(Part{to_lower(trim(text))});
    rest.remove_prefix(text.size());
    if (text.size() >= 256) refuse_list(list);
    if (rest.starts_with('[') && rest.find(']') != std::string_view::npos && patterns_.back().size() < 8) {
      double numbers = 0;
      for (const std::string_view item : split(rest.substr(1, rest.find(']') - 1), ',')) {
        const std::optional<LineRange> range = parse_line_range(item);
        if (!range || range->first > range->last || range->last >= 1'000'000'000) refuse_list(list);
        part.ranges.push_back({range->first, range->last, split(item, '-').front().size()});
        numbers += range->last - range->first + 1;
      }
      names *= numbers;
      rest.remove_prefix(rest.find(']') + 1);
      continue;
    }
    if ((!rest.empty() && !rest.starts_with(',')) || (patterns_.back().size() == 1 && part.text.empty()))
      refuse_list(list);
    if (static_cast<double>(size_) + names > most_nodes_in_a_list)
      throw InputError("that is over the limit of 100,000 nodes in a list");
    size_ += static_cast<std::size_t>(std::exchange(names, 1));
    if (rest.empty()) return;
    rest.remove_prefix(1);
    patterns_.emplace_back();
  }
}

std::vector<std::string> NodeList::names(std::size_t most) const {
  std::vector<std::string> all;
  for (const std::vector<Part>& pattern : patterns_) {
    std::vector<std::string> names(1);
    for (const Part& part : pattern) {
      for (const std::string& start : std::exchange(names, {})) {
        if (part.ranges.empty()) names.push_back(start + part.text);
        for (const NumberRange& range : part.ranges) {
          for (int number = range.first; number <= range.last && names.size() < most; ++number)
            names.push_back(fmt::format("{}{}{:0{}}", start, part.text, number, range.digits));
        }
      }
    }
    all.insert(all.end(), names.begin(), names.end());
  }
  all.resize(std::min(all.size(), most));
  return all;
}

// NOLINTNEXTLINE(misc-no-recursion): a pattern has at most eight parts.
bool NodeList::matches(std::span<const Part> pattern, std::string_view name) {
  const Part& part = pattern.front();
  if (part.ranges.empty() || !name.starts_with(part.text)) return name == part.text && part.ranges.empty();
  name.remove_prefix(part.text.size());
  for (std::size_t digits = 1; digits <= std::min(name.find_first_not_of("0123456789"), name.size()); ++digits) {
    const int number = parse_integer<int>(name.substr(0, digits)).value_or(-1);
    const auto has_it = [&](const NumberRange& range) {
      return number >= range.first && number <= range.last &&
             (digits == range.digits || (digits > range.digits && name[0] != '0'));
    };
    if (std::any_of(part.ranges.begin(), part.ranges.end(), has_it) && matches(pattern.subspan(1), name.substr(digits)))
      return true;
  }
  return false;
}

std::set<std::string> NodeList::find_in(const std::set<std::string>& known) const {
  std::set<std::string> found;
  if (size_ <= known.size() * patterns_.size()) {
    for (const std::string& name : names()) {
      if (known.contains(name)) found.insert(name);
    }
    return found;
  }
  std::copy_if(known.begin(), known.end(), std::inserter(found, found.end()), [&](const std::string& name) {
    return std::any_of(patterns_.begin(), patterns_.end(),
                       [&](const std::vector<Part>& pattern) { return matches(pattern, name); });
  });
  return found;
}

}  // namespace powermeter::check
