#pragma once

#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "service/protocols/net/network.hpp"

namespace powermeter::service {

/// The names by which a request may call this machine. Any site can point a name of its own at us, and its pages could
/// then read our answers.
class HostNames {
 public:
  /// The machine's own are added.
  explicit HostNames(const std::vector<std::string>& names);

  /// `host` is a Host header, and `own` the address at which the request came in.
  bool has(std::string_view host, const IpAddress& own);

  /// Without its port and its brackets, and as DNS compares it.
  static std::string name_in(std::string_view host);

 private:
  std::set<std::string> names_;
  std::once_flag has_asked_for_full_name_;
  std::string full_name_;
};

}  // namespace powermeter::service
