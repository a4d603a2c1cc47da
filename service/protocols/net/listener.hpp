#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "drivers/stream/rows.hpp"
#include "drivers/stream/setup.hpp"
#include "drivers/transport/tcp.hpp"
#include "service/protocols/net/channel.hpp"
#include "service/protocols/net/network.hpp"

namespace powermeter::service {

/// A client, on the thread that serves it.
struct Peer {
  Channel channel;
  IpAddress address;
  IpAddress own_address;  ///< At which it has reached us.
  bool is_allowed = false;
  /// Set while the daemon waits for a request. Such a connection gives way when there are too many.
  std::atomic<Nanos> idle_since = forever;
};

/// Lowers the calling thread's priority, so that no number of clients can starve the meters' threads.
void give_way_to_meters();

/// A port on which each connection gets a thread, so that none can hold up another.
class Listener {
 public:
  static constexpr std::size_t most_connections = 512;
  static constexpr std::size_t most_from_one_host = 256;

  /// Takes the port, or throws `Error`. This machine is always allowed. Notices go to `sink`.
  Listener(TcpAddress address, std::vector<Network> allowed, EventSink sink);
  /// Cuts every connection, and waits for its thread.
  ~Listener();

  void start(std::function<void(Peer&)> serve);

  [[nodiscard]] const TcpAddress& address() const { return address_; }
  [[nodiscard]] bool is_on_loopback() const { return IpAddress::own_of(socket_.get()).is_loopback(); }
  [[nodiscard]] std::size_t connections() const;
  [[nodiscard]] std::uint64_t refusals() const { return refusals_; }

 private:
  struct Client {
    Client(UniqueFd fd, Channel channel, IpAddress address, bool is_allowed)
        : socket(std::move(fd)), peer{channel, address, IpAddress::own_of(socket.get()), is_allowed, boot_time()} {}

    UniqueFd socket;
    Peer peer;
    bool is_evicted = false;
    std::thread thread{};
  };

  void accept_all();
  void admit(UniqueFd socket);
  bool make_room(const IpAddress& address, bool may_evict);
  void attend(Client& client);
  void note_refusal(const IpAddress& address, std::string_view reason);

  TcpAddress address_;
  std::vector<Network> allowed_;
  EventSink sink_;
  UniqueFd socket_;
  std::function<void(Peer&)> serve_;
  Flag stop_;
  mutable std::mutex mutex_;
  std::list<Client> clients_;  // One whose socket is closed has ended.
  std::atomic<std::uint64_t> refusals_ = 0;
  Nanos quiet_until_{};
  std::thread acceptor_;
};

}  // namespace powermeter::service
