#include "drivers/stream/polled_driver.hpp"

namespace powermeter {

using namespace std::chrono_literals;

std::optional<Answer> PolledDriver::ask(Link& link, Question& question, int tries) {
  while (tries > 0) {
    std::optional<Answer> answer = ask_once(link, question);
    quiet_since_ = link.now();
    const bool may_be_old = std::exchange(question.is_overdue, !answer);
    if (answer && !may_be_old) return answer;
    // What a link has held back comes in a burst.
    if (answer) link.discard_until_quiet(60ms, 500ms);
    tries -= answer ? 0 : 1;
  }
  return std::nullopt;
}

std::optional<Answer> PolledDriver::ask_once(Link& link, const Question& question) {
  constexpr std::size_t most_bytes = 4096;
  // With an adapter that holds bytes back, and a reply that is longer than the least.
  const Nanos for_reply = 2 * on_wire(question.least_reply_bytes) + 20ms;
  if (!link.discard_until_quiet(std::max(quiet_since_ + question.rest - link.now(), 0ns), -1ns))
    link.discard_until_quiet(question.rest, question.rest + 500ms);
  const Nanos heard = link.now() + on_wire(question.request.size());
  const Nanos deadline = heard + question.patience + for_reply;
  link.port().set_reply_timeout(question.patience);
  link.send(question.request);
  if (question.usual_wait > 0ns)
    link.pause(heard + on_wire(question.least_reply_bytes) + question.usual_wait - link.now());

  for (std::size_t known = 0; known < most_bytes; known = link.unread().size()) {
    if (link.peek(known + 1, deadline - link.now()).size() == known) break;
    const std::size_t size = link.unread().size();
    if (known == 0 && size < question.least_reply_bytes) link.pause(on_wire(question.least_reply_bytes - size) + 4ms);
    const std::optional<std::string_view> reply = question.find_reply(as_text(link.unread()));
    if (!reply) continue;
    if (reply->empty()) break;
    const Link::Read first = link.reads().front();
    return Answer{std::string(*reply), heard, first.time - on_wire(first.size)};
  }
  discarded_ += link.unread().size();
  return std::nullopt;
}

}  // namespace powermeter
