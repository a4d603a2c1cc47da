#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "drivers/transport/tcp.hpp"

// Everything throws `InputError`.

namespace powermeter::service {

inline constexpr int default_http_port = 6527;

/// Leaves only letters, digits, - and _ as they are, so the result is also a harmless file name.
std::string percent_encode(std::string_view text);
std::string percent_decode(std::string_view text);

struct HttpUrl {
  TcpAddress address;
  std::string target;  ///< From the slash on, still encoded.

  bool is_https = false;

  static HttpUrl parse(std::string_view text, int default_port);

  /// For another program's server, which may speak https.
  static HttpUrl parse_server(std::string_view text);
  [[nodiscard]] std::string origin() const { return (is_https ? "https://" : "http://") + address.host_and_port(); }
};

/// What a request asks for, decoded.
struct Target {
  std::vector<std::string> path;
  std::map<std::string, std::string, std::less<>> query;

  static Target parse(std::string_view text);
};

}  // namespace powermeter::service
