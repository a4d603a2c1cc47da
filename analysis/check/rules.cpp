#include "analysis/check/rules.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>
#include <powermeter/error.hpp>

#include "drivers/base/amounts.hpp"
#include "drivers/base/csv_record.hpp"
#include "drivers/base/text.hpp"
#include "drivers/base/text_decoder.hpp"
#include "drivers/base/time_span.hpp"
#include "drivers/configuration/ini_row.hpp"

namespace powermeter::check {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_rules = 1000;
constexpr std::size_t deepest_rule = 32;

struct Entry {
  std::string value;
  std::string place;
};

/// A section, before its keys are understood.
struct Draft {
  Entry name;
  std::multimap<std::string, Entry> entries{};

  [[nodiscard]] const Entry* find(const std::string& key) const {
    const auto found = entries.find(key);
    return found == entries.end() ? nullptr : &found->second;
  }
};

[[noreturn]] void fail_at(const Entry& entry, std::string_view problem) {
  throw InputError(fmt::format("{}: {}", entry.place, problem));
}

void add_entry(Draft& draft, const std::string& typed, const Entry& entry) {
  const std::vector<std::string_view> keys{"line",  "ratio", "imbalance", "percentile", "below",  "above",
                                           "for",   "step",  "times",     "within",     "parent", "advice",
                                           "start", "then",  "lag",       "share",      "merge",  "rows"};
  const std::string key = to_key(typed);
  if (const auto problem = describe_unknown_key(typed, keys)) fail_at(entry, *problem);
  if (entry.value.empty()) fail_at(entry, fmt::format("'{}' has no value", key));
  if (const Entry* const earlier = draft.find(key); earlier != nullptr && key != "then")
    fail_at(entry, fmt::format("'{}' is also in {}", key, earlier->place));
  draft.entries.emplace(key, entry);
}

void read_drafts(const RuleFile& file, std::vector<Draft>& drafts) {
  const std::size_t earlier_drafts = drafts.size();
  const std::string text = decode_text(file.bytes, file.name);
  for (std::size_t number = 0; const std::string_view line : split(text, '\n')) {
    const std::optional<IniRow> row = parse_ini_row(std::string(line));
    const Entry entry{row ? std::string(unquoted(row->value)) : "", fmt::format("{}, line {}", file.name, ++number)};
    const bool has_section = drafts.size() > earlier_drafts;
    if (!row && !has_section && !line.starts_with('[')) continue;  // A title.
    if (!row) fail_at(entry, fmt::format("'{}' is neither [NAME] nor KEY = VALUE", printable(line)));
    if (row->section) {
      if (row->section->empty()) fail_at(entry, "a rule needs a name");
      if (drafts.size() == most_rules) fail_at(entry, "that is over the limit of 1,000 rules");
      drafts.push_back({{*row->section, entry.place}});
    } else if (!row->key.empty() || !row->value.empty()) {
      if (!has_section)
        fail_at(entry, fmt::format("'{}' must come after a rule's name, such as [idle]", printable(row->key)));
      add_entry(drafts.back(), row->key, entry);
    }
  }
  if (drafts.size() == earlier_drafts)
    throw InputError(file.name + " has no rule: each begins with its name, such as [idle]");
}

bool take_suffix(std::string_view& text, std::string_view suffix) {
  const bool is_there = to_lower(text).ends_with(suffix);
  if (is_there) text = trim(text.substr(0, text.size() - suffix.size()));
  return is_there;
}

double number_of(const Entry& entry, std::string_view text, std::string_view expected) {
  if (may_group_thousands(text, ','))
    fail_at(entry, fmt::format("'{}' could be a fraction or thousands; write it with no comma", text));
  const std::optional<double> number = parse_number(with_decimal_point(std::string(text)));
  if (!number || std::fabs(*number) > 1e12)
    fail_at(entry, fmt::format("expected {}, and not '{}'", expected, printable(entry.value)));
  return *number;
}

int whole_number_of(const Entry& entry) {
  const double count = number_of(entry, entry.value, "a count");
  if (count < 2 || count > 1e5 || count != std::floor(count))
    fail_at(entry, "expected a whole number from 2 to 100000");
  return static_cast<int>(count);
}

std::chrono::microseconds length_of(const Entry& entry, std::string_view text) {
  const std::optional<std::chrono::microseconds> length = parse_duration(text);
  if (!length) fail_at(entry, fmt::format("expected a time such as 30s or 5min, and not '{}'", printable(text)));
  return *length;
}

Threshold threshold_of(const Entry& entry, Rule::Kind kind, bool is_below) {
  std::string_view text = entry.value;
  const bool is_load = take_suffix(text, "load");
  const bool is_percent = take_suffix(text, "%");
  const bool is_kilo = !is_percent && take_suffix(text, "kw");
  const bool is_watts = is_kilo || (!is_percent && take_suffix(text, "w"));
  const std::string_view expected = kind == Rule::Kind::level   ? "watts such as 120, or a load such as 10% load"
                                    : kind == Rule::Kind::ratio ? "a ratio such as 0.5"
                                    : kind == Rule::Kind::lag
                                        ? "watts such as 50, or a load such as 10% load"
                                        : "a share such as 30%, or a spread such as 50 W or 20% load";
  const double value = number_of(entry, text, expected) * (is_percent ? 0.01 : is_kilo ? 1000 : 1);
  const bool is_in_watts = kind == Rule::Kind::level || kind == Rule::Kind::lag;
  const bool is_plain = !is_load && !is_watts && !is_in_watts;
  if ((is_load && !is_percent) || (is_in_watts && is_percent && !is_load) || (kind == Rule::Kind::ratio && !is_plain) ||
      (kind == Rule::Kind::imbalance && is_plain && value >= 1)) {
    fail_at(entry, fmt::format("expected {}, and not '{}'", expected, printable(entry.value)));
  }
  return {value,
          is_load    ? Threshold::Unit::load
          : is_plain ? Threshold::Unit::plain
                     : Threshold::Unit::watts,
          is_below};
}

Situation situation_of(const Entry& entry) {
  const std::size_t border = to_lower(entry.value).find(" for ");
  if (border == std::string::npos) fail_at(entry, "expected watts and a time, such as 120 W for 5s");
  std::string_view watts = trim(std::string_view(entry.value).substr(0, border));
  take_suffix(watts, "w");
  const std::chrono::microseconds length = length_of(entry, trim(std::string_view(entry.value).substr(border + 5)));
  if (length < 1ms) fail_at(entry, "a situation lasts at least 1ms");
  return {number_of(entry, watts, "watts and a time, such as 120 W for 5s"), static_cast<double>(length.count()) / 1e6};
}

void refuse_keys(const Draft& draft, std::initializer_list<const char*> keys, std::string_view beside) {
  for (const char* const key : keys) {
    if (const Entry* const entry = draft.find(key))
      fail_at(*entry, fmt::format("'{}' does not go with {}", key, beside));
  }
}

void read_pattern(const Draft& draft, Rule& rule) {
  refuse_keys(
      draft,
      {"ratio", "imbalance", "lag", "percentile", "below", "above", "for", "step", "times", "within", "share", "rows"},
      "a pattern");
  rule.kind = Rule::Kind::pattern;
  // "start" sorts before "then", and those keep their order.
  for (const auto& [key, entry] : draft.entries) {
    if (key != "start" && key != "then") continue;
    const Situation situation = situation_of(entry);
    if (!rule.situations.empty() && rule.situations.back().watts == situation.watts)
      fail_at(entry, "this has the watts of the situation before");
    rule.situations.push_back(situation);
  }
  if (draft.find("start") == nullptr || rule.situations.size() < fewest_situations ||
      rule.situations.size() > most_situations)
    fail_at(draft.name, "a pattern has a 'start', and from 2 to 63 of 'then'");
  rule.step = step_for(rule.situations);
}

void read_timing(const Draft& draft, Rule& rule) {
  const Entry* const least_length = draft.find("for");
  if (least_length != nullptr) rule.least_length = length_of(*least_length, least_length->value);
  rule.step = rule.least_length >= 20s ? 1000ms : rule.least_length >= 2s || rule.least_length == 0s ? 100ms : 10ms;
  if (const Entry* const step = draft.find("step")) {
    rule.step = length_of(*step, step->value);
    if (rule.step < 1ms || rule.step > 24h) fail_at(*step, "a step lasts from 1ms to a day");
  }
  if (const Entry* const rows = draft.find("rows")) rule.least_rows = whole_number_of(*rows);
  const Entry* const times = draft.find("times");
  const Entry* const within = draft.find("within");
  if ((times == nullptr) != (within == nullptr))
    fail_at(times != nullptr ? *times : *within, "'times' and 'within' go together");
  if (times == nullptr) return refuse_keys(draft, {"share"}, "a rule that has no 'times'");
  rule.times = static_cast<std::size_t>(whole_number_of(*times));
  rule.within = length_of(*within, within->value);
  if (const Entry* const share = draft.find("share")) {
    std::string_view text = share->value;
    rule.least_share = take_suffix(text, "%") ? number_of(*share, text, "a share such as 10%") / 100 : 0;
    if (rule.least_share < 0.001 || rule.least_share > 1) fail_at(*share, "expected a share from 0.1% to 100%");
  }
}

Rule rule_of(const Draft& draft) {
  Rule rule{draft.name.value, draft.name.place, draft.name.place};
  if (const Entry* const advice = draft.find("advice")) rule.advice = advice->value;
  if (const Entry* const merge = draft.find("merge")) {
    refuse_keys(draft, {"parent"}, "'merge'; findings are merged as their parent's are");
    rule.merge_within = length_of(*merge, merge->value);
  }
  for (const auto& [key, kind] : {std::pair{"line", Rule::Kind::level},
                                  {"ratio", Rule::Kind::ratio},
                                  {"imbalance", Rule::Kind::imbalance},
                                  {"lag", Rule::Kind::lag}}) {
    const Entry* const entry = draft.find(key);
    if (entry == nullptr) continue;
    if (!rule.lines.empty()) fail_at(*entry, "a rule has only one of 'line', 'ratio', 'imbalance' and 'lag'");
    rule.kind = kind;
    rule.lines = entry->value;
    rule.lines_place = entry->place;
  }
  if (draft.find("start") != nullptr || draft.find("then") != nullptr) {
    read_pattern(draft, rule);
    return rule;
  }
  const Entry* const below = draft.find("below");
  const Entry* const above = draft.find("above");
  if (below == nullptr && above == nullptr)
    fail_at(draft.name, fmt::format("[{}] needs 'below' or 'above'", printable(rule.name)));
  if (below != nullptr) refuse_keys(draft, {"above"}, "'below'; for a band, make one rule the other's parent");
  rule.threshold = threshold_of(below != nullptr ? *below : *above, rule.kind, below != nullptr);
  if (const Entry* const percentile = draft.find("percentile")) {
    refuse_keys(draft, {"times", "within"}, "'percentile'");
    rule.percentile = number_of(*percentile, percentile->value, "a number from 0 to 100");
    if (rule.percentile < 0 || rule.percentile > 100) fail_at(*percentile, "expected a number from 0 to 100");
  }
  read_timing(draft, rule);
  return rule;
}

void link_parents(const std::vector<Draft>& drafts, std::vector<Rule>& rules) {
  std::map<std::string, std::size_t> index_of;
  for (const Draft& draft : drafts) {
    if (const auto [other, is_new] = index_of.emplace(to_lower(draft.name.value), index_of.size()); !is_new)
      fail_at(draft.name,
              fmt::format("[{}] is also in {}", printable(draft.name.value), drafts[other->second].name.place));
  }
  for (std::size_t index = 0; index < rules.size(); ++index) {
    const Entry* const entry = drafts[index].find("parent");
    if (entry == nullptr) continue;
    const auto parent = index_of.find(to_lower(entry->value));
    if (parent == index_of.end()) fail_at(*entry, fmt::format("there is no rule [{}]", printable(entry->value)));
    if (rules[parent->second].kind == Rule::Kind::pattern) fail_at(*entry, "a pattern cannot be a parent");
    rules[index].parent = parent->second;
    rules[parent->second].children.push_back(index);
    // The link that closes a cycle leads back to its own rule.
    std::string path = printable(rules[index].name);
    for (std::optional<std::size_t> at = parent->second; at; at = rules[*at].parent) {
      path += " -> " + printable(rules[*at].name);
      if (at == index) fail_at(*entry, "the parents form a cycle: " + path);
    }
  }
  for (const Rule& rule : rules) {
    std::size_t depth = 0;
    for (std::optional<std::size_t> at = rule.parent; at; at = rules[*at].parent) ++depth;
    if (depth > deepest_rule) throw InputError(rule.place + ": that is over the limit of 32 parents in a row");
  }
}

}  // namespace

