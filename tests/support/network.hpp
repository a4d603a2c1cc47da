#pragma once

// Clients that share no code with the daemon's own. All of them keep to loopback.

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <thread>

#include "tests/support/child.hpp"

namespace powermeter::test {

struct Answer {
  int status = 0;  ///< 0 if none came, or it was cut short.
  std::string body;

  /// Both throw unless it is a success.
  [[nodiscard]] JsonObject json() const { return JsonObject::parse(success()); }
  [[nodiscard]] Table table() const { return Table::parse(success()); }

 private:
  [[nodiscard]] const std::string& success() const;
};

/// By curl.
Answer fetch(const std::string& url, const Arguments& options = {});

std::string loopback_url(int port);

/// A blocking connection, on which a read gives up after half a minute.
class Socket {
 public:
  explicit Socket(int port);
  explicit Socket(UniqueFd connection) : fd_(std::move(connection)) {}

  /// What the peer no longer takes is dropped.
  void send(std::string_view bytes) const;
  /// Fewer only at the end.
  [[nodiscard]] std::string receive(std::size_t size = std::string::npos) const;
  /// As a host does that has restarted.
  void reset();
  [[nodiscard]] int fd() const { return fd_.get(); }

 private:
  UniqueFd fd_;
};

/// A port that no other program is given, but that a server may listen on if it asks for it.
class ReservedPort {
 public:
  ReservedPort();
  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] std::string address() const { return "127.0.0.1:" + std::to_string(number_); }
  [[nodiscard]] int fd() const { return fd_.get(); }

 private:
  UniqueFd fd_;
  int number_ = 0;
};

/// Passes connections on to another port, while it is not cut.
class Relay {
 public:
  explicit Relay(int target_port);
  ~Relay();

  [[nodiscard]] int port() const { return port_.number(); }
  /// Ends every connection, and those that follow.
  void cut() { is_cut_ = true; }
  void restore() { is_cut_ = false; }

 private:
  void pass_on();

  int target_port_;
  ReservedPort port_;
  std::atomic<bool> is_cut_ = false;
  std::atomic<bool> is_over_ = false;
  std::thread thread_;
};

}  // namespace powermeter::test
