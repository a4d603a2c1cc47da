#include "drivers/transport/tcp.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include <fmt/core.h>

#include "drivers/base/strings.hpp"

namespace powermeter {
namespace {

constexpr auto connect_timeout = std::chrono::seconds(3);

class TcpPort final : public Port {
 public:
  TcpPort(std::string name, UniqueFd socket) : Port(std::move(name)), socket_(std::move(socket)) {}
  // A forked child would keep the connection.
  ~TcpPort() override { ::shutdown(socket_.get(), SHUT_RDWR); }

  [[nodiscard]] int fd() const override { return socket_.get(); }

 protected:
  // A library must not raise SIGPIPE in its host program.
  ssize_t write_some(Bytes bytes) override { return ::send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL); }

 private:
  UniqueFd socket_;
};

using AddressList = std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)>;

AddressList resolve(const TcpAddress& address, std::string_view name) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_flags = AI_NUMERICSERV;
  addrinfo* found = nullptr;
  const int status = ::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found);
  if (status != 0) throw PortAbsent(fmt::format("cannot find the host of {}: {}", name, gai_strerror(status)));
  return {found, &::freeaddrinfo};
}

UniqueFd make_socket(const addrinfo& address) {
  return UniqueFd(::socket(address.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

void enable(const UniqueFd& socket, int level, int option) {
  const int on = 1;
  ::setsockopt(socket.get(), level, option, &on, sizeof on);
}

/// Returns 0 or an errno value.
int connect_within_timeout(const UniqueFd& socket, const addrinfo& address, const Flag& stop) {
  if (::connect(socket.get(), address.ai_addr, address.ai_addrlen) == 0) return 0;
  if (errno != EINPROGRESS) return errno;
  const Flag::Woken woken = stop.wait(socket.get(), POLLOUT, connect_timeout);
  if (woken == Flag::Woken::by_flag) throw Interrupted{};
  if (woken == Flag::Woken::by_timeout) return ETIMEDOUT;
  int error = 0;
  socklen_t size = sizeof error;
  ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  return error;
}

}  // namespace

TcpAddress TcpAddress::parse(std::string_view text) {
  std::string_view rest = text;
  if (rest.starts_with(tcp_scheme)) rest.remove_prefix(tcp_scheme.size());
  if (rest.ends_with('/')) rest.remove_suffix(1);
  const std::size_t colon = rest.rfind(':');
  std::string_view host = rest.substr(0, colon);
  if (host.size() >= 2 && host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::string_view digits = colon == std::string_view::npos ? "" : rest.substr(colon + 1);
  const std::optional<std::uint16_t> port = parse_integer<std::uint16_t>(digits);
  if (host.empty() || !port) {
    throw InputError(fmt::format("'{}' is not a TCP address; write it like tcp://meter.example:4001", text));
  }
  return {std::string(host), *port};
}

std::string TcpAddress::host_and_port() const {
  const bool is_v6 = host.find(':') != std::string::npos;
  return fmt::format("{}:{}", is_v6 ? "[" + host + "]" : host, port);
}

UniqueFd connect_socket(const TcpAddress& address, std::string_view name, const Flag& stop) {
  const AddressList candidates = resolve(address, name);
  int error = 0;
  for (const addrinfo* candidate = candidates.get(); candidate != nullptr; candidate = candidate->ai_next) {
    UniqueFd socket = make_socket(*candidate);
    error = socket ? connect_within_timeout(socket, *candidate, stop) : errno;
    if (error != 0) continue;
    enable(socket, IPPROTO_TCP, TCP_NODELAY);
    return socket;
  }
  errno = error;
  throw PortAbsent(describe_errno(fmt::format("cannot connect to {}", name)));
}

std::unique_ptr<Port> connect_tcp(const TcpAddress& address, const Flag& stop) try {
  return std::make_unique<TcpPort>(address.url(), connect_socket(address, address.url(), stop));
} catch (const PortAbsent& error) {
  throw PortAbsent(std::string(error.what()) + "; check the serial server's address and its raw TCP port");
}

UniqueFd listen_tcp(TcpAddress& address) {
  const AddressList candidates = resolve(address, address.host_and_port());
  // A name may have both kinds of address, and old clients know only IPv4.
  const addrinfo* chosen = candidates.get();
  while (chosen != nullptr && chosen->ai_family != AF_INET) chosen = chosen->ai_next;
  if (chosen == nullptr) chosen = candidates.get();
  UniqueFd socket = make_socket(*chosen);
  enable(socket, SOL_SOCKET, SO_REUSEADDR);
  if (::bind(socket.get(), chosen->ai_addr, chosen->ai_addrlen) != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    throw_errno("cannot listen on " + address.host_and_port());
  }
  sockaddr_in6 bound{};  // Large enough for both families, which keep the port in the same place.
  socklen_t size = sizeof bound;
  ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&bound), &size);
  address.port = ntohs(bound.sin6_port);
  return socket;
}

UniqueFd accept_tcp(int listener) {
  UniqueFd socket(::accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (socket) enable(socket, IPPROTO_TCP, TCP_NODELAY);
  return socket;
}

std::string short_host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  const std::string_view whole = name.data();
  return whole.empty() ? "localhost" : std::string(whole.substr(0, whole.find('.')));
}

}  // namespace powermeter
