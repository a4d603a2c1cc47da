#include "service/protocols/http/client.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "drivers/base/directory.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::service {

HttpClient::HttpClient(TcpAddress address, std::string authorization, const Flag& stop)
    : address_(std::move(address)), authorization_(std::move(authorization)), stop_(stop) {}

int HttpClient::ask(std::string_view method, std::string_view target, std::string_view body, Nanos timeout) {
  std::string request = fmt::format("{} {} HTTP/1.1\r\nHost: {}\r\nUser-Agent: powermeter/{}\r\n", method, target,
                                    address_.host_and_port(), POWERMETER_VERSION);
  if (!authorization_.empty()) request += fmt::format("Authorization: {}\r\n", authorization_);
  if (method != "GET") request += fmt::format("Content-Length: {}\r\n", body.size());
  request.append("\r\n").append(body);

  // One that is readable while idle has been closed by the server.
  const bool is_reusable = answer_ && answer_->is_done() && answer_->message.keeps_alive &&
                           !Channel(socket_.get(), stop_).is_readable(Nanos(0));
  answer_.reset();
  if (!is_reusable) socket_ = connect_socket(address_, address_.host_and_port(), stop_);
  return exchange(request, timeout);
}

int HttpClient::exchange(std::string_view request, Nanos timeout) {
  answer_ = HttpParser::for_response();
  unparsed_.clear();
  Channel(socket_.get(), stop_).write(request, timeout);
  const Nanos deadline = boot_time() + timeout;
  try {
    while (!answer_->has_head()) receive(deadline - boot_time());
  } catch (const ConnectionLost& error) {
    if (unparsed_.empty()) throw;
    throw ConnectionLost(std::string(error.what()) + "; is that an HTTP port?");
  }
  return answer_->message.status;
}

std::string HttpClient::read(Nanos timeout) {
  while (answer_->message.body.empty() && !answer_->is_done()) receive(timeout);
  return std::exchange(answer_->message.body, {});
}

std::string HttpClient::read_all(Nanos timeout) {
  constexpr std::size_t largest_answer_bytes = std::size_t{16} << 20U;
  const Nanos deadline = boot_time() + timeout;
  while (!answer_->is_done()) {
    if (answer_->message.body.size() > largest_answer_bytes) throw ConnectionLost("the answer is too long");
    receive(deadline - boot_time());
  }
  return std::exchange(answer_->message.body, {});
}

void HttpClient::receive(Nanos timeout) try {
  std::array<char, 65536> piece;  // NOLINT(*-member-init): only what was read is used.
  const std::size_t size = Channel(socket_.get(), stop_).read(piece, boot_time() + timeout);
  unparsed_.append(piece.data(), size);
  size == 0 ? answer_->put_end() : answer_->put(unparsed_);
} catch (const HttpError& error) {
  throw ConnectionLost(error.what());
}

std::string parse_token(std::string_view text, std::string_view source) {
  const std::string_view token = trim(text);
  const auto is_visible = [](char letter) { return letter > ' ' && letter < '\x7F'; };
  if (token.empty() || token.size() > 1024 || !std::all_of(token.begin(), token.end(), is_visible)) {
    throw InputError(fmt::format("{} must hold only the token: up to 1,024 ASCII characters, with no spaces", source));
  }
  return std::string(token);
}

std::string token_from_environment(const char* variable) {
  const std::string text = environment_variable(variable);
  return trim(text).empty() ? "" : parse_token(text, std::string("$") + variable);
}

}  // namespace powermeter::service
