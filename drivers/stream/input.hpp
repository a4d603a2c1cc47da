#pragma once

#include <cstddef>

#include <powermeter/samples.hpp>

#include "drivers/base/file.hpp"
#include "drivers/base/host_clock.hpp"
#include "drivers/base/time_span.hpp"

namespace powermeter {

/// One thing that the reader saw. Rows are a pure function of these, so a capture is a list of them.
struct Input {
  /// Captures store these values.
  enum class Kind : char {
    fresh = 'F',       ///< Bytes that we were waiting for.
    drained = 'D',     ///< Bytes that were waiting for us, or none.
    reading = 'R',     ///< An encoded `Reading`, from a meter that is asked.
    broken = 'B',      ///< The link broke, for the reason in the payload. Later bytes are from a new connection.
    clock_step = 'C',  ///< The wall clock was stepped by the nanoseconds in the payload, in decimal.
    stopped = 'S',     ///< We stopped reading.
    ended = 'E',       ///< The bytes ran out.
  };

  Kind kind = Kind::drained;
  Nanos time{};  ///< Unix time.
  Bytes payload{};

  [[nodiscard]] bool has_wire_bytes() const { return kind == Kind::fresh || kind == Kind::drained; }
};

/// Sees every input of a live stream, on the reader's thread, so it must not block.
class InputRecorder {
 public:
  virtual ~InputRecorder() = default;
  virtual void record(const Input& input) = 0;
  /// Waits until all is stored. Throws `Error` if it is not.
  virtual void close() = 0;
};

}  // namespace powermeter
