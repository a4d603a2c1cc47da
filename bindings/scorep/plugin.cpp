// What Score-P calls. No exception may reach it, and it frees what it is given.

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <future>
#include <map>

#include <fmt/core.h>

#include "bindings/host_state_guard.hpp"
#include "bindings/scorep/interface.hpp"
#include "bindings/scorep/watched_meter.hpp"
#include "drivers/base/directory.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::scorep {
namespace {

constexpr const char* interval_variable = "POWERMETER_PLUGIN_EVERY";
constexpr std::size_t most_samples_in_all = 20'000'000;

struct TickPair {
  std::uint64_t tick = 0;
  Nanos boot{};
};

/// The closest of a few, in case the thread is interrupted.
TickPair pair_ticks(TickClock clock) {
  TickPair best;
  Nanos closest = forever;
  for (int attempt = 0; attempt < 5; ++attempt) {
    const Nanos before = boot_time();
    const std::uint64_t tick = clock();
    const Nanos apart = boot_time() - before;
    if (apart < closest) best = {tick, before + apart / 2};
    closest = std::min(closest, apart);
  }
  return best;
}

std::chrono::microseconds chosen_interval() {
  const std::string text = environment_variable(interval_variable);
  const std::optional<std::chrono::microseconds> every = parse_duration(text.empty() ? "0" : text);
  if (!every)
    tell_user(fmt::format("${}: '{}' is no time such as 1s, and is ignored", interval_variable, printable(text)));
  return every.value_or(std::chrono::microseconds(0));
}

template <typename Element>
Element* allocate_zeroed(std::size_t count) {
  return static_cast<Element*>(std::calloc(count, sizeof(Element)));
}

class Plugin {
 public:
  /// The metrics that are new. Every rank is asked, so what is wrong is told only once the responsible one is known.
  std::vector<Metric> offer(std::string_view token) try {
    std::vector<Metric> metrics = parse_token(token);
    if (std::any_of(metrics.begin(), metrics.end(), [&](const Metric& any) { return offered_.contains(any.name); }))
      throw InputError("an earlier token has a metric of the same name");
    for (const Metric& metric : metrics) offered_.emplace(metric.name, metric);
    return metrics;
  } catch (const InputError& error) {
    complaints_.push_back(fmt::format("the token '{}' is left out: {}", printable(token, 200), error.what()));
    return {};
  }

  std::int32_t add_counter(const std::string& name) {
    const auto offered = offered_.find(name);
    if (offered == offered_.end()) return -1;
    const service::MeterAddress& address = offered->second.address;
    Counter& counter = counters_.emplace_back(Counter{offered->second});
    meters_.try_emplace(address.url(), address).first->second.counters.push_back(&counter);
    return static_cast<std::int32_t>(counters_.size() - 1);
  }

  void begin(bool is_responsible, TickClock clock) {
    if (!is_responsible) complaints_.clear();
    if (!is_responsible || begin_) return;
    complain();
    every_ = chosen_interval();
    for_all_meters([](WatchedMeter& meter) { meter.begin(); });
    begin_ = pair_ticks(clock);
  }

  void end(TickClock clock) {
    if (!begin_ || end_) return;
    const TickPair from = *begin_;
    const TickPair to = end_.emplace(pair_ticks(clock));
    for_all_meters([&](WatchedMeter& meter) {
      meter.fetch(from.boot, to.boot, every_, std::max<std::size_t>(most_samples_in_all / counters_.size(), 1));
    });
  }

  std::uint64_t take_values(std::size_t id, TimedValue*& values) {
    Counter& counter = counters_.at(id);
    const std::vector<Series::Sample> samples = std::exchange(counter.samples, {});
    if (samples.empty() || !begin_ || !end_) return 0;
    values = allocate_zeroed<TimedValue>(samples.size());
    if (values == nullptr) throw std::bad_alloc();
    const Span& run = meters_.at(counter.metric.address.url()).run();
    const auto ticks = static_cast<long double>(end_->tick - begin_->tick);
    std::uint64_t count = 0;
    for (const Series::Sample& sample : samples) {
      const long double share =
          static_cast<long double>((sample.time - run.from).count()) / (run.to - run.from).count();
      const std::uint64_t tick = begin_->tick + static_cast<std::uint64_t>(share * ticks);
      if (count == 0 || tick > values[count - 1].tick)
        values[count++] = {tick, sample.watts * counter.metric.units_per_watt};
    }
    return count;
  }

