#include "service/page/page_routes.hpp"

#include <fmt/core.h>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/recording/description.hpp"
#include "service/page/files.hpp"

namespace powermeter::service {

void require_method(const HttpMessage& request, std::string_view method, Reply& reply) {
  if (request.method == method || (request.method == "HEAD" && method == "GET")) return;
  reply.add_header("Allow", method == "GET" ? "GET, HEAD" : method);
  throw HttpError(405, fmt::format("this takes {}", method));
}

bool answer_with_page(const HttpMessage& request, const Target& target, Reply& reply, int status_of_index) {
  const std::vector<std::string>& path = target.path;
  for (const PageFile& file : page_files()) {
    if (path.size() > 1 || file.name != (path.empty() ? "index.html" : path.front())) continue;
    require_method(request, "GET", reply);
    reply.add_header("Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'self'");
    reply.send(path.empty() ? status_of_index : 200, file.type, file.content);
    return true;
  }
  return false;
}

std::size_t outline_points(const Target& target) {
  const auto given = target.query.find("points");
  const double points = given == target.query.end() ? 1000 : parse_number(given->second).value_or(0);
  if (!(points >= 1 && points <= 10000)) throw InputError("points: expected a number from 1 to 10,000");
  return static_cast<std::size_t>(points);
}

void send_outline(Reply& reply, const MeterNames& names, Time extremes_from,
                  const std::function<void(const IntervalSums::Emit&)>& walk) {
  if (!reply.begin(json_type)) return;
  // In parts, since all pieces at once take ten times the memory.
  std::string text = R"({"lines":[)" + join(names.lines, ",", json_string) + R"(],"pieces":[)";
  std::string_view separator;
  const auto number = [](double watts) { return std::isfinite(watts) ? format_figure(watts, 7) : "null"; };
  const std::size_t summed_lines = names.summed_lines();
  const bool has_sum = names.has_sum();
  walk([&](const MeterSums& sums) {
    EnergySum total = {0, sums.total.measured, sums.total.estimated};
    for (const LineSum& line : std::span(sums.lines).first(summed_lines)) total.microjoules += line.microjoules;
    const bool has_extremes = has_sum && sums.span.from >= extremes_from;
    text += fmt::format(R"({}{{"from":{},"to":{},"mean_watts":{},"least_watts":{},"peak_watts":{},"watts":[{}]}})",
                        std::exchange(separator, ","), format_seconds(sums.span.from), format_seconds(sums.span.to),
                        has_sum ? number(total.mean_watts()) : "null",
                        has_extremes ? number(sums.total.least_watts) : "null",
                        has_extremes ? number(sums.total.most_watts) : "null",
                        join(sums.lines, ",", [&](const LineSum& line) { return number(line.mean_watts()); }));
    if (text.size() >= reply_piece_bytes) reply.write(std::exchange(text, {}));
  });
  reply.write(text + "]}\n");
  reply.end();
}

}  // namespace powermeter::service
