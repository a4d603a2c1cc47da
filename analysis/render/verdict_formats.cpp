#include "analysis/render/verdict_formats.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <fmt/format.h>

#include "analysis/energy/figures_json.hpp"
#include "analysis/logs/time_spec.hpp"
#include "analysis/results/quality_warnings.hpp"
#include "drivers/base/amounts.hpp"
#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

using check::Finding;
using check::Subject;
using check::Verdict;

constexpr std::size_t most_findings_shown = 200;

/// Such as "idle node x2, stalls".
std::string findings_in_brief(const Verdict& verdict, const Subject& subject) {
  std::map<std::size_t, std::size_t> counts;
  for (const Finding& finding : subject.findings) ++counts[finding.rule];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [rule, count] : counts)
    parts.push_back(verdict.rules[rule].name + (count > 1 ? fmt::format(" x{}", count) : ""));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string flags_of(const Subject& subject) {
  std::vector<std::string> flags;
  if (!subject.shared_with.empty())
    flags.push_back("shares a node with " + subject.shared_with.front() +
                    (subject.shared_with.size() > 1 ? " and more" : ""));
  if (subject.measured_nodes < subject.nodes)
    flags.push_back(fmt::format("{} of {} nodes", subject.measured_nodes, subject.nodes));
  if (subject.total.in_holes > 0) flags.push_back("coverage " + format_coverage(subject.total.coverage));
  if (subject.facts.suspended > Micros(0))
    flags.push_back(fmt::format("suspended for {:.0f} s", seconds_between({}, Time(subject.facts.suspended))));
  if (subject.is_running) flags.emplace_back("running");
  return flags.empty() ? "" : fmt::format("({})", fmt::join(flags, "; "));
}

ResultTable ranking_table(const Verdict& verdict) {
  const auto has_user = [](const Subject& subject) { return !subject.facts.user.empty(); };
  const bool has_users = std::any_of(verdict.subjects.begin(), verdict.subjects.end(), has_user);
  const bool has_clusters = std::any_of(verdict.subjects.begin(), verdict.subjects.end(), [&](const Subject& subject) {
    return subject.facts.cluster != verdict.subjects.front().facts.cluster;
  });
  ResultTable table{ResultTable::Kind::ranking,
                    fmt::format("{} by {}, with percentiles of their watts", verdict.has_jobs ? "Jobs" : "Logs",
                                verdict.rules.empty() ? "joules" : "waste")};
  table.ends_in_prose = true;
  for (const Subject& subject : verdict.subjects) {
    std::vector<std::string> row;
    const auto add = [&](std::string title, std::string cell) {
      if (table.rows.empty()) table.header.push_back(std::move(title));
      row.push_back(std::move(cell));
    };
    add(verdict.has_jobs ? "Job" : "Log", printable(subject.facts.id, 256));
    if (has_clusters) add("Cluster", printable(subject.facts.cluster));
    if (has_users) add("User", printable(subject.facts.user));
    if (verdict.has_jobs) add("Nodes", std::to_string(subject.nodes));
    add("Seconds", fixed(seconds_between(subject.span.from, subject.span.to), 0));
    add("Joules", format_amount(subject.total.joules));
    if (!verdict.rules.empty()) add("Waste J", subject.waste_joules == 0 ? "0" : format_amount(subject.waste_joules));
    add("Mean W", fixed(subject.total.mean_watts, 1));
    for (std::size_t decile = 0; decile <= 10; ++decile) {
      const double watts = subject.total.percentiles ? subject.total.percentiles->at(decile) : std::nan("");
      add(std::to_string(10 * decile), fixed(watts, std::fabs(watts) < 100 ? 1 : 0));
    }
    add("Findings", printable(trim(findings_in_brief(verdict, subject) + " " + flags_of(subject)), 256));
    table.rows.push_back(std::move(row));
  }
  return table;
}

