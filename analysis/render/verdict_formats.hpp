#pragma once

#include <nlohmann/json_fwd.hpp>

#include "analysis/render/tables.hpp"

// docs/check.md is the reference.
namespace powermeter {

/// The ranking, the findings and their advice.
std::vector<ResultTable> verdict_tables(const check::Verdict& verdict);

/// Adds `findings`, and `jobs` or `logs`.
void add_verdict(nlohmann::ordered_json& json, const check::Verdict& verdict);
std::string verdict_json(const check::Verdict& verdict, const std::vector<Warning>& warnings);

/// A row for each job or log.
std::string verdict_csv(const check::Verdict& verdict);

}  // namespace powermeter
