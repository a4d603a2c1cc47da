#include "drivers/transport/port_name.hpp"

#include <filesystem>

#include <fmt/core.h>

#include "drivers/base/text.hpp"
#include "drivers/transport/tcp.hpp"

namespace powermeter {

PortName::PortName(std::string text) : text_(std::move(text)) {
  if (text_ == "sim") {
    kind_ = Kind::simulator;
  } else if (text_ == "-") {
    kind_ = Kind::standard_input;
  } else if (text_.find("://") != std::string::npos) {
    kind_ = text_.starts_with(tcp_scheme) ? Kind::tcp : Kind::daemon;
  } else if (!text_.empty()) {
    std::error_code error;
    const std::filesystem::file_status status = std::filesystem::status(text_, error);
    is_absent_ = !exists(status);
    kind_ = is_absent_ || is_character_file(status) ? Kind::serial : Kind::recording;
  }
}

void PortName::check() const {
  if (kind_ == Kind::tcp) TcpAddress::parse(text_);
  if (is_daemon() && !text_.starts_with(http_scheme)) {
    throw InputError(fmt::format(
        "cannot read {}: an address is tcp://host:port or http://host:port/NAME{}", printable(text_),
        text_.starts_with("https:") ? "; https is not spoken, so reach that server through a local proxy" : ""));
  }
  if (is_absent_ && text_.find(':') != std::string::npos && text_.find('/') == std::string::npos) {
    throw InputError(fmt::format("there is no file {0}; for a serial server, write tcp://{0}", printable(text_)));
  }
}

}  // namespace powermeter
