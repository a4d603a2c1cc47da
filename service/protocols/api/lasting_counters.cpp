#include "service/protocols/api/lasting_counters.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "drivers/base/directory.hpp"
#include "drivers/base/text.hpp"
#include "service/protocols/http/url.hpp"
#include "service/store/window_sums.hpp"

namespace powermeter::service {
namespace {}  // namespace

std::vector<EnergyCounter> LastingCounters::read(Time time, const std::vector<powermeter::Line>& lines) {
  const std::lock_guard lock(mutex_);
  const std::optional<Span> extent = meter_.history().extent();
  if (!extent || extent->to == meter_.history().resumed_after()) return {};
  if (!has_resumed_) resume();
  has_resumed_ = true;
  time_ = std::max(time_, std::min(time, extent->to));

  for (const auto& [name, counter] : meter_.counters().at(time_)) {
    auto& [carried, published] = lines_[name];
    for (const auto count : {&EnergyCounter::joules, &EnergyCounter::negative_joules, &EnergyCounter::measured_seconds,
                             &EnergyCounter::estimated_seconds})
      published.*count = std::max(published.*count, carried.*count + counter.*count);
  }
  save();
  std::vector<EnergyCounter> counters;
  counters.reserve(lines.size());
  for (const powermeter::Line& line : lines) counters.push_back(lines_[line.name].published);
  return counters;
}

/// The state is one line of words: the boot, the time, and for each line its name and three counts. The estimated
/// seconds begin anew, which Prometheus takes as a reset.
void LastingCounters::resume() {
  const Store* const store = meter_.history().store();
  if (store == nullptr) return;
  path_ = store->folder() + "/counters";
  const std::string state = first_line_of(path_);
  const std::vector<std::string_view> words = split(state, ' ');
  if (words.size() % 4 != 2 || words.front() != boot_id()) return;
  const auto number = [&](std::size_t word) { return std::clamp(parse_number(words[word]).value_or(0), 0.0, 1e18); };
  const Time saved{std::chrono::microseconds(std::llround(number(1)))};
  const Time ended = meter_.history().resumed_after().value_or(saved);

  std::vector<powermeter::Line> lines;
  for (std::size_t word = 2; word < words.size(); word += 4) lines.push_back({0, percent_decode(words[word]), {}});
  const MeterSums since = sum_window(meter_.history(), {saved, std::max(saved, ended)}, lines);
  for (std::size_t line = 0; line < lines.size(); ++line) {
    const std::size_t word = 2 + 4 * line;
    const LineSum& sum = since.lines[line];
    const EnergyCounter counts{number(word + 1) + std::max(sum.joules(), 0.0),
                               number(word + 2) + std::max(-sum.joules(), 0.0), number(word + 3) + sum.measured / 1e6};
    lines_[lines[line].name] = {counts, counts};
  }
}

void LastingCounters::save() const {
  if (path_.empty()) return;
  std::string state = fmt::format("{} {}", boot_id(), time_.time_since_epoch().count());
  for (const auto& [name, line] : lines_) {
    state += fmt::format(" {} {} {} {}", percent_encode(name), line.published.joules, line.published.negative_joules,
                         line.published.measured_seconds);
  }
  // An older state would make the counters fall after a restart.
  if (!write_state(path_, state)) ::unlink(path_.c_str());
}

}  // namespace powermeter::service
