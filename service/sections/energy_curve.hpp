#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "service/client/piece_reader.hpp"
#include "service/sections/trace.hpp"

namespace powermeter::sections {

/// A meter's energy up to any moment, read once from the earliest on. For `run`, it may be the sum of several meters.
class EnergyCurve {
 public:
  using NextPiece = std::function<std::optional<service::Piece>()>;

  struct Point {
    double joules = 0;
    Nanos uncovered{};  ///< How long no value stood for, summed over the meters.
  };

  EnergyCurve(std::vector<NextPiece> meters, Nanos from);

  /// Of a window on the meter's clock. It waits for the rows. Throws `Error`.
  static EnergyCurve open(const MeterChoice& meter, Nanos from, Nanos to);

  /// `time` must not fall from call to call. Throws `Error`.
  Point at(Nanos time);

  Nanos period{};
  std::vector<std::string> warnings;
  std::vector<std::string> lines;  ///< Of a daemon's meter.
  bool has_little_room = false;    ///< For markers.

 private:
  struct Meter {
    NextPiece next;
    Nanos from;  // Of the current piece.
    Nanos to;
    double watts = 0;
    Point before{};
    bool has_ended = false;
  };

  std::vector<Meter> meters_;
};

/// Gives markers, on the meter's clock, to its daemon or its `run`. Throws `Error`.
void publish_markers(const MeterChoice& meter, std::span<const Event> markers);

}  // namespace powermeter::sections
