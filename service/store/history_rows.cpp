#include "service/store/history_rows.hpp"

#include "service/store/history_slices.hpp"

namespace powermeter::service {

Averager averager_as_for_thinning(const Schema& schema, const Span& window) {
  return {schema, std::max(means_interval - schema.period() / 2, Micros(1)), false, window,
          IntervalSums::Edges::on_rows};
}

void for_each_batch(const History& history, const Span& window, const Schema& schema, Averager* averager,
                    const std::function<void(Time)>& on_damage, const std::function<void(const Batch&)>& visit) {
  const Span read =
      averager != nullptr ? Span{context_before(history, window.from), context_after(history, window.to)} : window;
  Cells<double> values;
  Cursor cursor(history, read.from);
  for (bool is_first = true; cursor.position() < read.to; is_first = false) {
    const std::optional<Cursor::Stretch> rows = cursor.next();
    if (!rows) break;
    if (rows->is_loss_damage && on_damage) on_damage(rows->lost_after.value_or(Time{}));
    const bool was_removed =
        rows->lost_after && !rows->is_loss_damage && !is_first && history.extent().value().from > rows->lost_after;
    if (was_removed || (rows->stated != nullptr && averager == nullptr))
      throw Error("its window was removed while it was being read");

    const Batch due = first_rows(rows->batch, rows_until(rows->batch, read.to));
    const std::vector<std::size_t> places = find_columns(rows->schema->columns, schema.columns);
    visit(averager != nullptr ? averager->add(due, places, rows->stated) : project(due, places, values));
  }
  if (averager != nullptr) visit(averager->finish());
}

}  // namespace powermeter::service
