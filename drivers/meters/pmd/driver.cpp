#include "drivers/meters/pmd/driver.hpp"

#include <fmt/core.h>
#include <powermeter/codec/pmd.hpp>

namespace powermeter::pmd {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view greeting = "ElmorLabs PMD-USB";
// What its other drivers leave it for a command.
constexpr Nanos command_time = 50ms;

bool holds_frames(Bytes bytes) {
  FrameDecoder decoder;
  std::array<std::uint16_t, 3 * line_count> counts{};
  std::array<double, 3 * line_count> values{};
  Stamp stamp;
  return decoder.decode(bytes, InputEnd::stopped, {counts.data(), values.data(), 1, &stamp}).frames > 0;
}

class PmdDriver final : public Driver {
 public:
  explicit PmdDriver(int baud) : baud_(baud) {
    if (baud < resting_baud || baud > fastest_baud)
      throw InputError(fmt::format("--baud: a PMD-USB streams at {} to {} baud", resting_baud, fastest_baud));
  }

  [[nodiscard]] WireFormat format() const override {
    return {.lines = {0, 1, 2, 3},
            .frame_bytes = frame_size,
            .nominal_period_seconds = usual_step_ticks * tick_seconds * fastest_baud / baud_,
            .quantities = {quantities.begin(), quantities.end()},
            .stamp_wrap = wrap_ticks,
            .tick_seconds = tick_seconds};
  }

  Decoder& decoder() override { return decoder_; }

  std::string identify(Link& link) override {
    meter_baud_.reset();
    // Bytes at the wrong rate could be taken for any command, so listen for a stream that a crash has left running.
    const bool is_streaming_fast = holds_frames(link.peek(1024, Link::longest_batch));
    std::string problem;
    for (const int baud : {is_streaming_fast ? baud_ : resting_baud, resting_baud, baud_}) {
      link.port().set_baud(baud);
      link.send(stop_command);
      problem =
          link.await_silence() ? try_greet(link) : "it keeps sending after the stop command; check --device and --baud";
      if (!problem.empty()) continue;
      meter_baud_ = baud;
      return "PMD-USB";
    }
    throw Error(fmt::format("no PMD-USB answers on {}: {}", link.port().name(), problem));
  }

  void start(Link& link) override {
    if (meter_baud_ != baud_ && link.port().can_set_baud()) {
      change_baud(link, baud_);
      if (!try_greet(link).empty()) {
        throw Error(fmt::format("the PMD-USB on {} does not answer at {} baud; unplug it, and try a lower --baud",
                                link.port().name(), baud_));
      }
    }
    link.send(start_command);
  }

  void stop(Link& link) override {
    if (!meter_baud_) return;
    link.send(stop_command);
    link.discard_until_quiet(command_time, 300ms);
    if (meter_baud_ != resting_baud && link.port().can_set_baud()) change_baud(link, resting_baud);
    meter_baud_.reset();
  }

  [[nodiscard]] std::string explain_mismatch(Bytes /*sample*/) const override {
    return "its bytes are not PMD-USB frames with a two-byte clock and all four lines; check --device";
  }
  [[nodiscard]] std::string explain_silence() const override { return "check that its firmware can stream"; }

 private:
  /// Returns what went wrong, or nothing.
  static std::string try_greet(Link& link) {
    link.send(greet_command);
    const std::string reply = link.read(greeting.size(), 500ms);
    if (reply.empty()) return "the port is silent; check the cable and --device";
    if (reply != greeting) return "its reply is not a PMD-USB's; check --device";
    return {};
  }

  void change_baud(Link& link, int baud) {
    link.send(baud_command(static_cast<std::uint32_t>(baud)));
    // Not interruptible, or the two ends would be left at different rates.
    wait_for_any({}, command_time);
    link.port().set_baud(baud);
    meter_baud_ = baud;
  }

  int baud_;
  std::optional<int> meter_baud_;  // Once it has answered.
  FrameDecoder decoder_;
};

}  // namespace

std::unique_ptr<Driver> make_driver(const Request& request) {
  return std::make_unique<PmdDriver>(request.port.baud);
}

}  // namespace powermeter::pmd