  void complain() {
    for (const std::string& complaint : std::exchange(complaints_, {})) tell_user(complaint);
  }

 private:
  /// Side by side, so that many dead daemons cost no longer than one.
  void for_all_meters(const std::function<void(WatchedMeter&)>& work) {
    std::vector<std::future<void>> tasks;
    for (auto& entry : meters_) tasks.push_back(std::async(work, std::ref(entry.second)));
    for (std::future<void>& task : tasks) task.get();
    for (auto& [url, meter] : meters_) {
      for (const std::string& message : std::exchange(meter.messages, {})) tell_user(message);
    }
  }

  std::map<std::string, Metric> offered_;
  std::vector<std::string> complaints_;
  std::deque<Counter> counters_;
  std::map<std::string, WatchedMeter> meters_;
  std::chrono::microseconds every_{};
  std::optional<TickPair> begin_;
  std::optional<TickPair> end_;
};

// Score-P ends in an exit handler, which can run after the destructors of statics.
Plugin* plugin = nullptr;
TickClock tick_clock = nullptr;

std::int32_t initialize() {
  if (plugin == nullptr) plugin = new (std::nothrow) Plugin;
  return plugin == nullptr || tick_clock == nullptr ? -1 : 0;
}

void finalize() {
  if (plugin != nullptr) with_host_state_guarded([] { plugin->complain(); });
  delete std::exchange(plugin, nullptr);
}

/// Null would abort the user's program, so a failure gives only the entry that ends the list.
Properties* get_event_info(char* token) {  // NOLINT(readability-non-const-parameter): Score-P's signature.
  std::vector<Metric> metrics;
  if (plugin != nullptr) with_host_state_guarded([&] { metrics = plugin->offer(token); });
  auto* const all = allocate_zeroed<Properties>(metrics.size() + 1);
  for (std::size_t index = 0; all != nullptr && index < metrics.size(); ++index) {
    all[index] = {::strdup(metrics[index].name.c_str()),
                  ::strdup("Power, from a powermeter daemon"),
                  Mode::since_the_last_sample,
                  ValueType::real,
                  Base::decimal,
                  0,
                  ::strdup(metrics[index].unit.c_str())};
  }
  return all;
}

std::int32_t add_counter(char* name) {  // NOLINT(readability-non-const-parameter): Score-P's signature.
  std::int32_t id = -1;
  if (plugin != nullptr) with_host_state_guarded([&] { id = plugin->add_counter(name); });
  return id;
}

void synchronize(bool is_responsible, Moment moment) {
  if (plugin == nullptr || tick_clock == nullptr) return;
  with_host_state_guarded(
      [&] { moment == Moment::end ? plugin->end(tick_clock) : plugin->begin(is_responsible, tick_clock); });
}

std::uint64_t get_all_values(std::int32_t id, TimedValue** values) {
  std::uint64_t count = 0;
  *values = nullptr;
  if (plugin != nullptr)
    with_host_state_guarded([&] { count = plugin->take_values(static_cast<std::size_t>(id), *values); });
  return count;
}

constexpr PluginInfo plugin_info{.initialize = initialize,
                                 .finalize = finalize,
                                 .get_event_info = get_event_info,
                                 .add_counter = add_counter,
                                 .set_clock_function = [](TickClock clock) { tick_clock = clock; },
                                 .get_all_values = get_all_values,
                                 .synchronize = synchronize};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): Score-P makes these names from the plugin's.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wreturn-type-c-linkage"
#endif
extern "C" PluginInfo SCOREP_MetricPlugin_powermeter_plugin_get_info() {
  return plugin_info;
}

extern "C" PluginInfo SCOREP_MetricPlugin_Diamond_plugin_get_info() {
  return plugin_info;
}
// NOLINTEND(readability-identifier-naming)

}  // namespace powermeter::scorep
