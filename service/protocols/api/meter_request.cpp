#include <algorithm>

#include <fmt/core.h>

#include "analysis/logs/line_choice.hpp"
#include "analysis/logs/time_spec.hpp"
#include "bindings/scorep/interface.hpp"
#include "service/protocols/api/routes.hpp"

namespace powermeter::service {

using namespace std::chrono_literals;

std::optional<std::string> MeterRequest::parameter(std::string_view name) const {
  const auto found = target.query.find(name);
  return found == target.query.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Time> MeterRequest::time(std::string_view name) const try {
  const std::optional<std::string> text = parameter(name);
  if (!text) return std::nullopt;
  if (text == "now") return meter.now();
  const TimeSpec spec = TimeSpec::parse(*text);
  if (spec.base == TimeSpec::Base::epoch) return Time(spec.offset);
  if (!rows) throw HttpError(503, meter.name() + " has sent no rows yet");
  return (spec.base == TimeSpec::Base::first_row ? rows->from : rows->to) + spec.offset;
} catch (const InputError& error) {
  const bool may_lack_plus = parameter(name).value_or("").find(' ') != std::string::npos;
  throw InputError(fmt::format("{}: {}{}", name, error.what(), may_lack_plus ? "; in an address, + is %2B" : ""));
}

Span MeterRequest::window() const {
  constexpr auto longest_window = std::chrono::days(400);
  const std::optional<Time> from = time("from");
  const std::optional<Time> to = time("to");
  if (to && to > from) meter.await(*to);
  if (!rows && !(from && to)) throw HttpError(503, meter.name() + " has sent no rows yet");
  Span window = rows.value_or(Span{});
  if (!from) {
    const Span first_row{window.from - 1us, window.from};
    for_each_slice(meter.history(), first_row, lines_in(meter.history(), first_row),
                   [&](const Slice& slice) { window.from = slice.span.from; });
  }
  window = {from.value_or(window.from), to.value_or(std::max(window.to, from.value_or(window.to)))};
  if (window.from > window.to)
    throw InputError(fmt::format("from, {}, is after to, {}", format_time(window.from), format_time(window.to)));
  if (window.length() > longest_window) throw InputError("the window is longer than the limit of 400 days");
  return window;
}

std::vector<SchemaPtr> MeterRequest::schemas(const Span& window) const {
  std::vector<SchemaPtr> found = meter.history().schemas(window);
  if (found.empty()) found = meter.history().schemas({Time{}, Time::max()});
  if (found.empty() && meter.health().schema) found = {meter.health().schema};
  if (found.empty()) throw HttpError(503, meter.name() + " has not said which lines it has");
  return found;
}

std::vector<Line> MeterRequest::chosen_lines(const std::vector<SchemaPtr>& schemas) const {
  const std::vector<Line> columns = merge_columns(schemas);
  const auto chosen = choose_lines(parameter("lines").value_or(""), {{meter.name(), columns}}, "lines");
  std::vector<Line> lines;
  for (const std::size_t column : chosen.front()) lines.push_back(columns[column]);
  return lines;
}

}  // namespace powermeter::service
