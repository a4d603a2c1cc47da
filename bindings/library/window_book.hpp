#pragma once

#include <condition_variable>
#include <mutex>

#include <powermeter/meter.hpp>

#include "analysis/energy/account.hpp"
#include "analysis/energy/energy_rule.hpp"
#include "analysis/logs/overlap.hpp"
#include "drivers/recording/event_reader.hpp"

namespace powermeter {

/// The windows of one meter, for any threads. Beginning and ending one never waits for rows to be added up.
class WindowBook {
 public:
  using Id = EnergyAccount::WindowId;

  /// The rows up to `passed` are gone. Throws `InputError` for a stream with no watts.
  WindowBook(const Schema& schema, const Options& options, bool is_live, Time passed);

  /// Without `from`, it begins at `now`, which is asked so that no row can pass it meanwhile. Throws `InputError` for a
  /// time that rows have passed.
  Id begin(std::optional<Time> from, const std::function<Time()>& now);
  void end(Id id, std::optional<Time> to, const std::function<Time()>& now);
  /// For a window whose energy nobody wants.
  void drop(Id id);

  // For the one thread that has the rows.
  void add(const Batch& batch);
  void add(const Event& event);
  /// No rows will come up to then, as in an outage or at the end.
  void settle(Time time, const std::string& failure = {});

  /// Waits at most `patience` for the rows that cover a window which has ended. Then it is forgotten.
  std::optional<Energy> take(Id id, Nanos patience);

 private:
  struct Edge {
    Id id = 0;
    Time time;
    bool is_end = false;
  };

  struct Entry {
    Span span;
    std::optional<MeterFigures> figures{};
  };

  void note(const Edge& edge);
  void finish_settled();
  void apply_edges(Time passed);
  void add_slices(const Slices& slices);
  [[nodiscard]] Energy describe(const Span& span, MeterFigures figures) const;

  std::mutex edges_mutex_;
  std::vector<Edge> edges_;
  std::vector<Id> dropped_;
  Id last_id_ = 0;
  Time passed_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Schema schema_;
  Cells<double> logged_;  // So that a window has the very joules that `report` finds in a log of the same rows.
  std::vector<std::vector<std::size_t>> columns_;
  Overlap overlap_;
  EnergyRule rule_;
  EnergyAccount account_;
  std::map<Id, Entry> windows_;
  std::multimap<Time, Id> unfinished_;  // By their ends.
  std::vector<Loss> losses_;
  std::vector<Event> faults_;
  std::optional<Span> rows_;
  Time settled_ = Time::min();
  std::string failure_;
};

}  // namespace powermeter
