#include "analysis/energy/averager.hpp"
#include "analysis/logs/time_spec.hpp"
#include "drivers/base/text.hpp"
#include "drivers/recording/csv_formatter.hpp"
#include "service/protocols/api/routes.hpp"

namespace powermeter::service {
namespace {

using namespace std::chrono_literals;

Schema schema_of_answer(const MeterRequest& request, const Span& window, bool has_only_sum) {
  const std::vector<SchemaPtr> schemas = request.schemas(window);
  Schema schema = *schemas.back();
  schema.columns = request.parameter("lines") || has_only_sum ? request.chosen_lines(schemas) : merge_columns(schemas);
  // If the window spans two kinds of meter, the one with more digits decides.
  for (const SchemaPtr& any : schemas) schema.has_three_decimals = schema.has_three_decimals && any->has_three_decimals;
  return schema;
}

std::optional<Averager> make_averager(const MeterRequest& request, const Schema& schema, const Span& window) {
  const std::optional<std::string> text = request.parameter("every");
  if (!text) return std::nullopt;
  const Micros every = parse_duration(*text).value_or(0us);
  if (every < 1ms || to_seconds(every) < 0.999 * schema.period_seconds)
    throw InputError("every: expected a time such as 1s, of at least 1ms and the meter's period");
  return Averager(schema, every, false, window);
}

}  // namespace

void answer_samples(const MeterRequest& request) {
  const std::string sum = request.parameter("sum").value_or("no");
  if (sum != "no" && sum != "yes" && sum != "only") throw InputError("sum: expected yes, no or only");
  const History& history = request.meter.history();
  const Span window = request.window();
  const Schema schema = schema_of_answer(request, window, sum == "only");
  std::optional<Averager> averager = make_averager(request, schema, window);
  CsvFormatter formatter(schema, {.sum = sum != "no", .only_sum = sum == "only", .means = averager.has_value()});
  const Span read = averager ? Span{context_before(history, window.from), context_after(history, window.to)} : window;
  if (!request.reply.begin("text/csv; charset=utf-8")) return;

  std::string text = formatter.header();
  Nanos written = boot_time();
  Cells<double> values;
  Cursor cursor(history, read.from);
  for (bool is_first = true; cursor.position() < read.to; is_first = false) {
    const std::optional<Cursor::Stretch> rows = cursor.next();
    if (!rows) break;
    if (rows->is_loss_damage) {
      request.meter.tell("warning: the store is damaged after " + format_time(rows->lost_after.value_or(Time{})));
    } else if (rows->lost_after && !is_first && history.extent().value().from > rows->lost_after) {
      throw Error("its window was removed while it was being read");
    }
    const Batch due = project(first_rows(rows->batch, rows_until(rows->batch, read.to)),
                              find_columns(rows->schema->columns, schema.columns), values);
    text += formatter.format(averager ? averager->add(due) : due);
    // With long means there may be nothing to send for a while, and a client that has left must not cost more.
    if (text.size() < reply_piece_bytes && boot_time() < written + 1s) continue;
    request.reply.write(text);
    text.clear();
    written = boot_time();
  }
  if (averager) text += formatter.format(averager->finish());
  request.reply.write(text);
  request.reply.end();
}

}  // namespace powermeter::service
