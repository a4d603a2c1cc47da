#include "service/protocols/http/server.hpp"

#include <array>

#include <fmt/chrono.h>
#include <fmt/core.h>

#include "drivers/base/text.hpp"
#include "drivers/recording/description.hpp"
#include "drivers/transport/tcp.hpp"

namespace powermeter::service {
namespace {

using namespace std::chrono_literals;

constexpr Nanos longest_idle = 120s;
constexpr Nanos longest_request = 10s;

/// Returns false if the client has left instead.
bool receive_request(const Channel& channel, HttpParser& parser, std::string& unparsed) {
  const Nanos deadline = boot_time() + longest_request;
  bool has_invited_body = false;
  for (parser.put(unparsed); !parser.is_done(); parser.put(unparsed)) {
    if (parser.has_head() && to_lower(parser.message.header("expect")) == "100-continue" &&
        !std::exchange(has_invited_body, true)) {
      channel.write("HTTP/1.1 100 Continue\r\n\r\n");
    }
    if (boot_time() > deadline) return false;
    std::array<char, 4096> piece{};
    const std::size_t size = channel.read(piece, deadline);
    if (size == 0) return false;
    unparsed.append(piece.data(), size);
  }
  return true;
}

/// A client that thinks of us as a proxy names the host in the target, which then beats the header.
void take_host_from_target(HttpMessage& request) {
  if (to_lower(request.target.substr(0, http_scheme.size())) != http_scheme) return;
  const std::size_t end = std::min(request.target.find_first_of("/?", http_scheme.size()), request.target.size());
  request.headers["host"] = request.target.substr(http_scheme.size(), end - http_scheme.size());
  request.target.erase(0, end);
}

/// Returns whether another request may follow.
bool answer_request(const Channel& channel, const HttpMessage& request, const HttpHandler& handle) {
  Reply reply(channel, request);
  try {
    handle(request, reply);
  } catch (const ConnectionLost&) {
    throw;
  } catch (const Error& error) {
    if (reply.has_begun()) throw;
    const auto* const http = dynamic_cast<const HttpError*>(&error);
    const bool is_clients_fault = dynamic_cast<const InputError*>(&error) != nullptr;
    reply.send_error(http != nullptr ? http->status : is_clients_fault ? 400 : 500, error);
  }
  return reply.keeps_alive();
}

}  // namespace

Reply::Reply(const Channel& channel, const HttpMessage& request)
    : channel_(channel),
      wants_body_(request.method != "HEAD"),
      is_chunked_(!request.is_version_1_0),
      keeps_alive_(request.keeps_alive && is_chunked_) {}

void Reply::add_header(std::string_view name, std::string_view value) {
  headers_ += fmt::format("{}: {}\r\n", name, value);
}

std::string Reply::head(int status, std::string_view type) {
  has_begun_ = true;
  return fmt::format(
      "HTTP/1.1 {} {}\r\nDate: {:%a, %d %b %Y %H:%M:%S} GMT\r\nServer: powermeter/{}\r\nContent-Type: {}\r\n"
      "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n{}{}\r\n",
      status, reason_phrase(status), fmt::gmtime(std::time(nullptr)), POWERMETER_VERSION, type,
      keeps_alive_ ? "" : "Connection: close\r\n", headers_);
}

void Reply::send(int status, std::string_view type, std::string_view body) {
  add_header("Content-Length", std::to_string(body.size()));
  channel_.write(head(status, type).append(wants_body_ ? body : ""));
}

void Reply::send_error(int status, const Error& error) {
  send(status, json_type, fmt::format("{{\"error\":{},\"code\":\"{}\"}}\n", json_string(error.what()), error.code()));
}

bool Reply::begin(std::string_view type) {
  if (is_chunked_) add_header("Transfer-Encoding", "chunked");
  add_header("X-Accel-Buffering", "no");  // Or nginx would hold a live stream back.
  // In HTTP/1.0, which nginx speaks by default, only a reset tells that an answer was cut short.
  if (!is_chunked_ && wants_body_) channel_.reset_on_close(true);
  channel_.write(head(200, type));
  return wants_body_;
}

void Reply::write(std::string_view piece) {
  if (piece.empty()) return;
  if (is_chunked_) piece = framed_.assign(fmt::format("{:x}\r\n", piece.size())).append(piece).append("\r\n");
  channel_.write(piece);
}

void Reply::end() {
  is_chunked_ ? channel_.write("0\r\n\r\n") : channel_.reset_on_close(false);
}

void serve_http(Peer& peer, const HttpHandler& handle) {
  std::string unparsed;
  try {
    for (Nanos timeout = longest_request;; timeout = longest_idle) {
      if (unparsed.empty() && !peer.channel.is_readable(timeout)) return;
      const std::unique_ptr<HttpParser> parser = HttpParser::for_request();
      if (!receive_request(peer.channel, *parser, unparsed)) return;
      if (!peer.is_allowed) {
        throw HttpError(403, peer.address.text() + " is not allowed; start the daemon with --allow and that network");
      }
      peer.idle_since = forever;
      take_host_from_target(parser->message);
      const bool goes_on = answer_request(peer.channel, parser->message, handle);
      peer.idle_since = boot_time();
      if (!goes_on) break;
    }
  } catch (const HttpError& error) {
    Reply(peer.channel, {}).send_error(error.status, error);
  }
  // Closing with bytes unread would reset the connection, and could take the answer with it.
  static_cast<void>(peer.channel.finish(1s));
}

}  // namespace powermeter::service
