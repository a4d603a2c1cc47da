#include "tests/support/network.hpp"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <stdexcept>
#include <vector>

#include <fmt/core.h>

namespace powermeter::test {
namespace {

sockaddr_in loopback_address(int port) {
  return {AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
}

UniqueFd connect_to(int port) {
  UniqueFd fd(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval timeout{30, 0};
  ::setsockopt(fd.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  const sockaddr_in address = loopback_address(port);
  if (::connect(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) fd.reset();
  return fd;
}

}  // namespace

const std::string& Answer::success() const {
  if (status / 100 != 2) throw std::runtime_error(fmt::format("the answer was {}: {}", status, body));
  return body;
}

Answer fetch(const std::string& url, const Arguments& options) {
  const Outcome outcome = run(Arguments{"curl", "--disable", "--silent", "--globoff", "--path-as-is", "--noproxy", "*",
                                        "--max-time", "60", "--write-out", "%{stderr}%{http_code}", url} +
                              options);
  return {outcome.status == 0 ? std::stoi(outcome.err) : 0, outcome.out};
}

std::string loopback_url(int port) {
  return fmt::format("http://127.0.0.1:{}", port);
}

Socket::Socket(int port) : fd_(connect_to(port)) {
  if (!fd_) throw std::runtime_error(fmt::format("cannot connect to port {}", port));
}

void Socket::send(std::string_view bytes) const {
  ::send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

std::string Socket::receive(std::size_t size) const {
  std::string bytes;
  std::array<char, 16384> piece{};
  while (bytes.size() < size) {
    const ssize_t got = ::recv(fd(), piece.data(), std::min(piece.size(), size - bytes.size()), 0);
    if (got < 0 && errno == EAGAIN) throw std::runtime_error("nothing more came, after: " + bytes);
    if (got <= 0) break;
    bytes.append(piece.data(), static_cast<std::size_t>(got));
  }
  return bytes;
}

void Socket::reset() {
  const linger none{1, 0};
  ::setsockopt(fd(), SOL_SOCKET, SO_LINGER, &none, sizeof none);
  fd_.reset();
}

ReservedPort::ReservedPort() : fd_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const int yes = 1;
  ::setsockopt(fd(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  sockaddr_in address = loopback_address(0);
  socklen_t size = sizeof address;
  if (::bind(fd(), reinterpret_cast<const sockaddr*>(&address), size) != 0 ||
      ::getsockname(fd(), reinterpret_cast<sockaddr*>(&address), &size) != 0) {
    throw_errno("cannot reserve a port");
  }
  number_ = ntohs(address.sin_port);
}

Relay::Relay(int target_port) : target_port_(target_port) {
  if (::listen(port_.fd(), 16) != 0) throw_errno("cannot listen");
  thread_ = std::thread([this] { pass_on(); });
}

Relay::~Relay() {
  is_over_ = true;
  thread_.join();
}

void Relay::pass_on() {
  std::vector<Socket> ends;  // In pairs.
  std::array<char, 65536> piece{};
  while (!is_over_) {
    if (is_cut_) ends.clear();
    std::vector<pollfd> waits;
    waits.reserve(ends.size() + 1);
    for (const Socket& end : ends) waits.push_back({end.fd(), POLLIN, 0});
    waits.push_back({port_.fd(), POLLIN, 0});
    ::poll(waits.data(), waits.size(), 20);
    for (std::size_t end = 0; end + 1 < waits.size(); ++end) {
      if (waits[end].revents == 0) continue;
      const ssize_t size = ::recv(ends[end].fd(), piece.data(), piece.size(), MSG_DONTWAIT);
      if (size > 0) {
        ends[end ^ 1U].send({piece.data(), static_cast<std::size_t>(size)});
      } else {
        ends[end] = Socket(UniqueFd());
        ends[end ^ 1U] = Socket(UniqueFd());
      }
    }
    if (waits.back().revents == 0) continue;
    UniqueFd near(::accept4(port_.fd(), nullptr, nullptr, SOCK_CLOEXEC));
    UniqueFd far = is_cut_ ? UniqueFd() : connect_to(target_port_);
    if (!near || !far) continue;
    ends.emplace_back(std::move(near));
    ends.emplace_back(std::move(far));
  }
}

}  // namespace powermeter::test
