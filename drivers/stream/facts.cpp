#include "drivers/stream/facts.hpp"

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

constexpr std::string_view facts_start = "facts\t";
constexpr std::size_t longest_fact = 200;

}  // namespace

std::string format_facts(const Facts& facts) {
  std::string report(facts_start);
  for (const auto& [key, value] : facts)
    report += fmt::format("{}\t{}\t", printable(key), printable(value, longest_fact));
  return report + '\n';
}

Facts parse_facts(std::string_view report) {
  Facts facts;
  const std::vector<std::string_view> words = split(report.substr(0, facts_size(as_bytes(report))), '\t');
  for (std::size_t key = 1; key + 2 < words.size(); key += 2) facts.emplace(words[key], words[key + 1]);
  return facts;
}

std::size_t facts_size(Bytes bytes) {
  return as_text(bytes).starts_with(facts_start) ? as_text(bytes).find('\n') + 1 : 0;
}

double cycle_in(std::string_view report, double otherwise) {
  const double seconds = parse_number(parse_facts(report)["cycle"]).value_or(0);
  return seconds >= 1e-5 && seconds <= 3600 ? seconds : otherwise;
}

std::optional<Nanos> parse_cycle(const std::string& text, Nanos shortest, Nanos longest) {
  if (text == "auto") return std::nullopt;
  const auto cycle = parse_duration(text);
  if (!cycle || *cycle < shortest || *cycle > longest)
    throw InputError(fmt::format("--cycle: '{}' is not a time from {:g} to {:g} s, or auto", printable(text),
                                 to_seconds(shortest), to_seconds(longest)));
  return *cycle;
}

}  // namespace powermeter
