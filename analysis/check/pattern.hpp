#pragma once

#include "analysis/check/watcher.hpp"

namespace powermeter::check {

/// Finds the situations of a rule in their order, at any level and gain of power, and from a quarter to eight times as
/// slow.
std::unique_ptr<RuleWatcher> make_pattern_watcher(AppliedRule task);

/// The situations of the sum of all lines, within the limits. Throws `InputError` unless they would be found again.
std::vector<Situation> learn_situations(LogSet& logs);

}  // namespace powermeter::check
