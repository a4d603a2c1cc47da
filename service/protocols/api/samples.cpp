#include <fmt/core.h>

#include "analysis/energy/averager.hpp"
#include "analysis/logs/time_spec.hpp"
#include "drivers/base/text.hpp"
#include "drivers/recording/csv_formatter.hpp"
#include "service/protocols/api/routes.hpp"
#include "service/store/history_rows.hpp"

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
  const Time means_until = request.meter.history().means_until();
  const bool has_means = window.from < means_until;
  if (!text) return has_means ? std::optional(averager_as_for_thinning(schema, window)) : std::nullopt;
  const Micros every = parse_duration(*text).value_or(0us);
  if (every < 1ms || to_seconds(every) < 0.999 * schema.period_seconds)
    throw InputError("every: expected a time such as 1s, of at least 1ms and the meter's period");
  if (has_means && every < means_interval)
    throw InputError(fmt::format("every: up to {} the store has only one-second means", format_time(means_until)));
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
  const auto turn = request.turns.take(request.reply);
  if (!request.reply.begin("text/csv; charset=utf-8")) return;

  std::string text = formatter.header();
  Nanos written = boot_time();
  const auto tell_of_damage = [&](Time after) {
    request.meter.tell("warning: the store is damaged after " + format_time(after));
  };
  for_each_batch(history, window, schema, averager ? &*averager : nullptr, tell_of_damage, [&](const Batch& batch) {
    text += formatter.format(batch);
    // With long means there may be nothing to send for a while, and a client that has left must not cost more.
    if (text.size() < reply_piece_bytes && boot_time() < written + 1s) return;
    request.reply.write(std::exchange(text, {}));
    written = boot_time();
  });
  request.reply.write(text);
  request.reply.end();
}

}  // namespace powermeter::service
