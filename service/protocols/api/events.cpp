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
  constexpr std::size_t most_open = 1000;
  std::deque<StoredEvent> open;
  history.for_each_note({time - longest_section, time - 1us}, [&](const StoredEvent& note) {
    if (note.event.edge == Event::Edge::begin) open.push_back(note);
    if (open.size() > most_open) open.pop_front();
    if (note.event.edge != Event::Edge::end) return;
    const auto ended = std::find_if(open.rbegin(), open.rend(), [&](const StoredEvent& begun) {
      return note.event.message.empty() || begun.event.message == note.event.message;
    });
    if (ended != open.rend()) open.erase(ended.base() - 1);
  });
  return open;
}

}  // namespace

void answer_events(const MeterRequest& call) {
  Span window = call.window();
  if (!call.parameter("to")) window.to = std::max(window.to, call.meter.now());
  std::string text;
  for (const SchemaPtr& schema : call.schemas(window)) text += format_start(window.from, *schema, call.meter.port());
  call.meter.history().store_notes();
  if (call.parameter("sections").value_or("open") != "open") throw InputError("sections: expected open");
  if (call.parameter("sections")) {
    for (const StoredEvent& note : open_sections(call.meter.history(), window.from)) text += note.json;
  }
  if (!call.reply.begin(json_lines_type)) return;
  call.meter.history().for_each_note(window, [&](const StoredEvent& note) {
    if ((text += note.json).size() >= reply_piece_bytes) call.reply.write(std::exchange(text, {}));
  });
  call.reply.write(text);
  call.reply.end();
}

}  // namespace powermeter::service
