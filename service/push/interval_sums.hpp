#pragma once

#include <functional>
#include <map>

#include "service/history/integrator.hpp"

namespace powermeter::service {

/// Adds rows up over intervals that begin at multiples of their length, sharing a value across an edge in proportion.
class IntervalSums {
 public:
  using Emit = std::function<void(const Block&)>;

  /// Nothing before `from` counts. With a `length` of zero, each row is an interval.
  IntervalSums(std::chrono::microseconds length, Time from) : length_(length), from_(from) {}

  /// Emits the intervals that no later row can add to, and that have a value.
  void add(const LayoutPtr& layout, const Batch& batch, const Emit& emit);

  /// For when no rows follow, or rows with other lines.
  void emit_all(const Emit& emit) { emit_until(Time::max(), emit); }
  [[nodiscard]] Time last_row() const { return last_row_; }

 private:
  void bill(std::size_t line, Span span, double watts);
  void emit_until(Time time, const Emit& emit);

  std::chrono::microseconds length_;
  Time from_;
  Time last_row_{};
  std::optional<Integrator> integrator_;
  std::map<Time, Block> open_;  // By their ends.
};

}  // namespace powermeter::service
