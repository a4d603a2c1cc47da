#include "bindings/library/simulator_sign.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <filesystem>

#include <fmt/core.h>

namespace powermeter {
namespace {

/// An abstract socket, which goes with its process. `use` is bind or connect.
UniqueFd reach_sign(const std::string& port, int (*use)(int, const sockaddr*, socklen_t)) {
  std::error_code error;
  const std::string place = port.starts_with("tcp://") ? port : std::filesystem::weakly_canonical(port, error).string();
  sockaddr_un address{AF_UNIX, {}};
  fmt::format_to(&address.sun_path[1], "powermeter-simulator-{:x}", std::hash<std::string>()(place));
  UniqueFd sign(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return use(sign.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ? std::move(sign)
                                                                                           : UniqueFd();
}

}  // namespace

UniqueFd put_up_simulator_sign(const std::string& port) {
  return reach_sign(port, ::bind);
}

bool has_simulator_sign(const std::string& port) {
  return static_cast<bool>(reach_sign(port, ::connect));
}

}  // namespace powermeter
