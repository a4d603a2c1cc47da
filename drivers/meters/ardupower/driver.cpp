#include "drivers/meters/ardupower/driver.hpp"

#include <array>

#include <fmt/core.h>
#include <powermeter/codec/ardupower.hpp>

#include "drivers/stream/bootloader.hpp"

namespace powermeter::ardupower {
namespace {

using namespace std::chrono_literals;

class BoardDriver final : public Driver {
 public:
  explicit BoardDriver(Request request)
      : request_(std::move(request)), decoder_(FrameDecoder::unrolled(request_.lines.size())) {}

  [[nodiscard]] WireFormat format() const override {
    const std::size_t size = frame_size(request_.lines.size());
    return {request_.lines, size, static_cast<double>(size) * request_.port.seconds_per_byte()};
  }

  Decoder& decoder() override { return decoder_; }

  void start(Link& link) override {
    bootloader_.wait(link);
    if (try_start(link).empty()) return;

    // Commands have no framing. If the board holds half of one, this completes it.
    if (!bootloader_.reset_board(link)) link.send(Bytes(stop_command).first(1));
    const std::string problem = try_start(link);
    if (problem.empty()) return;
    // Put the board back in step, in case it was.
    if (!link.port().has_control_lines()) link.send(Bytes(stop_command).first(1));
    throw Error(
        fmt::format("no Ardupower answers on {} at {} baud: {}", link.port().name(), request_.port.baud, problem));
  }

  void stop(Link& link) override { bootloader_.stop_board(link, stop_command); }

  [[nodiscard]] std::string explain_mismatch(Bytes sample) const override {
    const std::size_t size = Framing::usual_frame_size(sample);
    for (std::size_t lines = 1; lines <= max_lines; ++lines) {
      if (frame_size(lines) != size || lines == request_.lines.size()) continue;
      return fmt::format("its frames have {} line{}, not {}; check --lines", lines, lines == 1 ? "" : "s",
                         request_.lines.size());
    }
    return "its bytes are not Ardupower frames; check --device and --baud";
  }

 private:
  /// Returns what went wrong, or nothing.
  std::string try_start(Link& link) const {
    link.send(stop_command);
    if (!link.await_silence()) return "it keeps sending after the stop command; check --device and --baud";

    unsigned mask = 0;
    for (const int line : request_.lines) mask |= 1U << static_cast<unsigned>(line);
    const std::array command = start_command(static_cast<std::uint16_t>(mask));
    if (command[1] == 0) {
      // A board that is one byte out of step would answer this mask with frames of the right size from the wrong
      // lines. It gives itself away by starting after the first byte.
      link.send(Bytes(command).first(1));
      const bool is_out_of_step = !link.peek(1, Link::longest_batch).empty();
      link.send(Bytes(command).last(1));
      if (is_out_of_step) return "it starts after half a command; check --device";
    } else {
      link.send(command);
    }

    if (link.peek(1, 1s).empty()) return "the port is silent; check the cable, --device and --baud";
    // A fault in the first frames is no reason to give up, so look at more before judging.
    const std::size_t size = frame_size(request_.lines.size());
    for (const std::size_t wanted : {4 * size + 64, std::size_t{1024}}) {
      if (Framing::usual_frame_size(link.peek(wanted, 250ms)) == size) return {};
    }
    return explain_mismatch(link.unread());
  }

  Request request_;
  FrameDecoder decoder_;
  Bootloader bootloader_;
};

}  // namespace

std::unique_ptr<Driver> make_driver(const Request& request) {
  return std::make_unique<BoardDriver>(request);
}

}  // namespace powermeter::ardupower
