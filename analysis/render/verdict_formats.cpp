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

/// Jobs are dated to the second. It may be broken after its day.
std::string format_second(Time time) {
  std::string text = format_time(time);
  if (!is_near_zero(time)) text.erase(19, 4).replace(10, 1, " ");
  return text;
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

/// The columns that say which each one is.
void begin_row(ResultTable& table, const Verdict& verdict, const Subject& subject, bool has_clusters) {
  table.rows.emplace_back();
  table.add(verdict.has_jobs ? "Job" : "Log", printable(subject.facts.id, 256));
  if (has_clusters) table.add_words("Cluster", printable(subject.facts.cluster));
}

bool differ_in(const Verdict& verdict, std::string check::JobFacts::*fact, const std::string& usual) {
  return std::any_of(verdict.subjects.begin(), verdict.subjects.end(),
                     [&](const Subject& subject) { return subject.facts.*fact != usual; });
}

bool has_several_clusters(const Verdict& verdict) {
  return !verdict.subjects.empty() &&
         differ_in(verdict, &check::JobFacts::cluster, verdict.subjects.front().facts.cluster);
}

void add_percentiles(ResultTable& table, const Subject& subject, bool has_units) {
  for (std::size_t decile = 0; decile <= 10; ++decile) {
    const double watts = subject.total.percentiles ? subject.total.percentiles->at(decile) : std::nan("");
    table.add(std::to_string(10 * decile),
              has_units ? rounded_with_unit(watts, watts / 10, "W") : fixed(watts, std::fabs(watts) < 100 ? 1 : 0));
  }
}

AmountColumn means_column(const Verdict& verdict) {
  return AmountColumn{"Mean W", "Mean", "W", 1}.fit(verdict.subjects,
                                                    [](const Subject& subject) { return subject.total.mean_watts; });
}

/// A page says more of each, and has the percentiles apart.
ResultTable ranking_table(const Verdict& verdict, bool is_for_page) {
  const bool has_users = differ_in(verdict, &check::JobFacts::user, "");
  const bool has_names = is_for_page && differ_in(verdict, &check::JobFacts::name, "");
  const bool has_clusters = has_several_clusters(verdict);
  AmountColumn joules{"Joules", "Energy", "J", std::nullopt};
  joules.fit(verdict.subjects, [](const Subject& subject) { return subject.total.joules; });
  const AmountColumn waste{"Waste J", "Waste", "J", std::nullopt, joules.has_units};
  const AmountColumn means = means_column(verdict);
  ResultTable table{ResultTable::Kind::ranking, fmt::format("{} by {}{}", verdict.has_jobs ? "Jobs" : "Logs",
                                                            verdict.rules.empty() ? "joules" : "waste",
                                                            is_for_page ? "" : ", with percentiles of their watts")};
  table.ends_in_prose = true;
  const auto add_amounts = [&](const Subject& subject) {
    table.add(joules, subject.total.joules);
    if (!verdict.rules.empty())
      table.add(waste.header(), subject.waste_joules == 0 ? "0" : waste.cell(subject.waste_joules));
    table.add(means, subject.total.mean_watts);
  };
  for (const Subject& subject : verdict.subjects) {
    begin_row(table, verdict, subject, has_clusters);
    if (is_for_page) add_amounts(subject);
    if (has_names) table.add_words("Name", printable(subject.facts.name));
    if (has_users) table.add_words("User", printable(subject.facts.user));
    if (verdict.has_jobs)
      table.add_words("Nodes", is_for_page ? printable(subject.facts.node_list) : std::to_string(subject.nodes));
    if (is_for_page) {
      table.add_words("Start", format_second(subject.span.from));
      table.add_words("End", format_second(subject.span.to));
    } else {
      table.add("Seconds", fixed(seconds_between(subject.span.from, subject.span.to), 0));
    }
    if (!is_for_page) add_amounts(subject);
    if (!is_for_page) add_percentiles(table, subject, means.has_units);
    table.add_words("Findings", printable(trim(findings_in_brief(verdict, subject) + " " + flags_of(subject)), 256));
  }
  return table;
}

ResultTable subject_percentiles_table(const Verdict& verdict) {
  ResultTable table{ResultTable::Kind::ranking,
                    fmt::format("Percentiles of the {}' watts", verdict.has_jobs ? "jobs" : "logs")};
  const bool has_clusters = has_several_clusters(verdict);
  const bool has_units = means_column(verdict).has_units;
  for (const Subject& subject : verdict.subjects) {
    begin_row(table, verdict, subject, has_clusters);
    add_percentiles(table, subject, has_units);
  }
  return table;
}

ResultTable findings_table(const Verdict& verdict, bool names_subjects) {
  ResultTable table{ResultTable::Kind::findings, "Findings", {"Rule"}};
  AmountColumn joules{"Joules", "Energy", "J", std::nullopt};
  for (const Subject& subject : verdict.subjects) joules.fit(subject.findings, std::mem_fn(&Finding::joules));
  const AmountColumn waste{"Waste J", "Waste", "J", std::nullopt, joules.has_units};
  std::set<std::size_t> rules;
  std::size_t count = 0;
  for (const Subject& subject : verdict.subjects) {
    for (const Finding& finding : subject.findings) {
      rules.insert(finding.rule);
      if (++count > most_findings_shown) continue;
      const Verdict::RuleText& rule = verdict.rules[finding.rule];
      table.rows.push_back({std::string(2 * rule.depth, ' ') + printable(rule.name) +
                            (finding.times > 1 ? fmt::format(", {} times", finding.times) : "")});
      if (names_subjects) table.add_words(verdict.has_jobs ? "Job" : "Log", printable(subject.facts.id, 256));
      table.add_words("Line", printable(join(finding.lines, ",")));
      table.add("From", format_time(finding.span.from));
      table.add("Seconds", fixed(seconds_between(finding.span.from, finding.span.to), 1));
      table.add(joules, finding.joules);
      table.add(waste, finding.waste_joules);
      table.add("Severity", fixed(finding.severity, 2));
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
                    {verdict.grouped_by == "user" ? "User" : "Account", "Jobs", "Energy", "kWh"}};
  if (verdict.price) table.header.emplace_back("Cost");
  if (verdict.co2_grams) table.header.emplace_back("CO2, g");
  const auto add = [&](const check::Group& group) {
    const auto [joules, kwh, cost, co2_grams] = amounts_of(verdict, group);
    table.rows.push_back({printable(group.name, 256), std::to_string(group.jobs), with_unit(joules, "J"), fixed(kwh)});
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

std::string findings_in_brief(const Verdict& verdict, const Subject& subject) {
  std::map<std::size_t, std::size_t> counts;
  for (const Finding& finding : subject.findings) ++counts[finding.rule];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [rule, count] : counts)
    parts.push_back(verdict.rules[rule].name + (count > 1 ? fmt::format(" x{}", count) : ""));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string name_of(const Verdict& verdict, const Subject& subject) {
  const check::JobFacts& facts = subject.facts;
  return printable(
      verdict.has_jobs ? "job " + facts.id + (facts.user.empty() ? "" : " (" + facts.user + ")") : facts.id, 256);
}

std::string describe_verdict(const Verdict& verdict) {
  if (verdict.rules.empty() || verdict.subjects.empty()) return {};
  const Subject& worst = verdict.subjects.front();
  if (!(worst.waste_joules > 0)) return "The rules find no wasted energy.";
  return fmt::format("{}{} wastes {} of its {}: {}.", verdict.subjects.size() > 1 ? "The most wasteful: " : "",
                     name_of(verdict, worst), with_unit(worst.waste_joules, "J"), with_unit(worst.total.joules, "J"),
                     findings_in_brief(verdict, worst));
}

ResultTable subjects_table(const Verdict& verdict) {
  return ranking_table(verdict, true);
}

std::vector<ResultTable> verdict_tables(const Verdict& verdict, bool is_for_page) {
  const bool has_ranking = verdict.has_jobs || verdict.subjects.size() > 1;
  std::vector<ResultTable> tables;
  if (has_ranking && !is_for_page) tables.push_back(ranking_table(verdict, false));
  if (!verdict.rules.empty()) tables.push_back(findings_table(verdict, has_ranking));
  if (!verdict.groups.empty()) tables.push_back(groups_table(verdict));
  if (has_ranking && is_for_page) tables.push_back(subject_percentiles_table(verdict));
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
