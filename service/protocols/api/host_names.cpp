#include "service/protocols/api/host_names.hpp"

#include <netdb.h>
#include <sys/utsname.h>

#include <powermeter/error.hpp>

#include "drivers/base/text.hpp"
#include "drivers/transport/tcp.hpp"

namespace powermeter::service {
namespace {

std::string machine_name() {
  utsname system{};
  ::uname(&system);
  return system.nodename;
}

/// As `hostname --fqdn` gives it.
std::string full_machine_name() {
  addrinfo hints{};
  hints.ai_flags = AI_CANONNAME;
  addrinfo* found = nullptr;
  if (::getaddrinfo(machine_name().c_str(), nullptr, &hints, &found) != 0) return {};
  std::string name = found->ai_canonname;
  ::freeaddrinfo(found);
  return name;
}

}  // namespace

HostNames::HostNames(const std::vector<std::string>& names)
    : names_{"localhost", "0.0.0.0", "::", name_in(machine_name()), name_in(short_host_name())} {
  for (const std::string& name : names) names_.insert(name_in(name));
}

bool HostNames::has(std::string_view host, const IpAddress& own) {
  const std::string name = name_in(host);
  // A browser always names the host.
  if (host.empty() || names_.contains(name)) return true;
  if (const std::optional<IpAddress> address = IpAddress::parse(name)) return *address == own || address->is_loopback();
  // Not before it is needed, since a name server can hang.
  if (!name.starts_with(name_in(short_host_name()) + ".")) return false;
  std::call_once(has_asked_for_full_name_, [this] { full_name_ = name_in(full_machine_name()); });
  return name == full_name_;
}

std::string HostNames::name_in(std::string_view host) {
  if (host.starts_with('[')) return to_lower(host.substr(1, host.find(']') - 1));
  if (host.find(':') == host.rfind(':')) host = host.substr(0, host.find(':'));
  return to_lower(host.substr(0, host.size() - (host.ends_with('.') ? 1 : 0)));
}

}  // namespace powermeter::service
