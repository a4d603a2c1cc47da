#pragma once

#include "service/protocols/api/metrics.hpp"
#include "service/protocols/api/routes.hpp"

namespace powermeter::service {

/// Checks who asks, and finds the route.
class Api {
 public:
  /// With an empty `token`, none is asked for.
  Api(DaemonState& daemon, std::string token) : daemon_(daemon), token_(std::move(token)), metrics_(daemon) {}

  void answer(const HttpMessage& request, Reply& reply);

 private:
  [[nodiscard]] bool has_token(const HttpMessage& request) const;
  void answer_about_meter(const HttpMessage& request, const Target& target, Reply& reply);

  DaemonState& daemon_;
  std::string token_;
  Metrics metrics_;
  MarkerEndpoint markers_;
};

}  // namespace powermeter::service
