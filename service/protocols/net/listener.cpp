#include "service/protocols/net/listener.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include <fmt/core.h>

namespace powermeter::service {
namespace {

using namespace std::chrono_literals;

void tune_socket(int socket) {
  const auto set = [&](int level, int option, int value) { ::setsockopt(socket, level, option, &value, sizeof value); };
  // A host that vanishes is noticed within two minutes.
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set(IPPROTO_TCP, TCP_KEEPCNT, 6);
  // Left alone, the kernel would keep megabytes for each client that stalls.
  set(SOL_SOCKET, SO_SNDBUF, 128 * 1024);
}

}  // namespace

void give_way_to_meters() {
  const auto thread = static_cast<id_t>(::gettid());
  ::setpriority(PRIO_PROCESS, thread, ::getpriority(PRIO_PROCESS, thread) + 5);
}

Listener::Listener(TcpAddress address, std::vector<Network> allowed, EventSink sink)
    : address_(std::move(address)),
      allowed_(std::move(allowed)),
      sink_(std::move(sink)),
      socket_(listen_tcp(address_)) {}

Listener::~Listener() {
  stop_.raise();
  if (acceptor_.joinable()) acceptor_.join();
  for (Client& client : clients_) client.thread.join();
}

void Listener::start(std::function<void(Peer&)> serve) {
  serve_ = std::move(serve);
  acceptor_ = std::thread([this] { accept_all(); });
}

std::size_t Listener::connections() const {
  const std::lock_guard lock(mutex_);
  const auto is_open = [](const Client& client) { return client.socket && !client.is_evicted; };
  return static_cast<std::size_t>(std::count_if(clients_.begin(), clients_.end(), is_open));
}

void Listener::accept_all() {
  give_way_to_meters();  // The clients' threads inherit it.
  while (stop_.wait(socket_.get(), POLLIN, forever) == Flag::Woken::by_descriptor) {
    if (UniqueFd socket = accept_tcp(socket_.get())) {
      admit(std::move(socket));
    } else if (errno != EAGAIN && errno != ECONNABORTED && !stop_.sleep(100ms)) {  // Out of descriptors, for now.
      return;
    }
  }
}

void Listener::admit(UniqueFd socket) {
  const int fd = socket.get();
  const IpAddress address = IpAddress::peer_of(fd);
  if (address == IpAddress{}) return;
  const auto has_it = [&](const Network& network) { return network.contains(address); };
  const bool is_allowed = address.is_loopback() || address == IpAddress::own_of(fd) ||
                          std::any_of(allowed_.begin(), allowed_.end(), has_it);
  if (!is_allowed) note_refusal(address, "it is in no network that --allow names");

  const std::lock_guard lock(mutex_);
  if (!make_room(address, is_allowed)) {
    if (is_allowed) note_refusal(address, "there are too many connections");
    return;
  }
  tune_socket(fd);
  Client& client = clients_.emplace_back(std::move(socket), Channel(fd, stop_), address, is_allowed);
  try {
    client.thread = std::thread([this, &client] { attend(client); });
  } catch (const std::system_error& error) {
    clients_.pop_back();
    note_refusal(address, error.what());
  }
}

bool Listener::make_room(const IpAddress& address, bool may_evict) {
  std::erase_if(clients_, [](Client& client) {
    if (!client.socket) client.thread.join();
    return !client.socket;
  });
  std::size_t all = 0;
  std::size_t its_own = 0;
  for (const Client& client : clients_) {
    all += client.is_evicted ? 0 : 1;
    its_own += !client.is_evicted && client.peer.address == address ? 1 : 0;
  }
  if (all < most_connections && its_own < most_from_one_host) return true;

  Client* idlest = nullptr;
  Nanos earliest = forever;
  for (Client& client : clients_) {
    const Nanos since = client.peer.idle_since;
    const bool would_help = its_own < most_from_one_host || client.peer.address == address;
    if (client.is_evicted || !would_help || since >= earliest) continue;
    idlest = &client;
    earliest = since;
  }
  if (idlest == nullptr || !may_evict) return false;
  idlest->is_evicted = true;
  ::shutdown(idlest->socket.get(), SHUT_RDWR);
  return true;
}

void Listener::attend(Client& client) {
  try {
    serve_(client.peer);
  } catch (const ConnectionLost&) {
    // That is the client's own affair.
  } catch (const Interrupted&) {
    // The daemon is stopping.
  } catch (const std::exception& error) {
    sink_({.message = fmt::format("warning: dropped the client {}: {}", client.peer.address.text(), error.what())});
  }
  const std::lock_guard lock(mutex_);
  client.socket.reset();
}

void Listener::note_refusal(const IpAddress& address, std::string_view reason) {
  ++refusals_;
  if (boot_time() < quiet_until_) return;
  quiet_until_ = boot_time() + 1min;
  sink_({.message = fmt::format("warning: refused {} on port {}: {}", address.text(), address_.port, reason)});
}

}  // namespace powermeter::service
