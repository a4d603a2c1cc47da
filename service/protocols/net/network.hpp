#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace powermeter::service {

/// An IPv6 address, or an IPv4 address mapped into those.
struct IpAddress {
  std::array<std::uint8_t, 16> bytes{};

  /// Both are all zeros for a socket that has lost its peer.
  static IpAddress peer_of(int socket);
  static IpAddress own_of(int socket);

  static std::optional<IpAddress> parse(const std::string& text);

  [[nodiscard]] bool is_v4() const;
  [[nodiscard]] bool is_loopback() const;
  [[nodiscard]] std::string text() const;
  bool operator==(const IpAddress&) const = default;
};

/// Who owns the other end of a TCP connection within this machine.
std::optional<unsigned> user_at_other_end(int socket);

struct Network {
  IpAddress address;
  unsigned prefix_bits = 0;  ///< Of the 128.

  /// Such as "10.1.0.0/16", "fd00::/8" or one address. Throws `InputError`.
  static Network parse(std::string_view text);

  [[nodiscard]] bool contains(const IpAddress& other) const;
};

}  // namespace powermeter::service
