#pragma once

#include <thread>

#include "analysis/logs/overlap.hpp"
#include "drivers/open_stream.hpp"
#include "service/daemon/daemon_clock.hpp"
#include "service/store/energy_counters.hpp"
#include "service/store/history.hpp"

namespace powermeter::service {

struct MeterPlan {
  std::string name;
  std::string port;  ///< As the user gave it.
  Options options{};
  StreamExtras extras{};
  std::string fault{};  ///< Why the configuration rules it out, if it does.

  DeclaredOverlap overlap{};
  std::string fingerprint{};  ///< Equal for plans with the same settings and table.
  std::shared_ptr<void> simulator{};

  /// Throws `InputError` if it could never be served. It leaves the port alone.
  void check() const;
};

/// Reads one meter into its history, on threads of its own, and tries again whatever fails.
class ServedMeter {
 public:
  enum class State { starting, streaming, down };

  struct Health {
    State state = State::starting;
    std::string message{};  ///< Why it is down.
    SchemaPtr schema{};     ///< Null until it has been opened.
    Totals totals{};
    std::vector<std::string> warnings{};
    bool has_history = false;  ///< The store has been loaded.
  };

  /// `sink` gets messages for the admin, and an empty one if the wall clock has been stepped.
  ServedMeter(MeterPlan plan, std::unique_ptr<Store> store, const DaemonClock& clock, EventSink sink);
  ~ServedMeter() { join(); }

  // These are for one thread. After `join`, it may be given another plan and started again, and keeps its history.
  void start();
  void stop();
  void join();
  void set_plan(MeterPlan plan);
  void retire();
  [[nodiscard]] DeclaredOverlap declared_overlap() const;
  [[nodiscard]] const std::string& fingerprint() const { return plan_.fingerprint; }
  [[nodiscard]] bool is_started() const { return thread_.joinable(); }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::string port() const;
  [[nodiscard]] Time now() const { return clock_.now(); }
  [[nodiscard]] Time added() const { return added_; }
  [[nodiscard]] History& history() { return history_; }
  [[nodiscard]] const History& history() const { return history_; }
  [[nodiscard]] Health health() const;

  /// How long after its time a row usually is in the history.
  [[nodiscard]] std::chrono::microseconds usual_delay() const;

  /// Waits some seconds for the first rows, or the first failure.
  Health await_start() const;  // NOLINT(modernize-use-nodiscard)
  /// Waits for the rows up to `time`, as long as they are to be expected soon.
  void await(Time time, Nanos timeout = forever) const;

  struct Recent {
    MeterSums sums{};
    double frames_per_second = 0;
  };

  /// Of these lines over the second up to `time`, or up to the last row. Nothing counts if the meter is not sending.
  [[nodiscard]] Recent recent(Time time, const std::vector<Line>& lines) const;

  [[nodiscard]] const EnergyCounters& counters() const { return counters_; }

  /// See `Meter::mark`.
  bool mark();

  void tell(const std::string& message) const;

 private:
  void run();
  void read();
  void keep_on_daemon_clock(const SchemaPtr& schema, Rows& rows, std::uint64_t clipped, bool is_first);
  void keep(const SchemaPtr& schema, const Batch& batch, bool is_first);
  void note_clipping(const Batch& batch, std::uint64_t readings);
  void note_absence(Time last_row, Time first_row, Micros period);
  void follow(Event event);
  void set_state(State state, const std::string& message);

  const std::string name_;
  const DaemonClock& clock_;
  const Time added_ = clock_.now();
  MeterPlan plan_;
  EventSink sink_;
  History history_;
  EnergyCounters counters_{history_};
  Flag stop_;

  std::uint64_t faults_ = 0;
  std::uint64_t unnoted_clipping_ = 0;
  Span clipping_{};
  Time clipping_noted_{};

  mutable std::mutex mutex_;
  Health health_;
  std::mutex source_mutex_;
  Source* source_ = nullptr;
  std::thread thread_;
};

std::string_view name_of(ServedMeter::State state);

/// Letter case does not matter. Null if there is none.
ServedMeter* find_meter(const std::vector<ServedMeter*>& meters, std::string_view name);

}  // namespace powermeter::service