ResultTable findings_table(const Verdict& verdict, bool names_subjects) {
  ResultTable table{
      ResultTable::Kind::findings, "Findings", {"Rule", "Line", "From", "Seconds", "Joules", "Waste J", "Severity"}};
  if (names_subjects) table.header.insert(table.header.begin() + 1, verdict.has_jobs ? "Job" : "Log");
  std::set<std::size_t> rules;
  std::size_t count = 0;
  for (const Subject& subject : verdict.subjects) {
    for (const Finding& finding : subject.findings) {
      rules.insert(finding.rule);
      if (++count > most_findings_shown) continue;
      const Verdict::RuleText& rule = verdict.rules[finding.rule];
      std::vector<std::string> row{std::string(2 * rule.depth, ' ') + printable(rule.name) +
                                       (finding.times > 1 ? fmt::format(", {} times", finding.times) : ""),
                                   printable(join(finding.lines, ",")),
                                   format_time(finding.span.from),
                                   fixed(seconds_between(finding.span.from, finding.span.to), 1),
                                   format_amount(finding.joules),
                                   format_amount(finding.waste_joules),
                                   fixed(finding.severity, 2)};
      if (names_subjects) row.insert(row.begin() + 1, printable(subject.facts.id, 256));
      table.rows.push_back(std::move(row));
    }
  }
  if (count == 0)
    return {ResultTable::Kind::findings, "Findings", {}, {{"None", "of " + count_of(verdict.rules.size(), "rule")}}};
  if (count > most_findings_shown)
    table.remarks.push_back(fmt::format("{} more are in the results of --json.", count - most_findings_shown));
  for (const std::size_t index : rules) {
    const Verdict::RuleText& rule = verdict.rules[index];
    if (!rule.advice.empty()) table.remarks.push_back(printable(rule.name) + ": " + printable(rule.advice, 2000));
  }
  return table;
}

Json finding_json(const Verdict& verdict, const Subject& subject, const Finding& finding) {
  const Verdict::RuleText& rule = verdict.rules[finding.rule];
  return {{"rule", rule.name},
          {"parent", rule.parent.empty() ? Json() : Json(rule.parent)},
          {verdict.has_jobs ? "job" : "log", subject.facts.id},
          {"line", join(finding.lines, ",")},
          {"from", json_time(finding.span.from)},
          {"to", json_time(finding.span.to)},
          {"times", finding.times},
          {"value", json_number(finding.value)},
          {"severity", json_number(finding.severity)},
          {"joules", json_number(finding.joules)},
          {"waste_joules", json_number(finding.waste_joules)},
          {"advice", rule.advice}};
}

Json subject_json(const Verdict& verdict, const Subject& subject) {
  Json json{{"id", subject.facts.id}};
  if (verdict.has_jobs) {
    json.update({{"name", subject.facts.name},
                 {"user", subject.facts.user},
                 {"account", subject.facts.account},
                 {"cluster", subject.facts.cluster},
                 {"suspended", subject.facts.suspended > Micros(0)},
                 {"suspended_seconds", json_time(Time(subject.facts.suspended))},
                 {"share", json_number(subject.share)},
                 {"nodes", subject.nodes},
                 {"measured_nodes", subject.measured_nodes},
                 {"running", subject.is_running},
                 {"shared", !subject.shared_with.empty()},
                 {"shared_with", subject.shared_with}});
  }
  json.update({{"from", json_time(subject.span.from)},
               {"to", json_time(subject.span.to)},
               {"seconds", json_number(seconds_between(subject.span.from, subject.span.to))}});
  add_energy(json, subject.total);
  json.update({{"waste_joules", verdict.rules.empty() ? Json() : json_number(subject.waste_joules)},
               {"idle_watts", json_number(subject.watts.idle)},
               {"peak_watts", json_number(subject.watts.peak)},
               {"percentiles", json_percentiles(subject.total.percentiles)},
               {"findings", Json::array()}});
  for (const Finding& finding : subject.findings) json["findings"].push_back(finding_json(verdict, subject, finding));
  return json;
}

constexpr std::array group_keys{"joules", "kwh", "cost", "co2_grams"};

/// In the order of those keys. NaN for what is not asked for.
std::array<double, group_keys.size()> amounts_of(const Verdict& verdict, const check::Group& group) {
  const double kwh = group.joules / 3.6e6;
  return {group.joules, kwh, kwh * verdict.price.value_or(std::nan("")),
          kwh * verdict.co2_grams.value_or(std::nan(""))};
}

