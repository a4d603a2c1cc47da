#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "drivers/recording/csv_formatter.hpp"
#include "drivers/recording/description.hpp"
#include "service/protocols/api/routes.hpp"
#include "service/store/cursor.hpp"

namespace powermeter::service {
namespace {

using namespace std::chrono_literals;

constexpr Nanos between_statuses = 1s;

class LiveStream {
 public:
  LiveStream(const MeterRequest& request, std::optional<Time> from)
      : meter_(request.meter),
        history_(request.meter.history()),
        reply_(request.reply),
        from_(from.value_or(meter_.now())),
        expects_rows_(from.has_value()),
        cursor_(history_, from_, false),
        next_event_(history_.event_count()) {}

  void run() {
    std::optional<Cursor::Stretch> piece = cursor_.next();
    if (const SchemaPtr schema = piece ? piece->schema : meter_.health().schema) announce(schema);
    if (expects_rows_) add_past_events();
    for (bool is_closed = false;; piece = cursor_.next()) {
      add_new_events();
      if (piece) add_rows(*piece);
      if (!piece && boot_time() >= next_status_) add_status();
      reply_.write(text_);
      text_.clear();
      if (piece) continue;
      if (is_closed) return;
      history_.wait(cursor_.position(), next_status_ - boot_time(), next_event_);
      is_closed = history_.is_closed();
    }
  }

 private:
  void announce(const SchemaPtr& schema) {
    if (schema == schema_) return;
    if (!schema_ || schema_->origin != schema->origin)
      text_ += format_start(cursor_.position(), *schema, meter_.port());
    formatter_.emplace(*schema, CsvOptions{.json = true});
    schema_ = schema;
  }

  void add_past_events() {
    // Notes that come meanwhile may be stored in time to be seen twice.
    history_.store_events();
    std::uint64_t next = next_event_;
    history_.for_each_event({from_, Time::max()}, [&](const StoredEvent& stored) {
      for (const StoredEvent& fresh : history_.take_events(next)) fresh_events_.insert(fresh.json);
      // The cursor tells of unstored rows, and only if it misses them.
      if (stored.is_of_unstored_rows() || fresh_events_.contains(stored.json)) return;
      if ((text_ += stored.json).size() > 32768) reply_.write(std::exchange(text_, {}));
    });
    fresh_events_.clear();
  }

  void add_new_events() {
    const std::uint64_t first = next_event_;
    const std::vector<StoredEvent> notes = history_.take_events(next_event_);
    if (next_event_ - first > notes.size()) throw ConnectionLost("the client is too far behind to get all events");
    for (const StoredEvent& stored : notes) text_ += stored.json;
  }

  void add_rows(const Cursor::Stretch& piece) {
    announce(piece.schema);
    if (piece.lost_after && expects_rows_) {
      const auto length = piece.batch.times.front() - *piece.lost_after;
      const double rate = meter_.recent(meter_.now(), piece.schema->lines()).frames_per_second;
      const double period = rate > 0 ? 1 / rate : piece.schema->period_seconds;
      text_ +=
          format_event({.type = Event::Type::gap,
                        .time = *piece.lost_after,
                        .cause = Event::Cause::missing_bytes,
                        .duration = length,
                        .frames_lost = static_cast<std::uint64_t>(std::max(to_seconds(length) / period - 0.5, 0.0)),
                        .message = "the daemon does not have these rows"});
    }
    expects_rows_ = true;
    text_ += formatter_.value().format(piece.batch);
  }

  /// It shows that the daemon is alive, and that the client has all there is.
  void add_status() {
    const ServedMeter::Health health = meter_.health();
    text_ +=
        format_event("status", meter_.now(),
                     fmt::format(R"(,"state":"{}","message":{})", name_of(health.state), json_string(health.message)));
    next_status_ = boot_time() + between_statuses;
  }

  const ServedMeter& meter_;
  History& history_;
  Reply& reply_;
  Time from_;
  bool expects_rows_;
  Cursor cursor_;
  std::uint64_t next_event_;
  std::set<std::string> fresh_events_;
  SchemaPtr schema_;
  std::optional<CsvFormatter> formatter_;
  Nanos next_status_{};
  std::string text_;
};

}  // namespace

void answer_stream(const MeterRequest& request) {
  LiveStream stream(request, request.time("from"));
  if (!request.reply.begin(json_lines_type)) return;
  stream.run();
  request.reply.end();
}

}  // namespace powermeter::service
