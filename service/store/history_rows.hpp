#pragma once

#include <functional>

#include "analysis/energy/averager.hpp"
#include "drivers/recording/csv_formatter.hpp"
#include "service/store/history.hpp"

namespace powermeter::service {

/// Its means end on rows, so those that are stored already come through as they are.
Averager averager_as_for_thinning(const Schema& schema, const Span& window);

/// Gives the rows of a window in the columns of `schema` or, with an `averager`, their means. A batch may be empty.
/// `on_damage` may be empty, and is told after which row something is left out. Throws `Error`, also if the rows are
/// thinned or removed meanwhile.
void for_each_batch(const History& history, const Span& window, const Schema& schema, Averager* averager,
                    const std::function<void(Time)>& on_damage, const std::function<void(const Batch&)>& visit);

}  // namespace powermeter::service
