#include "cli/setters.hpp"

#include <cmath>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "service/protocols/http/url.hpp"

namespace powermeter::cli {

std::chrono::microseconds to_duration(std::string_view text) {
  if (const auto duration = parse_duration(text)) return *duration;
  throw InputError("expected a time of up to ten years, such as 250ms, 10s, 5min, 1h30m or 7d");
}

double to_number(std::string_view text, double least, double most) {
  const std::optional<double> number = parse_number(trim(text));
  if (!number || *number < least || *number > most) {
    throw InputError(fmt::format("expected a number from {:g} to {:g}", least, most));
  }
  return *number;
}

std::uint64_t to_whole_number(std::string_view text, std::uint64_t least, std::uint64_t most) {
  const std::optional<std::uint64_t> number = parse_integer<std::uint64_t>(text);
  if (!number || *number < least || *number > most) {
    throw InputError(fmt::format("expected a whole number from {} to {}", least, most));
  }
  return *number;
}

std::string to_word(const std::string& text, std::initializer_list<std::string_view> words) {
  if (std::count(words.begin(), words.end(), to_lower(text)) == 0)
    throw InputError("expected one of: " + join(words, ", "));
  return to_lower(text);
}

std::optional<std::uint64_t> to_bytes(std::string_view text) {
  const std::size_t unit_at = text.find_first_of("kKMGTmgt");
  if (unit_at == std::string_view::npos || trim(text.substr(unit_at)) == "m") return std::nullopt;
  const std::string unit = to_lower(trim(text.substr(unit_at)));
  const std::string_view suffix = std::string_view(unit).substr(1);
  const std::optional<double> amount = parse_number(trim(text.substr(0, unit_at)));
  if (!amount || !(suffix.empty() || suffix == "b" || suffix == "ib")) return std::nullopt;
  const double bytes = *amount * std::pow(suffix == "ib" ? 1024.0 : 1000.0, std::string_view(" kmgt").find(unit[0]));
  if (bytes < 1e3 || bytes > 1e15) throw InputError("expected a size from 1kB to 1000TB");
  return static_cast<std::uint64_t>(bytes);
}

TcpAddress to_listening_address(const std::string& text, int default_port) {
  const std::string_view port = std::string_view(text).substr(text.starts_with(':') ? 1 : 0);
  if (port.find_first_not_of("0123456789") == std::string_view::npos)
    return {{}, static_cast<int>(to_whole_number(port, 0, 65535))};
  const bool has_scheme = text.find("://") != std::string::npos;
  const service::HttpUrl url =
      service::HttpUrl::parse(has_scheme ? text : std::string(http_scheme) + text, default_port);
  if (url.target != "/") throw InputError("expected HOST:PORT, or only a port");
  return url.address;
}

}  // namespace powermeter::cli
