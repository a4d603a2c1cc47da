#pragma once

#include <map>

#include "service/daemon/meters.hpp"
#include "service/protocols/net/listener.hpp"
#include "service/protocols/pmlib/spool.hpp"

namespace powermeter::service {

inline constexpr int default_pmlib_port = 6526;

/// The TCP protocol of pmlib's server.
class PmlibServer {
 public:
  struct Settings {
    std::string host;
    std::string spool_folder;
    bool sends_floats = false;  ///< One of its two forks takes watts in 32 bits.
  };

  PmlibServer(const Meters& meters, SpoolRoom& spools, Settings settings)
      : meters_(meters), spools_(spools), settings_(std::move(settings)) {}

  /// Answers one connection.
  void serve(Peer& peer);

 private:
  class Session;

  struct OpenCounter {
    const ServedMeter* meter = nullptr;
    std::string client;
    std::vector<int> lines;
  };

  const Meters& meters_;
  SpoolRoom& spools_;
  Settings settings_;
  std::mutex mutex_;
  std::map<int, OpenCounter> counters_;
  int next_id_ = 0;
};

}  // namespace powermeter::service
