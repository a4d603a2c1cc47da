#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "drivers/stream/pipeline.hpp"

namespace powermeter::test {

/// A pipeline that keeps all that comes out of it.
struct PipelineRun {
  explicit PipelineRun(const Setup& setup, std::optional<double> assumed_period_seconds = {})
      : driver(setup.device->make_driver(setup.request)),
        pipeline(
            setup, *driver, [this](const Event& event) { events.push_back(event); }, assumed_period_seconds) {}

  void apply(Input::Kind kind, std::string_view bytes = {}, double seconds = 0) {
    std::copy(bytes.begin(), bytes.end(), pipeline.space().begin());
    pipeline.apply({kind, from_seconds(seconds), pipeline.space().first(bytes.size())});
    if (!pipeline.take(batch)) return;
    times.insert(times.end(), batch.times.begin(), batch.times.end());
    counts.insert(counts.end(), batch.counts.begin(), batch.counts.end());
    values.insert(values.end(), batch.values.begin(), batch.values.end());
  }

  /// In reads of the sizes that `next_size` gives, and then the end.
  template <typename NextSize>
  void feed(std::string_view wire, NextSize next_size, Input::Kind end = Input::Kind::ended) {
    while (!wire.empty()) {
      const std::string_view piece = wire.substr(0, next_size());
      apply(Input::Kind::drained, piece);
      wire.remove_prefix(piece.size());
    }
    apply(end);
  }

  std::unique_ptr<Driver> driver;
  Pipeline pipeline;
  Rows batch;
  std::vector<Time> times;
  std::vector<std::uint16_t> counts;
  std::vector<double> values;
  std::vector<Event> events;
};

}  // namespace powermeter::test
