#pragma once

// Rules and patterns, as files have them. docs/rules.md is the reference.

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace powermeter::check {

/// One part of a pattern.
struct Situation {
  double watts = 0;
  double seconds = 0;
};

inline constexpr std::size_t fewest_situations = 3;
inline constexpr std::size_t most_situations = 64;

struct Threshold {
  enum class Unit { plain, watts, load };
  double value = 0;  ///< A load is a share, from 0 for an idle node to 1 for its peak.
  Unit unit = Unit::plain;
  bool is_below = false;
};

struct Rule {
  enum class Kind { level, ratio, imbalance, lag, pattern };

  std::string name;
  std::string place;          ///< The file and row of its name,
  std::string lines_place{};  ///< and of its lines.
  Kind kind = Kind::level;
  std::string lines{};  ///< Empty for those of its parent, or else the sum.
  Threshold threshold{};
  std::optional<double> percentile{};
  std::chrono::microseconds least_length{};
  int least_rows = 0;
  std::chrono::microseconds step{};
  std::size_t times = 1;
  std::chrono::microseconds within{};
  std::optional<double>
      least_share{};  ///< A stretch that lasts this share of the time up to the next is near enough too.
  std::optional<std::chrono::microseconds> merge_within{};
  std::vector<Situation> situations{};
  std::string advice{};
  std::optional<std::size_t> parent{};
  std::vector<std::size_t> children{};
};

/// Fine enough to find them at four times the speed.
std::chrono::microseconds step_for(const std::vector<Situation>& situations);

struct RuleFile {
  std::string name;
  std::string bytes;
};

/// Throws `InputError`, with the file and the row.
std::vector<Rule> parse_rules(const std::vector<RuleFile>& files);

inline constexpr std::string_view default_rules_name = "the default rules";
std::string_view default_rules();

/// The file of a pattern. Throws `InputError` if a text would not be read back as it is.
std::string format_pattern(const Rule& rule);

}  // namespace powermeter::check
