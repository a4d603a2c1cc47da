#include "bindings/scorep/token.hpp"

#include <algorithm>
#include <optional>

#include <fmt/core.h>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::scorep {
namespace {

std::vector<std::string> expand_lines(std::string_view lines) {
  const std::vector<std::string_view> ends = split(lines, '-');
  if (lines.find_first_not_of("0123456789- ") != std::string_view::npos) return {std::string(lines)};
  const auto first = parse_integer<std::uint8_t>(ends.front());
  const auto last = parse_integer<std::uint8_t>(ends.back());
  if (!first || !last || ends.size() > 2 || *first > *last)
    throw InputError("LINES is SUM, a number, a rising range within 0-255, or a name");
  std::vector<std::string> numbers;
  for (int number = *first; number <= *last; ++number) numbers.push_back(std::to_string(number));
  return numbers;
}

double units_per_watt(std::string_view unit) {
  const std::string word = to_lower(unit);
  if (word == "w" || word == "watt" || word == "watts") return 1;
  if (unit == "mW") return 1e3;
  if (word == "kw") return 1e-3;
  throw InputError("UNIT is W, mW or kW");
}

}  // namespace

std::vector<Metric> parse_token(std::string_view token) {
  token = trim(token);
  const std::size_t host_size = token.find(':', token.starts_with('[') ? token.find(']') : 0);
  const std::string_view host = token.substr(0, host_size);
  const std::vector<std::string_view> fields = split(token.substr(host.size()), ':');
  if (host.empty() || fields.size() < 4 || fields.size() > 5 || std::count(fields.begin() + 1, fields.end(), "") > 0)
    throw InputError("expected HOST:PORT:DEVICE:LINES[:UNIT], such as node7:6527:rails:SUM");
  const service::MeterAddress address{
      service::HttpUrl::parse(fmt::format("{}{}:{}", http_scheme, host, fields[1]), 0).address, std::string(fields[2])};
  const std::string_view unit = fields.size() == 5 ? fields[4] : "W";

  std::vector<Metric> metrics;
  for (const std::string& line : expand_lines(fields[3])) {
    metrics.push_back({fmt::format("{}.{}.{}", address.daemon.host, address.meter, line), address,
                       to_lower(line) == "sum" ? "" : line, std::string(unit), units_per_watt(unit)});
  }
  return metrics;
}

}  // namespace powermeter::scorep
