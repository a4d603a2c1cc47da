#pragma once

// Other people's servers, which scripts/fetch-servers provides. They listen on loopback only.

#include <filesystem>

#include <fmt/core.h>

#include "tests/support/network.hpp"

namespace powermeter::test {

inline std::string server_program(const std::string& name) {
  for (const char* const folder : {POWERMETER_SERVERS "/usr/bin/", POWERMETER_SERVERS "/usr/sbin/"}) {
    if (std::filesystem::exists(folder + name)) return folder + name;
  }
  return name;
}

/// `server` is what its one server block has besides `listen`.
class Nginx {
 public:
  explicit Nginx(const std::string& server, const std::string& listen_options = "")
      : child_(
            {server_program("nginx"), "-p", dir_.path(), "-e", "stderr", "-c",
             dir_.write(
                 "nginx.conf",
                 fmt::format(
                     "daemon off; master_process off; pid nginx.pid; events {{}}\n"
                     "http {{ access_log off; client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path f;\n"
                     "uwsgi_temp_path u; scgi_temp_path s; server {{ listen {} {}; {} }} }}\n",
                     port_.address(), listen_options, server))}) {
    wait_until("nginx", [&] { return fetch(loopback_url(port()) + "/absent").status != 0; });
  }

  [[nodiscard]] int port() const { return port_.number(); }

 private:
  TempDir dir_;
  ReservedPort port_;
  Child child_;
};

class VictoriaMetrics {
 public:
  explicit VictoriaMetrics(const Arguments& options = {})
      : child_(Arguments{server_program("victoria-metrics"), "-httpListenAddr=" + port_.address(),
                         "-storageDataPath=" + dir_ / "data", "-search.latencyOffset=1ms", "-retentionPeriod=100y"} +
               options) {
    wait_until("VictoriaMetrics", [&] { return fetch(url() + "/health").status == 200; });
  }

  [[nodiscard]] int port() const { return port_.number(); }
  [[nodiscard]] std::string url() const { return loopback_url(port()); }

  /// Makes what it has been given searchable.
  void flush() const { fetch(url() + "/internal/force_flush"); }

 private:
  TempDir dir_;
  ReservedPort port_;
  Child child_;
};

}  // namespace powermeter::test
