#include "drivers/meters/wattsup/driver.hpp"

#include <fmt/core.h>
#include <powermeter/codec/wattsup.hpp>

namespace powermeter::wattsup {
namespace {

using namespace std::chrono_literals;

class PlugDriver final : public Driver {
 public:
  explicit PlugDriver(int baud) : baud_(baud) {}

  [[nodiscard]] WireFormat format() const override {
    return {.lines = {0},
            .frame_bytes = 70,
            .nominal_period_seconds = 1,
            .quantities = {quantities.begin(), quantities.end()}};
  }

  Decoder& decoder() override { return decoder_; }

  void start(Link& link) override {
    // What has piled up in an adapter has no time.
    link.discard_until_quiet(20ms, 200ms);
    // The second try is for a first command that stray bytes have spoilt.
    for (int tries = 0; tries < 2; ++tries) {
      link.send(start_command);
      for (int waits = 0; waits < 25 && link.unread().size() < 4096; ++waits) {
        if (as_text(link.peek(4096, 100ms)).find("#d,") != std::string_view::npos) return;
      }
    }
    throw Error(fmt::format("no Watts Up answers on {} at {} baud: {}", link.port().name(), baud_,
                            link.unread().empty() ? "the port is silent; check the cable, --device and --baud"
                                                  : explain_mismatch(link.unread())));
  }

  void stop(Link& link) override {
    link.send(stop_command);
    link.discard_until_quiet(20ms, 200ms);
  }

  [[nodiscard]] std::string explain_mismatch(Bytes /*sample*/) const override {
    return "its bytes are not Watts Up data packets; check --device and --baud";
  }

 private:
  int baud_;
  FrameDecoder decoder_;
};

}  // namespace

std::unique_ptr<Driver> make_driver(const Request& request) {
  return std::make_unique<PlugDriver>(request.port.baud);
}

}  // namespace powermeter::wattsup
