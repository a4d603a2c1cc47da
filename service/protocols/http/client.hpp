#pragma once

#include <memory>
#include <optional>
#include <string>

#include "service/protocols/http/parser.hpp"
#include "service/protocols/http/url.hpp"
#include "service/protocols/net/channel.hpp"

namespace powermeter::service {

/// Asks one server one thing after another, over one connection while that lasts.
/// Everything throws `PortAbsent` or `ConnectionLost`, or `Interrupted` after `stop`.
class HttpClient {
 public:
  /// `authorization` is that header's value, or empty.
  HttpClient(TcpAddress address, std::string authorization, const Flag& stop);

  /// Sends a request, and returns the answer's status. `timeout` is for each wait.
  int ask(std::string_view method, std::string_view target, std::string_view body, Nanos timeout);

  /// The next piece of the answer's body. Empty at its end.
  std::string read(Nanos timeout);
  /// All that is left of it, up to a limit of some megabytes.
  std::string read_all(Nanos timeout);

 private:
  int exchange(std::string_view request, Nanos timeout);
  void receive(Nanos timeout);

  TcpAddress address_;
  std::string authorization_;
  const Flag& stop_;
  UniqueFd socket_;
  std::unique_ptr<HttpParser> answer_;
  std::string unparsed_;
};

/// Both throw `InputError` for what cannot be a token. A variable that is not set gives an empty one.
std::string parse_token(std::string_view text, std::string_view source);
std::string token_from_environment(const char* variable);

}  // namespace powermeter::service
