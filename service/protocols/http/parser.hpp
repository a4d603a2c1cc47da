#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include <powermeter/error.hpp>

// Boost.Beast's parser, behind a header that is quick to compile.

namespace powermeter::service {

/// A request that cannot be served.
class HttpError : public Error {
 public:
  /// Without a `code`, it has the usual one of its status.
  HttpError(int http_status, const std::string& message, const char* code = nullptr);
  int status;
};

struct HttpMessage {
  std::string method;  ///< Of a request,
  std::string target;
  int status = 0;                                           ///< or of a response.
  std::map<std::string, std::string, std::less<>> headers;  ///< By their names in lower case.
  std::string body;
  bool is_version_1_0 = false;
  bool keeps_alive = false;

  /// Empty if there is none.
  [[nodiscard]] std::string_view header(std::string_view name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? std::string_view() : found->second;
  }
};

/// Reads one message, in pieces of any size.
class HttpParser {
 public:
  static constexpr std::size_t largest_head_bytes = 8192;
  static constexpr std::size_t largest_request_body_bytes = 65536;

  static std::unique_ptr<HttpParser> for_request();
  /// Its body has no limit: take it out of `message` as it grows.
  static std::unique_ptr<HttpParser> for_response();
  virtual ~HttpParser() = default;

  /// Takes off the front of `bytes` what it can use. Throws `HttpError`.
  virtual void put(std::string& bytes) = 0;
  /// The connection has ended. Throws `HttpError` if the message is then cut short.
  virtual void put_end() = 0;

  [[nodiscard]] virtual bool has_head() const = 0;
  [[nodiscard]] virtual bool is_done() const = 0;

  HttpMessage message;
};

std::string_view reason_phrase(int status);

}  // namespace powermeter::service