ResultTable groups_table(const Verdict& verdict) {
  ResultTable table{ResultTable::Kind::ranking,
                    "Energy by " + verdict.grouped_by,
                    {verdict.grouped_by == "user" ? "User" : "Account", "Jobs", "Joules", "kWh"}};
  if (verdict.price) table.header.emplace_back("Cost");
  if (verdict.co2_grams) table.header.emplace_back("CO2, g");
  const auto add = [&](const check::Group& group) {
    const auto [joules, kwh, cost, co2_grams] = amounts_of(verdict, group);
    table.rows.push_back({printable(group.name, 256), std::to_string(group.jobs), fixed(joules, 0), fixed(kwh)});
    if (verdict.price) table.rows.back().push_back(fixed(cost, 2));
    if (verdict.co2_grams) table.rows.back().push_back(fixed(co2_grams, 0));
  };
  check::Group total{"Total"};
  for (const check::Group& group : verdict.groups) {
    add(group);
    total = {total.name, total.joules + group.joules, total.jobs + group.jobs};
  }
  add(total);
  return table;
}

std::string groups_csv(const Verdict& verdict) {
  std::string text = "name,jobs," + join(group_keys, ",") + "\n";
  for (const check::Group& group : verdict.groups)
    text += fmt::format("{},{},{}\n", csv_cell(group.name), group.jobs,
                        join(amounts_of(verdict, group), ",", [](double amount) { return format_figure(amount); }));
  return text;
}

}  // namespace

std::vector<ResultTable> verdict_tables(const Verdict& verdict) {
  const bool has_ranking = verdict.has_jobs || verdict.subjects.size() > 1;
  std::vector<ResultTable> tables;
  if (has_ranking) tables.push_back(ranking_table(verdict));
  if (!verdict.rules.empty()) tables.push_back(findings_table(verdict, has_ranking));
  if (!verdict.groups.empty()) tables.push_back(groups_table(verdict));
  return tables;
}

void add_verdict(Json& json, const Verdict& verdict) {
  Json findings = Json::array();
  Json subjects = Json::array();
  for (const Subject& subject : verdict.subjects) {
    const Json& own = subjects.emplace_back(subject_json(verdict, subject))["findings"];
    findings.insert(findings.end(), own.begin(), own.end());
  }
  json["findings"] = std::move(findings);
  json[verdict.has_jobs ? "jobs" : "logs"] = std::move(subjects);
  for (const check::LeftOut& job : verdict.left_out)
    json["jobs_left_out"].push_back({{"id", job.id}, {"reason", job.reason}});
  for (const check::Group& group : verdict.groups) {
    Json& object = json["groups"].emplace_back(Json{{"name", group.name}, {"jobs", group.jobs}});
    for (std::size_t at = 0; const double amount : amounts_of(verdict, group))
      object[group_keys.at(at++)] = json_number(amount);
  }
}

std::string verdict_json(const Verdict& verdict, const std::vector<Warning>& warnings) {
  Json json;
  add_verdict(json, verdict);
  add_warnings(json, warnings);
  return json_text(json);
}

std::string verdict_csv(const Verdict& verdict) {
  if (!verdict.groups.empty()) return groups_csv(verdict);
  std::string text = "id,name,user,from,to,nodes,measured_nodes,shared_with,joules,waste_joules,mean_watts,coverage";
  for (int percent = 0; percent <= 100; percent += 10) text += fmt::format(",p{}_watts", percent);
  text += ",findings,running,estimated,account,cluster,share,suspended_seconds\n";
  for (const Subject& subject : verdict.subjects) {
    text += fmt::format("{},{},{},{:.6f},{:.6f},{},{},{}", csv_cell(subject.facts.id), csv_cell(subject.facts.name),
                        csv_cell(subject.facts.user), seconds_between({}, subject.span.from),
                        seconds_between({}, subject.span.to), subject.nodes, subject.measured_nodes,
                        csv_cell(fmt::format("{}", fmt::join(subject.shared_with, " "))));
    for (const double value : {subject.total.joules, verdict.rules.empty() ? std::nan("") : subject.waste_joules,
                               subject.total.mean_watts, subject.total.coverage})
      text += "," + format_figure(value);
    for (const double watts : subject.total.percentiles.value_or(Percentiles{}))
      text += "," + (subject.total.percentiles ? format_figure(watts) : "");
    text += "," + csv_cell(findings_in_brief(verdict, subject)) + (subject.is_running ? ",true," : ",false,") +
            fmt::format("{},{},{},{},{:.0f}\n", format_figure(subject.total.estimated), csv_cell(subject.facts.account),
                        csv_cell(subject.facts.cluster), format_figure(subject.share),
                        seconds_between({}, Time(subject.facts.suspended)));
  }
  return text;
}

}  // namespace powermeter
