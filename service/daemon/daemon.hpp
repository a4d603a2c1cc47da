#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "drivers/stream/event_mailbox.hpp"
#include "service/protocols/api/api.hpp"
#include "service/protocols/http/url.hpp"
#include "service/protocols/pmlib/server.hpp"

namespace powermeter::service {

inline constexpr std::size_t most_served_meters = 64;

struct DaemonOptions {
  std::string host;  ///< As the sinks and pmlib's status name this machine.
  std::optional<TcpAddress> http;
  std::optional<TcpAddress> pmlib;
  bool has_pmlib_floats = false;
  std::vector<Network> allowed;
  std::vector<std::string> allowed_host_names;
  std::string token;

  std::string store;  ///< Empty for none.
  GivenRetention retention;
  bool compresses = false;

  std::optional<TcpAddress> graphite;
  Micros graphite_every = std::chrono::seconds(60);
  std::optional<HttpUrl> influx;
  Micros influx_every{};  ///< Zero for every row.
  std::string influx_token;
  Micros backfill{};  ///< How much of the past a new sink gets.
};

class Daemon {
 public:
  /// Reads the configuration anew. Throws `Error`.
  using Planner = std::function<std::vector<MeterPlan>()>;

  /// Checks the options, and takes the ports and the store. It starts no thread. Throws `Error`.
  Daemon(DaemonOptions options, Planner plan_meters);

  /// Null for a protocol that is not served.
  [[nodiscard]] const Listener* http() const { return http_.get(); }
  [[nodiscard]] const Listener* pmlib() const { return pmlib_.get(); }

  /// Serves until `stop`, and hands messages for the admin to `say`, on the calling thread.
  void run(const Flag& stop, const std::function<void(const std::string&)>& say);

  /// Has `run` plan the meters again, and restart only those that differ. For any thread.
  void ask_for_reload();

 private:
  std::vector<MeterPlan> plans_with_good_names();
  std::vector<ServedMeter*> find_or_add(const std::vector<MeterPlan>& plans);
  void share_room(const std::vector<ServedMeter*>& meters);
  void reload();
  void tell(const std::string& message) const { sink_({.message = message}); }

  DaemonOptions options_;
  Planner plan_meters_;
  EventMailbox messages_;
  EventSink sink_ = [this](const Event& event) { messages_.post(event); };
  std::atomic<bool> is_reload_due_ = false;
  DaemonState daemon_;
  std::optional<Api> api_;
  std::optional<PmlibServer> pmlib_server_;
  std::unique_ptr<Listener> http_;
  std::unique_ptr<Listener> pmlib_;
};

/// Throws `InputError` unless it is one line of UTF-8, of at most 64 bytes, that an address can hold.
void check_meter_name(std::string_view name);

}  // namespace powermeter::service
