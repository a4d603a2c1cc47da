#include "drivers/meters/smartpower3/driver.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <powermeter/codec/smartpower3.hpp>

#include "drivers/stream/facts.hpp"

namespace powermeter::smartpower3 {
namespace {

using namespace std::chrono_literals;

class SupplyDriver final : public Driver {
 public:
  explicit SupplyDriver(const Request& request)
      : baud_(request.port.baud),
        checksums_(parse_facts(request.report)["checksums"]),
        cycle_seconds_(cycle_in(request.report, 0)),
        decoder_(static_cast<std::uint32_t>(std::lround(1000 * cycle_seconds_)), checksums_ == "yes") {}

  [[nodiscard]] WireFormat format() const override {
    return {.lines = {0, 1, 2},
            .frame_bytes = frame_size,
            .nominal_period_seconds = cycle_seconds_ > 0 ? cycle_seconds_ : 0.005,
            .quantities = {quantities.begin(), quantities.end()},
            .stamp_wrap = 0x10000,
            .tick_seconds = 0.001,
            .has_pauses = true};
  }

  Decoder& decoder() override { return decoder_; }

  std::string inquire(Link& link) override { return format_facts(listen(link)); }

  [[nodiscard]] Inventory inventory() const override {
    Inventory inventory{{{0, "input", std::nullopt}, {1, "input.out0", std::nullopt}, {2, "input.out1", std::nullopt}}};
    if (checksums_ == "no")
      inventory.warnings[-1] =
          "this firmware sends no checksums, so a damaged digit would go unseen; update it to 1.7 or later";
    return inventory;
  }

  void start(Link& link) override {
    if (link.unread().empty()) listen(link);
  }

  void stop(Link& /*link*/) override {}

  [[nodiscard]] std::string explain_mismatch(Bytes /*sample*/) const override {
    return "its bytes are not lines of a SmartPower 3; check --device, and that --baud is the rate set on its panel";
  }

 private:
  /// Until the stamps show the interval that is set on the panel.
  Facts listen(Link& link) const {
    // What has piled up in an adapter has no time.
    link.discard_until_quiet(0ns, 100ms);
    const Nanos deadline = link.now() + 4500ms;
    FrameDecoder decoder;
    std::vector<int> ticks;
    std::array<double, cells> values{};
    Stamp stamp;
    std::size_t used = 0;
    for (std::size_t known = 0;
         ticks.size() < 3 && known < 8192 && link.peek(known + 1, deadline - link.now()).size() > known;
         known = link.unread().size()) {
      for (Decoded step{.ignored = 1}; step.consumed() > 0; used += step.consumed()) {
        step = decoder.decode(link.unread().subspan(used), InputEnd::more, {nullptr, values.data(), 1, &stamp});
        if (step.frames > 0) ticks.push_back(stamp.ticks);
      }
    }
    if (ticks.size() < 3) {
      throw Error(fmt::format(
          "no SmartPower 3 logs on {} at {} baud: {}", link.port().name(), baud_,
          link.unread().empty() ? "the port is silent; choose a logging interval on its panel" : explain_mismatch({})));
    }
    const int step = std::min(ticks[1] - ticks[0], ticks[2] - ticks[1]);
    // A line that is a little late must not pass for another setting.
    constexpr std::array settings{5, 10, 50, 100, 500, 1000};
    const auto* const setting =
        std::ranges::find_if(settings, [&](int any) { return 5 * std::abs(any - step) <= any; });
    return {{"cycle", fmt::format("{:g}", (setting != settings.end() ? *setting : step) / 1000.0)},
            {"checksums", decoder.has_checksums() ? "yes" : "no"}};
  }

  int baud_;
  std::string checksums_;
  double cycle_seconds_;
  FrameDecoder decoder_;
};

}  // namespace

std::unique_ptr<Driver> make_driver(const Request& request) {
  return std::make_unique<SupplyDriver>(request);
}

}  // namespace powermeter::smartpower3
