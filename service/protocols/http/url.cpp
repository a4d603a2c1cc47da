#include "service/protocols/http/url.hpp"

#include <algorithm>
#include <charconv>

#include <fmt/core.h>

#include "drivers/base/text.hpp"

namespace powermeter::service {

std::string percent_encode(std::string_view text) {
  std::string encoded;
  for (const char letter : text) {
    const bool is_plain = (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'z') ||
                          (letter >= 'A' && letter <= 'Z') || letter == '-' || letter == '_';
    encoded += is_plain ? std::string(1, letter) : fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  }
  return encoded;
}

std::string percent_decode(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    auto byte = static_cast<std::uint8_t>(text.front());
    const std::size_t size = byte == '%' ? 3 : 1;
    if (size == 3 && (text.size() < 3 || std::from_chars(&text[1], text.data() + 3, byte, 16).ptr != text.data() + 3)) {
      throw InputError("in an address, a percent sign is written %25");
    }
    decoded += static_cast<char>(byte);
    text.remove_prefix(size);
  }
  return decoded;
}

HttpUrl HttpUrl::parse(std::string_view text, int default_port) {
  if (text.starts_with("https://")) throw InputError("https is not spoken by a daemon; reach it through a local proxy");
  if (!text.starts_with(http_scheme)) throw InputError("expected an address that begins with http://");
  text.remove_prefix(http_scheme.size());
  const std::string_view host = text.substr(0, text.find_first_of("/?"));
  if (host.find('@') != std::string_view::npos) throw InputError("an address cannot hold a password; use a token");
  const auto is_control = [](char letter) { return static_cast<unsigned char>(letter) < ' '; };
  if (std::any_of(text.begin(), text.end(), is_control)) throw InputError("an address cannot hold control characters");
  const bool has_port = host.find(':') != std::string_view::npos && !host.ends_with(']');
  try {
    const std::string_view rest = text.substr(host.size());
    return {TcpAddress::parse(has_port ? std::string(host) : fmt::format("{}:{}", host, default_port)),
            (rest.starts_with('/') ? "" : "/") + std::string(rest)};
  } catch (const InputError&) {
    throw InputError(fmt::format("'{}' is no host and port, such as node7:{}", printable(host), default_port));
  }
}

HttpUrl HttpUrl::parse_server(std::string_view text) {
  constexpr std::string_view https_scheme = "https://";
  if (text.starts_with(http_scheme)) return parse(text, 80);
  if (!text.starts_with(https_scheme)) throw InputError("expected an address that begins with http:// or https://");
  HttpUrl url = parse(std::string(http_scheme).append(text.substr(https_scheme.size())), 443);
  url.is_https = true;
  return url;
}

Target Target::parse(std::string_view text) {
  const std::string_view path = text.substr(0, text.find('?'));
  Target target;
  for (const std::string_view segment : split(path, '/')) {
    if (!segment.empty()) target.path.push_back(percent_decode(segment));
  }
  std::string query(text.substr(std::min(path.size() + 1, text.size())));
  std::replace(query.begin(), query.end(), '+', ' ');
  for (const std::string_view pair : split(query, '&')) {
    if (pair.empty()) continue;
    const std::string_view key = pair.substr(0, pair.find('='));
    const std::string_view value = pair.substr(std::min(key.size() + 1, pair.size()));
    if (!target.query.emplace(percent_decode(key), percent_decode(value)).second) {
      throw InputError(fmt::format("'{}' is given twice", printable(key)));
    }
  }
  return target;
}

}  // namespace powermeter::service
