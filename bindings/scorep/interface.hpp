#pragma once

// Score-P's binary interface for metric plugins, which is the same from version 3 to 9.

#include <array>
#include <cstdint>

namespace powermeter::scorep {

enum class RunPer : std::int32_t { once = 3 };
enum class Synchronicity : std::int32_t { read_at_the_end = 3 };
enum class Moment : std::int32_t { begin = 0, begin_under_mpi = 1, end = 2 };
enum class Mode : std::int32_t { since_the_last_sample = 5 };
enum class ValueType : std::int32_t { real = 2 };
enum class Base : std::int32_t { decimal = 1 };

struct Properties {
  char* name;
  char* description;
  Mode mode;
  ValueType value_type;
  Base base;
  std::int64_t exponent;
  char* unit;
};

struct TimedValue {
  std::uint64_t tick;
  double value;
};

using TickClock = std::uint64_t (*)();

struct PluginInfo {
  std::uint32_t version = 1;
  RunPer run_per = RunPer::once;
  Synchronicity synchronicity = Synchronicity::read_at_the_end;
  std::uint64_t ticks_between_reads = ~std::uint64_t{0};
  std::int32_t (*initialize)() = nullptr;
  void (*finalize)() = nullptr;
  Properties* (*get_event_info)(char* token) = nullptr;
  std::int32_t (*add_counter)(char* name) = nullptr;
  std::array<void*, 2> synchronous_getters{};
  void (*set_clock_function)(TickClock clock) = nullptr;
  std::uint64_t (*get_all_values)(std::int32_t id, TimedValue** values) = nullptr;
  void (*synchronize)(bool is_responsible, Moment moment) = nullptr;
  std::array<std::uint64_t, 92> reserved{};
};

}  // namespace powermeter::scorep
