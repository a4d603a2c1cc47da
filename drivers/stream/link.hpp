#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "drivers/base/wait.hpp"
#include "drivers/transport/port.hpp"

namespace powermeter {

/// A port as a driver uses it to start and stop its meter. Waits throw `Interrupted` once `stop` is raised.
class Link {
 public:
  /// A meter may be streaming although nothing has come for less than this: some links deliver only every 200 ms.
  static constexpr Nanos longest_batch = std::chrono::milliseconds(250);

  struct Read {
    std::size_t size;
    Nanos time;
  };

  /// Bytes that have come, and the pieces in which they did.
  struct Heard {
    std::vector<std::uint8_t> bytes;
    std::vector<Read> reads;
  };

  Link(Port& port, const Flag& stop, const HostClock& clock, Heard heard = {})
      : port_(port), stop_(stop), clock_(clock), unread_(std::move(heard.bytes)), reads_(std::move(heard.reads)) {}

  virtual ~Link() = default;

  [[nodiscard]] Port& port() const { return port_; }

  [[nodiscard]] Nanos now() const { return clock_.now(); }

  void send(Bytes bytes);
  void send(std::string_view text) { send(as_bytes(text)); }
  void pause(Nanos duration) const;

  /// Throws input away until there has been none for `quiet`. Returns false if that takes longer than `limit`.
  bool discard_until_quiet(Nanos quiet, Nanos limit);

  /// The same, for as long as it takes to be sure that a meter has stopped, before it is asked anything.
  bool await_silence() { return discard_until_quiet(longest_batch, std::chrono::seconds(1)); }

  /// Waits for `size` bytes, and returns those that came in time. They stay in `unread`.
  Bytes peek(std::size_t size, Nanos timeout);

  /// The same, but takes them.
  std::string read(std::size_t size, Nanos timeout);

  /// The next line, without its LF or CR LF.
  std::optional<std::string> read_line(Nanos timeout);

  [[nodiscard]] Bytes unread() const { return unread_; }
  /// The pieces in which `unread` arrived.
  [[nodiscard]] const std::vector<Read>& reads() const { return reads_; }
  [[nodiscard]] Heard heard() const { return {unread_, reads_}; }

 protected:
  [[nodiscard]] virtual Nanos time_until(Nanos deadline) const { return deadline - clock_.now(); }

 private:
  bool receive(Nanos deadline);
  void forget(std::size_t size);

  Port& port_;
  const Flag& stop_;
  const HostClock& clock_;
  std::vector<std::uint8_t> unread_;
  std::vector<Read> reads_;
};

}  // namespace powermeter
