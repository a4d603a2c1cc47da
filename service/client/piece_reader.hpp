#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "service/client/daemon_client.hpp"

namespace powermeter::service {

/// A value, and the time that it stands for by the energy rule.
struct Piece {
  Time from{};
  Time to{};
  double watts = 0;
};

/// Turns the CSV of the route `samples` into pieces, as it comes. Throws `Error`.
class PieceReader {
 public:
  /// `read` gives more of the text, or nothing at its end.
  PieceReader(std::function<std::string()> read, std::size_t columns, std::chrono::microseconds period);
  /// The lines of `facts`, or their sum, from before `from` on. `daemon` must outlive it.
  static PieceReader open(DaemonClient& daemon, Time from, std::string_view lines, const WindowFacts& facts,
                          bool wants_sum);

  /// The next row, with a piece for each column. A missing value is NaN. Empty at the end.
  std::span<const Piece> next();

 private:
  bool take_line(std::string_view& line);

  std::function<std::string()> read_;
  std::chrono::microseconds period_;
  std::string text_;
  std::size_t used_ = 0;
  bool is_past_header_ = false;
  std::vector<Piece> row_;
  std::vector<Time> previous_;
};

}  // namespace powermeter::service