std::chrono::microseconds step_for(const std::vector<Situation>& situations) {
  double shortest = 1e6;
  for (const Situation& situation : situations) shortest = std::min(shortest, situation.seconds);
  return std::max<Micros>(to_micros(shortest / 16), 1ms);
}

std::vector<Rule> parse_rules(const std::vector<RuleFile>& files) {
  std::vector<Draft> drafts;
  for (const RuleFile& file : files) read_drafts(file, drafts);
  std::vector<Rule> rules;
  rules.reserve(drafts.size());
  for (const Draft& draft : drafts) rules.push_back(rule_of(draft));
  link_parents(drafts, rules);
  return rules;
}

std::string format_pattern(const Rule& rule) {
  const auto checked = [](const std::string& row, const std::string& text) {
    const std::optional<IniRow> read_back = printable(text, text.size()) == text ? parse_ini_row(row) : std::nullopt;
    if (!read_back || read_back->section.value_or(std::string(unquoted(read_back->value))) != text || text.empty())
      throw InputError(fmt::format("'{}' cannot be written in a pattern: use one line, with no # or ; after a space",
                                   printable(text)));
    return row + '\n';
  };
  std::string text = "# A pattern for `powermeter check --pattern`. It is also found at other watts and speeds.\n";
  text += checked("[" + rule.name + "]", rule.name) + checked("line = " + rule.lines, rule.lines);
  if (!rule.advice.empty()) text += checked("advice = " + rule.advice, rule.advice);
  for (const Situation* previous = nullptr; const Situation& situation : rule.situations) {
    text += fmt::format("{} = {} W for {:.3f}s{}\n", previous == nullptr ? "start" : "then",
                        format_amount(situation.watts), situation.seconds,
                        previous == nullptr                 ? ""
                        : situation.watts < previous->watts ? "  # falls"
                                                            : "  # rises");
    previous = &situation;
  }
  return text;
}

}  // namespace powermeter::check
