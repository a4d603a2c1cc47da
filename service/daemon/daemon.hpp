#pragma once

#include "drivers/stream/event_mailbox.hpp"
#include "service/protocols/api/api.hpp"
#include "service/protocols/pmlib/server.hpp"

namespace powermeter::service {

inline constexpr std::size_t most_served_meters = 64;

struct DaemonOptions {
  std::vector<MeterPlan> meters;
  std::string host;  ///< As the sinks and pmlib's status name this machine.

  std::optional<TcpAddress> http;
  std::optional<TcpAddress> pmlib;
  bool has_pmlib_floats = false;
  std::vector<Network> allowed;
  std::string token;

  std::string store;  ///< Empty for none.
  std::chrono::microseconds keep = std::chrono::days(30);
  std::uint64_t keep_bytes = 10'000'000'000;

  std::optional<TcpAddress> graphite;
  std::chrono::microseconds graphite_every = std::chrono::seconds(60);
  std::optional<HttpUrl> influx;
  std::chrono::microseconds influx_every{};  ///< Zero for every row.
  std::string influx_token;
};

class Daemon {
 public:
  /// Checks the options, and takes the ports and the store. It starts no thread. Throws `Error`.
  explicit Daemon(DaemonOptions options);

  /// Null for a protocol that is not served.
  [[nodiscard]] const Listener* http() const { return http_.get(); }
  [[nodiscard]] const Listener* pmlib() const { return pmlib_.get(); }

  /// Serves until `stop`, and hands messages for the admin to `say`, on the calling thread.
  void run(const Flag& stop, const std::function<void(const std::string&)>& say);

 private:
  void add_meters();
  void tidy();

  DaemonOptions options_;
  EventMailbox messages_;
  EventSink sink_ = [this](const Event& event) { messages_.post(event); };
  DaemonState daemon_;
  std::vector<Store*> stores_;
  std::optional<Api> api_;
  std::optional<PmlibServer> pmlib_server_;
  std::unique_ptr<Listener> http_;
  std::unique_ptr<Listener> pmlib_;
};

/// Throws `InputError` unless it is one line of UTF-8, of at most 64 bytes, that an address can hold.
void check_meter_name(std::string_view name);

}  // namespace powermeter::service
