#include "analysis/render/live_view.hpp"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/core.h>

#include "drivers/base/amounts.hpp"
#include "drivers/base/text.hpp"
#include "drivers/stream/quantities.hpp"

namespace powermeter {
namespace {

constexpr std::size_t longest_history = 400;
using Glyphs = std::array<std::string_view, 8>;
constexpr Glyphs unicode_levels{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
constexpr Glyphs ascii_levels{"_", ".", ",", "-", "=", "+", "*", "#"};
constexpr Glyphs unicode_eighths{"▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};

double share_of(double value, double full) {
  return value > 0 && full > 0 ? std::min(value / full, 1.0) : 0;
}

std::string draw_bar(double share, std::size_t width, bool has_unicode) {
  const auto eighths = static_cast<std::size_t>(std::lround(share * 8 * static_cast<double>(width)));
  std::string bar;
  for (std::size_t cell = 0; cell < width; ++cell) {
    const std::size_t filled = std::min<std::size_t>(eighths - std::min(eighths, 8 * cell), 8);
    bar += !has_unicode ? (filled >= 4 ? "#" : " ") : filled > 0 ? unicode_eighths[filled - 1] : " ";
  }
  return bar;
}

/// From zero, so that noise does not look like an event.
std::string draw_sparkline(const std::deque<double>& means, std::size_t width, bool has_unicode) {
  const auto first = means.end() - static_cast<std::ptrdiff_t>(std::min(width, means.size()));
  double most = 0;
  for (auto mean = first; mean != means.end(); ++mean) most = std::fmax(most, *mean);
  std::string line;
  for (auto mean = first; mean != means.end(); ++mean) {
    const auto level = static_cast<std::size_t>(std::lround(7 * share_of(*mean, most)));
    line += std::isnan(*mean) ? " " : (has_unicode ? unicode_levels : ascii_levels)[level];
  }
  return line;
}

std::string reading_text(double value) {
  const Prefix prefix = needs_prefix(value, "W") ? Prefix::of(value, "W") : Prefix();
  return fixed(value / prefix.factor, 2).append(prefix.symbol);
}

}  // namespace

LiveView::LiveView(const Schema& schema, Micros interval)
    : lines_(schema.width()), sum_(schema), averager_(schema, std::max(interval, schema.period()), !schema.has_values) {
  const bool is_all_watts = schema.columns.back().quantity == Quantity::watts;
  heading_ = !schema.has_values ? "Counts" : is_all_watts ? "Watts" : "Now";
  for (const Line& line : schema.columns) {
    gauges_.push_back(
        {printable(line.name, 16).append(is_all_watts ? "" : name_of(line.quantity).suffix), line.quantity});
  }
  if (schema.has_watts() && schema.lines().size() > 1) gauges_.push_back({"Total"});
}

void LiveView::add(const Batch& batch) {
  for (std::size_t row = 0; row < batch.rows(); ++row) {
    for (std::size_t line = 0; line < gauges_.size(); ++line) {
      const double value = line == lines_         ? sum_(batch.values.subspan(row * lines_, lines_))
                           : batch.values.empty() ? batch.counts[row * lines_ + line]
                                                  : batch.value(row, line);
      gauges_[line].peak = std::fmax(gauges_[line].peak, value);
    }
  }
  keep(averager_.add(batch));
  keep(averager_.hurry());
}

/// The total's mean follows those of the columns, as its gauge does.
void LiveView::keep(const Batch& means) {
  for (std::size_t row = 0; row < means.rows(); ++row) {
    for (std::size_t line = 0; LineDisplay & gauge : gauges_) {
      gauge.means.push_back(means.value(row, line++));
      if (gauge.means.size() > longest_history) gauge.means.pop_front();
    }
  }
}

std::vector<std::string> LiveView::draw(const Screen& screen, bool is_stale) const {
  if (gauges_.front().means.empty()) return {};
  std::size_t name_width = 4;
  std::map<Quantity, double> highest;
  for (std::size_t line = 0; line < gauges_.size(); ++line) {
    name_width = std::max(name_width, width_of(gauges_[line].name));
    if (line < lines_) highest[gauges_[line].quantity] = std::fmax(highest[gauges_[line].quantity], gauges_[line].peak);
  }
  const std::size_t room = screen.columns - std::min(screen.columns, name_width + 24);
  std::vector<std::string> rows{fmt::format("{:{}} {:>9} {:>9}", "Line", name_width, heading_, "Peak")};
  for (std::size_t line = 0; line < gauges_.size(); ++line) {
    const LineDisplay& gauge = gauges_[line];
    const double mean = is_stale ? std::nan("") : gauge.means.back();
    const double share = share_of(mean, line < lines_ ? highest[gauge.quantity] : gauge.peak);
    rows.push_back(fmt::format("{:{}} {:>9} {:>9} |{}| {}", gauge.name, name_width, reading_text(mean),
                               reading_text(gauge.peak), draw_bar(share, room / 3, screen.has_unicode),
                               draw_sparkline(gauge.means, room - room / 3, screen.has_unicode)));
  }
  if (const std::size_t most = std::max<std::size_t>(screen.rows, 3); rows.size() > most) {
    const std::size_t hidden = rows.size() - most + 1;
    rows.erase(rows.end() - 1 - static_cast<std::ptrdiff_t>(hidden), rows.end() - 1);
    rows.insert(rows.end() - 1, fmt::format("({} do not fit)", count_of(hidden, "line")));
  }
  return rows;
}

}  // namespace powermeter
