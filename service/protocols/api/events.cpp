#include <algorithm>
#include <utility>

#include "bindings/sections/trace.hpp"
#include "service/protocols/api/routes.hpp"

namespace powermeter::service {
namespace {

using namespace std::chrono_literals;

/// The markers that began the sections which are open just before `time`.
std::deque<StoredEvent> open_sections(const History& history, Time time) {
  constexpr auto longest_section = std::chrono::days(7);
  std::deque<StoredEvent> open;
  history.for_each_event({time - longest_section, time - 1us},
                         [&](const StoredEvent& stored) { follow_open_sections(open, stored); });
  return open;
}

}  // namespace

void answer_events(const MeterRequest& request) {
  Span window = request.window();
  if (!request.parameter("to")) window.to = std::max(window.to, request.meter.now());
  const auto turn = request.turns.take(request.reply);
  std::string text;
  for (const SchemaPtr& schema : request.schemas(window))
    text += format_start(window.from, *schema, request.meter.port());
  request.meter.history().store_events();
  if (request.parameter("sections").value_or("open") != "open") throw InputError("sections: expected open");
  if (request.parameter("sections")) {
    for (const StoredEvent& stored : open_sections(request.meter.history(), window.from)) text += stored.json;
  }
  if (!request.reply.begin(json_lines_type)) return;
  request.meter.history().for_each_event(window, [&](const StoredEvent& stored) {
    if ((text += stored.json).size() >= reply_piece_bytes) request.reply.write(std::exchange(text, {}));
  });
  request.reply.write(text);
  request.reply.end();
}

}  // namespace powermeter::service
