#pragma once

#include <functional>
#include <optional>

#include "drivers/stream/device.hpp"
#include "drivers/stream/reading.hpp"

namespace powermeter {

/// A request, and how to know its reply.
struct Question {
  std::string request;
  /// Gives the sound reply among the bytes, an empty one if they are damaged, or nothing if more may come.
  std::function<std::optional<std::string_view>(std::string_view)> find_reply;
  std::size_t least_reply_bytes = 1;                ///< Nothing wakes us while these are on the wire.
  Nanos patience = std::chrono::milliseconds(300);  ///< How long the meter may think.
  Nanos rest{};                                     ///< The silence that it needs first.
  Nanos usual_wait{};                               ///< Nor for this long more, if `Answer::began` is of no use.
  bool is_overdue = false;                          ///< A reply to an earlier asking may still come.
};

struct Answer {
  std::string reply;
  Nanos heard;  ///< The earliest at which the meter can have had the request.
  Nanos began;  ///< When the first byte of the reply left it, but for the link's delay.
};

/// A meter that speaks only when it is asked. `LiveSource` calls `poll` again and again, reconnects when no reading
/// comes, and reports the gaps that their times show.
class PolledDriver : public Driver, private Decoder {
 public:
  /// Waits for the next reading, or for a step towards it. `reading` comes with an empty cell for each of the format's.
  /// Returns whether it has been filled. Throws `Error` if the link or the meter has failed.
  virtual bool poll(Link& link, Reading& reading) = 0;

  /// How many bytes have been no reply since the last call.
  std::size_t take_discarded() { return std::exchange(discarded_, 0); }

  Decoder& decoder() final { return *this; }
  [[nodiscard]] std::string explain_mismatch(Bytes /*sample*/) const final { return std::string(describe_failure()); }

 protected:
  explicit PolledDriver(const PortSettings& port) : seconds_per_byte_(port.seconds_per_byte()) {}

  /// Asks again after a time-out or a damaged reply. A reply that may be to an earlier asking is never returned.
  std::optional<Answer> ask(Link& link, Question& question, int tries = 2);

  /// Why `ask` has had no answer, for an error.
  [[nodiscard]] std::string_view describe_failure() const {
    return discarded_ > 0 ? "its replies are garbled" : "the port is silent";
  }

  [[nodiscard]] Nanos on_wire(std::size_t bytes) const {
    return from_seconds(static_cast<double>(bytes) * seconds_per_byte_);
  }
  void forget_baud() { seconds_per_byte_ = 0; }

 private:
  std::optional<Answer> ask_once(Link& link, const Question& question);
  Decoded decode(Bytes bytes, InputEnd /*end*/, FrameRoom /*room*/) noexcept final { return {.ignored = bytes.size()}; }
  void reset() noexcept final {}

  double seconds_per_byte_;
  Nanos quiet_since_{};
  std::size_t discarded_ = 0;
};

}  // namespace powermeter
