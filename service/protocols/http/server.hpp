#pragma once

#include <functional>
#include <string>

#include "service/protocols/http/parser.hpp"
#include "service/protocols/net/listener.hpp"

namespace powermeter::service {

inline constexpr std::string_view json_type = "application/json";

/// The answer to one request: whole, or begun and then written in pieces.
class Reply {
 public:
  Reply(const Channel& channel, const HttpMessage& request);

  void add_header(std::string_view name, std::string_view value);

  void send(int status, std::string_view type, std::string_view body);
  void send_error(int status, const Error& error);

  /// Returns false if only the head was asked for.
  [[nodiscard]] bool begin(std::string_view type);
  void write(std::string_view piece);
  /// Without this, the client sees that the answer was cut short.
  void end();

  [[nodiscard]] bool has_begun() const { return has_begun_; }
  [[nodiscard]] bool keeps_alive() const { return keeps_alive_; }

 private:
  std::string head(int status, std::string_view type);

  const Channel& channel_;
  bool wants_body_;
  bool is_chunked_;
  bool keeps_alive_;
  bool has_begun_ = false;
  std::string headers_;
  std::string framed_;
};

/// It throws `HttpError`, or `InputError` for a bad request.
using HttpHandler = std::function<void(const HttpMessage&, Reply&)>;

/// Answers the requests of one connection.
void serve_http(Peer& peer, const HttpHandler& handle);

}  // namespace powermeter::service
