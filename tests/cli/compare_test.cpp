// `compare`, and the figures and tables that are made of several runs.

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"

namespace powermeter::test {
namespace {

using NamedRuns = std::vector<std::pair<std::string, std::vector<double>>>;

/// A result as the docs describe it, with runs of 10 s and these joules.
std::string made_result(const NamedRuns& commands) {
  const auto figures = [](double joules) {
    nlohmann::json json{
        {"seconds", 10}, {"joules", joules}, {"mean_watts", joules / 10}, {"coverage", 1}, {"samples", 200}};
    nlohmann::json line = json;
    line["name"] = "wall";
    json.update({{"lines", {line}}, {"energy_delay_product", 10 * joules}, {"from", 0}, {"to", 10}});
    for (const char* const list : {"sections", "markers", "warnings"}) json[list] = nlohmann::json::array();
    return json;
  };
  nlohmann::json result = figures(1);
  for (const auto& [name, runs] : commands) {
    nlohmann::json command{{"name", name}, {"command", name}};
    for (const double joules : runs) command["runs"].push_back(figures(joules));
    result["commands"].push_back(command);
  }
  return result.dump();
}

Outcome compare_runs(const NamedRuns& before, const NamedRuns& after, const Arguments& options) {
  const TempDir dir;
  return run(
      program({"compare", dir.write("old.json", made_result(before)), dir.write("new.json", made_result(after))}) +
      options);
}

}  // namespace

TEST_CASE("compare: the gate passes equal commands and stops one that is 15% worse" * doctest::test_suite("plain")) {
  sim::Random random(18);
  const auto runs_around = [&](double joules) {
    std::vector<double> runs(5);
    for (double& one : runs) one = joules * (1 + 0.02 * random.noise());
    return NamedRuns{{"solve", runs}};
  };
  const auto failures = [&](double factor, const char* limit) {
    int count = 0;
    for (int round = 0; round < 200; ++round) {
      const NamedRuns before = runs_around(1000);
      const int status = compare_runs(before, runs_around(1000 * factor), {"--fail-above", limit}).status;
      REQUIRE((status == 0 || status == 3));
      count += status == 3 ? 1 : 0;
    }
    MESSAGE(factor, " against ", std::string(limit), ": ", count, " of 200 fail");
    return count;
  };
  CHECK(failures(1, "0%") <= 10);
  CHECK(failures(1, "5%") == 0);
  CHECK(failures(1.15, "5%") >= 190);
}

TEST_CASE("compare: an unclear case says how many more runs settle it") {
  const std::vector<double> before{980, 1000, 1020};
  const std::vector<double> after{1060, 1080, 1100};
  const Outcome unclear = compare_runs({{"a", before}}, {{"a", after}}, {"--fail-above", "5%", "--json", "-"});
  CHECK(unclear.status == 0);
  const JsonObject json = JsonObject::parse(unclear.out);
  CHECK(json.text("commands/0/verdict") == "unclear");
  CHECK(json.number("commands/0/ratio") == near(1.08));
  // Fieller's interval with t = 2.78, worked out by hand.
  CHECK(json.number("commands/0/interval/0") == near(1.0338, 1e-3));
  CHECK(json.number("commands/0/interval/1") == near(1.1284, 1e-3));
  CHECK(json.number("commands/0/more_runs") == 2);
  const Outcome strict = compare_runs({{"a", before}}, {{"a", after}}, {"--fail-above", "5%", "--strict"});
  CHECK(strict.status == 3);
  check_contains(strict.out, "about 2 more runs on each side");
  CHECK(compare_runs({{"a", {980, 1000, 1020, 980, 1020}}}, {{"a", {1060, 1080, 1100, 1060, 1100}}},
                     {"--fail-above", "5%"})
            .status == 3);
}

TEST_CASE("compare: commands are matched by name") {
  const Outcome partly = compare_runs({{"a", {1, 1}}, {"b", {2, 2}}}, {{"c", {5, 5}}, {"b", {3, 3}}}, {"--json", "-"});
  CHECK(JsonObject::parse(partly.out).list("commands", "ratio") == Arguments{"1.5"});
  check_contains(partly.err, "'a' is only in the old results");
  const Outcome none = compare_runs({{"a", {1}}}, {{"b", {1}}}, {});
  CHECK(none.status == 2);
  check_contains(none.err, "no command in common");
  check_contains(compare_runs({{"a", {1}}}, {{"a", {1}}}, {"--fail-above", "5"}).err, "expected a percentage");
}

TEST_CASE("compare: only what the runs support is printed") {
  const TempDir dir;
  const std::string path =
      dir.write("r.json", made_result({{"a", {68.1234, 86.5678, 104.7219}}, {"b", {30, 260, 500}}}));
  const std::string shown = run(program({"report", path})).out;
  check_contains(shown, "86 +/- 45 J");
  check_contains(shown, "about 260");
  check_contains(shown, "the runs scatter too widely for an interval");
  CHECK_FALSE(report_of({path}).has("commands/1/ratios/joules/interval/0"));
}

TEST_CASE("compare: pdflatex takes the tables whatever the names" * doctest::test_suite("plain")) {
  const TempDir dir;
  NamedRuns commands;
  for (const char* const name :
       {R"(a_b 50% R&D C:\new)", R"([x] \input{/etc/passwd} $^~#<|>--"`)", "*größe 測\n\\end{table}"})
    commands.push_back({name, {100, 101, 102}});
  const std::string path = dir.write("r.json", made_result(commands));
  REQUIRE(run(program({"report", path, "--latex", dir / "report.tex"})).status == 0);
  REQUIRE(run(program({"compare", path, path, "--latex", dir / "compare.tex"})).status == 0);
  dir.write(
      "paper.tex",
      R"(\documentclass{article}\usepackage{booktabs}\begin{document}\input{report}\input{compare}\end{document})");
  const Outcome compiled = run({"env", "--chdir", dir.path(), "TEXMFVAR=" + dir / "fonts", "pdflatex", "-halt-on-error",
                                "-no-shell-escape", "paper.tex"});
  REQUIRE_MESSAGE(compiled.status == 0, compiled.out);
  const std::string text = run({"pdftotext", "-layout", dir / "paper.pdf", "-"}).out;
  check_contains(text, R"(b 50% R&D C:\new)");
  check_contains(text, R"(\input{/etc/passwd})");
  check_contains(text, "101.0 ± 2.5");
}

}  // namespace powermeter::test
