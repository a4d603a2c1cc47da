#pragma once

#include "service/protocols/api/host_names.hpp"
#include "service/protocols/api/metrics.hpp"
#include "service/protocols/api/routes.hpp"

namespace powermeter::service {

/// Checks who asks, and finds the route.
class Api {
 public:
  struct Access {
    std::string token;                    ///< If it is empty, none is asked for.
    std::vector<std::string> host_names;  ///< Besides the machine's own.
    bool admits_other_hosts = false;
  };

  Api(DaemonState& daemon, const Access& access)
      : daemon_(daemon),
        token_(access.token),
        host_names_(access.host_names),
        admits_other_hosts_(access.admits_other_hosts),
        metrics_(daemon) {}

  /// `own_address` is the one at which the request came in.
  void answer(const HttpMessage& request, const IpAddress& own_address, Reply& reply);

 private:
  [[nodiscard]] bool has_token(const HttpMessage& request) const;
  void answer_about_meter(const HttpMessage& request, const Target& target, Reply& reply);

  DaemonState& daemon_;
  std::string token_;
  HostNames host_names_;
  bool admits_other_hosts_;
  // Apart, so that slow downloads cannot hold up a job that asks for its joules.
  Turns sums_{4};
  Turns downloads_{24};
  Metrics metrics_;
  MarkerEndpoint markers_;
};

}  // namespace powermeter::service
