#include "analysis/check/merge_findings.hpp"

#include <algorithm>
#include <map>

namespace powermeter::check {
namespace {

/// A finding, and then those of its rule's children.
using Family = std::vector<Finding>;

void absorb(Finding& finding, const Finding& later) {
  const double share = later.seconds / (finding.seconds + later.seconds);
  finding.value += share * (later.value - finding.value);
  finding.seconds += later.seconds;
  finding.times += later.span.from >= finding.span.to ? later.times : 0;
  finding.span.to = std::max(finding.span.to, later.span.to);
  finding.severity = std::max(finding.severity, later.severity);
  finding.joules += later.joules;
  finding.waste_joules += later.waste_joules;
  finding.lines.insert(later.lines.begin(), later.lines.end());
}

/// They must be in order of time. Those of one rule that lie within `reach` of each other become one.
template <typename Item, typename Head, typename Reach, typename Absorb>
void merge_near(std::vector<Item>& items, Head head, Reach reach, Absorb absorb_into) {
  std::map<std::size_t, std::size_t> last_of_rule;
  for (Item& item : std::exchange(items, {})) {
    const std::optional<Micros> within = reach(head(item));
    const auto last = last_of_rule.find(head(item).rule);
    if (within && last != last_of_rule.end() && head(item).span.from <= head(items[last->second]).span.to + *within) {
      absorb_into(items[last->second], item);
    } else {
      last_of_rule[head(item).rule] = items.size();
      items.push_back(std::move(item));
    }
  }
}

}  // namespace

std::vector<Finding> merge_findings(std::vector<Finding> findings, const std::vector<Rule>& rules) {
  const auto begins_earlier = [](const Finding& a, const Finding& b) { return a.span.from < b.span.from; };
  std::vector<Family> families;
  for (Finding& finding : std::exchange(findings, {})) {
    if (!rules[finding.rule].parent || families.empty()) families.emplace_back();
    families.back().push_back(std::move(finding));
  }
  std::stable_sort(families.begin(), families.end(),
                   [&](const Family& a, const Family& b) { return begins_earlier(a.front(), b.front()); });
  merge_near(
      families, [](const Family& family) -> const Finding& { return family.front(); },
      [&](const Finding& head) { return rules[head.rule].merge_within; },
      [](Family& family, const Family& later) {
        absorb(family.front(), later.front());
        family.insert(family.end(), later.begin() + 1, later.end());
      });
  for (Family& family : families) {
    if (const std::optional<Micros> within = rules[family.front().rule].merge_within) {
      std::stable_sort(family.begin() + 1, family.end(), begins_earlier);
      merge_near(
          family, std::identity(), [&](const Finding& /*any*/) { return within; }, absorb);
    }
    findings.insert(findings.end(), family.begin(), family.end());
  }
  return findings;
}

}  // namespace powermeter::check
