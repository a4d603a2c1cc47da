#pragma once

#include <nlohmann/json_fwd.hpp>

#include "analysis/render/tables.hpp"

// docs/check.md is the reference.
namespace powermeter {

/// Such as "job 17 (anna)".
std::string name_of(const check::Verdict& verdict, const check::Subject& subject);
/// Such as "idle node x2, stalls".
std::string findings_in_brief(const check::Verdict& verdict, const check::Subject& subject);
/// A sentence on the most wasteful one. Empty with no rules.
std::string describe_verdict(const check::Verdict& verdict);

/// The ranking, the findings and their advice. A page has `subjects_table` as its ranking.
std::vector<ResultTable> verdict_tables(const check::Verdict& verdict, bool is_for_page = false);
ResultTable subjects_table(const check::Verdict& verdict);

/// Adds `findings`, and `jobs` or `logs`.
void add_verdict(nlohmann::ordered_json& json, const check::Verdict& verdict);
std::string verdict_json(const check::Verdict& verdict, const std::vector<Warning>& warnings);

/// A row for each job or log.
std::string verdict_csv(const check::Verdict& verdict);

}  // namespace powermeter
