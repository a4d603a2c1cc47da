#include "service/protocols/net/network.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/strings.hpp"

namespace powermeter::service {
namespace {

constexpr IpAddress v4_prefix{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF}};
constexpr std::size_t v4_at = 12;

IpAddress address_of(int socket, int (*ask)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  IpAddress address;
  if (ask(socket, reinterpret_cast<sockaddr*>(&storage), &size) != 0) return address;
  if (storage.ss_family == AF_INET6) {
    std::memcpy(address.bytes.data(), &reinterpret_cast<const sockaddr_in6*>(&storage)->sin6_addr, 16);
  } else {
    address = v4_prefix;
    std::memcpy(&address.bytes[v4_at], &reinterpret_cast<const sockaddr_in*>(&storage)->sin_addr, 4);
  }
  return address;
}

IpAddress first_bits(IpAddress address, unsigned bits) {
  for (std::uint8_t& byte : address.bytes) {
    const unsigned kept = std::min(bits, 8U);
    byte = static_cast<std::uint8_t>(byte & (0xFF00U >> kept));
    bits -= kept;
  }
  return address;
}

}  // namespace

IpAddress IpAddress::peer_of(int socket) {
  return address_of(socket, ::getpeername);
}

IpAddress IpAddress::own_of(int socket) {
  return address_of(socket, ::getsockname);
}

std::optional<IpAddress> IpAddress::parse(const std::string& text) {
  IpAddress address = v4_prefix;
  const bool is_valid = ::inet_pton(AF_INET, text.c_str(), &address.bytes[v4_at]) == 1 ||
                        ::inet_pton(AF_INET6, text.c_str(), address.bytes.data()) == 1;
  return is_valid ? std::optional(address) : std::nullopt;
}

bool IpAddress::is_v4() const {
  return first_bits(*this, 8 * v4_at) == v4_prefix;
}

bool IpAddress::is_loopback() const {
  return is_v4() ? bytes[v4_at] == 127 : first_bits(*this, 120) == IpAddress{} && bytes.back() == 1;
}

std::string IpAddress::text() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return ::inet_ntop(is_v4() ? AF_INET : AF_INET6, &bytes[is_v4() ? v4_at : 0], text.data(), text.size());
}

Network Network::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::string host(text.substr(0, slash));
  const std::optional<IpAddress> address = IpAddress::parse(host);
  Network network{address.value_or(v4_prefix), 128};
  const bool is_v4 = host.find(':') == std::string::npos;
  bool is_valid = address.has_value();
  const unsigned skipped_bits = is_v4 ? 8 * v4_at : 0;
  if (slash != std::string_view::npos) {
    const unsigned bits = parse_integer<std::uint8_t>(text.substr(slash + 1)).value_or(255);
    is_valid = is_valid && bits <= 128 - skipped_bits;
    network.prefix_bits = skipped_bits + bits;
  }
  if (!is_valid) throw InputError("expected an address or a network, such as 10.1.0.0/16 or fd00::/8");
  if (const IpAddress first = first_bits(network.address, network.prefix_bits); first != network.address) {
    throw InputError(fmt::format("write {} for that host, or {}/{} for its whole network", host, first.text(),
                                 network.prefix_bits - skipped_bits));
  }
  return network;
}

bool Network::contains(const IpAddress& other) const {
  return first_bits(other, prefix_bits) == address && other.is_v4() == address.is_v4();
}

std::optional<unsigned> user_at_other_end(int socket) {
  // The kernel's tables have an address as words of 32 bits in the machine's order, and then the port.
  const auto ending_of = [socket](auto get_name) {
    sockaddr_in6 address{};
    socklen_t size = sizeof address;
    get_name(socket, reinterpret_cast<sockaddr*>(&address), &size);
    const std::uint32_t last_word = address.sin6_family == AF_INET6
                                        ? address.sin6_addr.s6_addr32[3]
                                        : reinterpret_cast<sockaddr_in*>(&address)->sin_addr.s_addr;
    return fmt::format("{:08X}:{:04X}", last_word, ntohs(address.sin6_port));
  };
  const std::string theirs = ending_of(::getpeername);
  const std::string ours = ending_of(::getsockname);
  for (const char* const path : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream table(path);
    for (std::string row; std::getline(table, row);) {
      std::istringstream text(row);
      const std::vector<std::string> cells{std::istream_iterator<std::string>(text), {}};
      // One that is no longer established may be listed as root's.
      if (cells.size() > 7 && cells[1].ends_with(theirs) && cells[2].ends_with(ours) && cells[3] == "01")
        return parse_integer<unsigned>(cells[7]);
    }
  }
  return std::nullopt;
}

}  // namespace powermeter::service
