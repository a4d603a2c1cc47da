#pragma once

#include <cmath>

#include "firmware_sim/random.hpp"
#include "service/store/index.hpp"
#include "service/store/tidy.hpp"
#include "service/store/window_sums.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::test {

inline Time after_epoch(double seconds) {
  return Time(to_micros(log_epoch) + to_micros(seconds));
}

/// An LMG's history, with a copy of every row that it was given. Its period is 50 ms.
class Past {
 public:
  explicit Past(bool has_store, std::size_t memory_bytes = 20000) : has_store_(has_store), memory_bytes_(memory_bytes) {
    reopen();
  }

  /// As after SIGKILL, unless `history().close()` came first.
  void reopen(Time now = Time::max()) {
    history_.reset();
    const EventSink tell = [this](const Event& event) { messages += event.message + '\n'; };
    history_.emplace(has_store_ ? std::make_unique<service::Store>(
                                      dir.path(), "port", service::SegmentLimits{std::chrono::seconds(100)}, tell)
                                : nullptr,
                     memory_bytes_);
    history_->open(now);
  }

  /// With `is_rough`, some values are missing, and some intervals are gaps or holes.
  void add(int batches, bool is_rough) {
    for (int batch = 0; batch < batches; ++batch) {
      Rows rows;
      for (std::size_t left = 1 + random_.below(20); left > 0; --left) {
        const bool is_late = is_rough && random_.below(300) == 0;
        seconds += 0.05 * static_cast<double>(is_late ? 2 + random_.below(40) : 1);
        rows.times.push_back(after_epoch(seconds));
        std::vector<double>& row = table.rows.emplace_back(1, seconds);
        if (is_rough && random_.below(400) == 0) missing_rows_ = 1 + random_.below(40);
        for (std::size_t line = 0; line < schema->width(); ++line) {
          const bool is_missing = line == 1 && missing_rows_ > 0 && missing_rows_-- > 0;
          rows.values.push_back(row.emplace_back(is_missing ? NAN : static_cast<double>(random_.below(800)) / 8 - 5));
        }
      }
      history().add(schema, rows.view(schema->width()));
      if (batch % 100 == 99) index();
    }
  }

  void index() {
    while (has_store_ && extend_an_index(history())) {
    }
  }

  service::History& history() { return history_.value(); }

  MeterSums sum(double from, double to) {
    return sum_window(history(), {after_epoch(from), after_epoch(to)}, schema->columns);
  }

  std::vector<std::string> logs() {
    std::vector<std::string> paths;
    for (const service::Segment& segment : history().store()->segments({}, Time::max())) paths.push_back(segment.path);
    return paths;
  }

  void check_windows(int windows) {
    for (int round = 0; round < windows; ++round) {
      const double from = static_cast<double>(random_.below(static_cast<std::size_t>(seconds * 1000))) / 1000 - 1;
      const double to = from + static_cast<double>(1 + random_.below(round % 2 == 0 ? 3000 : 400000)) / 1000;
      CAPTURE(from);
      CAPTURE(to);
      CHECK(std::fabs(joules_of(sum(from, to)) - joules_between(table, from, to)) < 1e-6);
    }
  }

  static double joules_of(const MeterSums& sums) { return sums.total.joules(); }

  TempDir dir;
  SchemaPtr schema = std::make_shared<Schema>(schema_of("lmg450", 3));
  Table table;
  double seconds = 0;
  std::string messages;

 private:
  bool has_store_;
  std::size_t memory_bytes_;
  sim::Random random_{8};
  std::size_t missing_rows_ = 0;
  std::optional<service::History> history_;
};

/// Until there is nothing left to do, at `now` seconds after `log_epoch`. Returns what it says.
inline std::string tidy(const std::vector<const service::History*>& histories, const service::Retention& retention,
                        double now = 1e6, bool compresses = false) {
  const Flag never;
  std::string messages;
  service::Tidier tidier(
      compresses, [&](Time row) { return after_epoch(now) - row; }, never,
      [&](const Event& event) { messages += event.message; });
  while (tidier.step(histories, retention)) {
  }
  return messages;
}

}  // namespace powermeter::test
