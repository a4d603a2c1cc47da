#include "service/client/piece_reader.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "analysis/energy/rule.hpp"
#include "drivers/core/text.hpp"
#include "drivers/recording/event_format.hpp"
#include "service/row_time.hpp"

namespace powermeter::service {

PieceReader::PieceReader(std::function<std::string()> read, std::size_t columns, std::chrono::microseconds period)
    : read_(std::move(read)), period_(period), row_(columns), previous_(columns) {}

PieceReader PieceReader::open(DaemonClient& daemon, Time from, std::string_view lines, const WindowFacts& facts,
                              bool wants_sum) {
  // With no end: the value that stands for a window's last moment may come long after it.
  daemon.open(fmt::format("samples?from={}&sum={}{}", format_seconds(from - 2 * reach_of(facts.period)),
                          wants_sum ? "only" : "no", lines_query(lines)));
  return {[&daemon] { return daemon.read(DaemonClient::usual_patience); }, wants_sum ? 1 : facts.lines.size(),
          facts.period};
}

bool PieceReader::take_line(std::string_view& line) {
  constexpr std::size_t longest_row_bytes = std::size_t{1} << 20U;
  std::size_t end = 0;
  while ((end = text_.find('\n', used_)) == std::string::npos) {
    const std::string more = read_();
    if (more.empty()) return false;
    text_.erase(0, std::exchange(used_, 0)) += more;
    if (text_.size() > longest_row_bytes + more.size()) throw Error("the daemon sent something that is no log");
  }
  line = std::string_view(text_).substr(used_, end - used_);
  used_ = end + 1;
  return true;
}

std::span<const Piece> PieceReader::next() {
  std::string_view line;
  // A quoted name may hold a line end.
  for (std::ptrdiff_t quotes = 0; !is_past_header_ && take_line(line); is_past_header_ = quotes % 2 == 0)
    quotes += std::count(line.begin(), line.end(), '"');
  if (!take_line(line)) return {};

  const char* const end = line.data() + line.size();
  Time time{};
  const char* at = parse_row_time(line.data(), end, time);
  for (std::size_t column = 0; column < row_.size() && at != nullptr; ++column) {
    double watts = std::nan("");
    at = at == end || *at != ',' || time <= row_[column].to ? nullptr : std::from_chars(at + 1, end, watts).ptr;
    row_[column] = {stands_from(previous_[column], time, period_), time, std::isfinite(watts) ? watts : std::nan("")};
    if (std::isfinite(watts)) previous_[column] = time;
  }
  if (at == nullptr || at != end)
    throw Error(fmt::format("the daemon sent '{}', which is not its next row", printable(line)));
  return row_;
}

}  // namespace powermeter::service
