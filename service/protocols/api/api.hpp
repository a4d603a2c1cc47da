#pragma once

#include "service/protocols/api/metrics.hpp"
#include "service/protocols/api/routes.hpp"

namespace powermeter::service {

/// Checks who asks, and finds the route.
class Api {
 public:
  /// With an empty `token`, none is asked for.
  Api(Site& site, std::string token) : site_(site), token_(std::move(token)), metrics_(site) {}

  void answer(const HttpMessage& request, Reply& reply);

 private:
  [[nodiscard]] bool has_token(const HttpMessage& request) const;
  void answer_about_meter(const HttpMessage& request, const Target& target, Reply& reply);

  Site& site_;
  std::string token_;
  Metrics metrics_;
  MarkerEndpoint markers_;
};

}  // namespace powermeter::service
