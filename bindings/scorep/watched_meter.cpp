#include "bindings/scorep/watched_meter.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

namespace powermeter::scorep {

using namespace std::chrono_literals;

void WatchedMeter::tell(const std::string& message) {
  const std::string text = address_.url() + ": " + message;
  if (std::count(messages.begin(), messages.end(), text) == 0) messages.push_back(text);
}

service::MeterInfo WatchedMeter::contact() {
  const Flag never;
  service::DaemonClient daemon(address_, never, service::DaemonClient::timeout_in_a_job);
  service::MeterInfo info = daemon.info();
  clock_.add_pair(daemon);
  for (Counter* const counter : counters) {
    if (counter->metric.line.empty() || counter->line_number || counter->is_refused) continue;
    try {
      const std::vector<Line> lines = daemon.current_lines(info, counter->metric.line);
      if (lines.size() != 1) throw InputError(counter->metric.name + " is not one line");
      counter->line_number = lines.front().number;
    } catch (const InputError& error) {
      counter->is_refused = true;
      messages.emplace_back(error.what());
    }
  }
  return info;
}

void WatchedMeter::begin() try {
  if (const service::MeterInfo info = contact(); !info.error.empty()) tell("the meter is down: " + info.error);
} catch (const std::exception& error) {
  has_failed_ = true;
  is_refused_ = dynamic_cast<const InputError*>(&error) != nullptr;
  messages.push_back(error.what() + std::string(is_refused_ ? "" : "; it is asked again when the job ends"));
}

void WatchedMeter::fetch(Nanos from, Nanos to, std::chrono::microseconds every, std::size_t most_samples) try {
  if (is_refused_) return;
  const Nanos timeout = service::DaemonClient::timeout_in_a_job + contact().delay;
  if (std::exchange(has_failed_, false)) tell("it is back");
  if (const std::string doubt = clock_.doubt(); !doubt.empty()) tell(doubt);
  run_ = {to_time(clock_.at(from)), to_time(clock_.at(to))};
  for (const bool wants_sum : {true, false}) {
    std::vector<Counter*> chosen = counters;
    std::erase_if(chosen, [&](const Counter* any) { return any->is_refused || any->metric.line.empty() != wants_sum; });
    if (!chosen.empty() && run_.from < run_.to) read(chosen, timeout, every, most_samples);
  }
} catch (const std::exception& error) {
  if (!has_failed_) messages.push_back(error.what() + std::string("; the trace lacks its watts"));
}

void WatchedMeter::read(const std::vector<Counter*>& chosen, Nanos timeout, std::chrono::microseconds every,
                        std::size_t most_samples) {
  std::string lines;
  for (const Counter* const counter : chosen) {
    if (counter->line_number) lines += fmt::format("{}{}", lines.empty() ? "" : ",", counter->line_number.value_or(0));
  }
  const Flag never;
  service::DaemonClient daemon(address_, never, timeout);
  const service::WindowFacts facts = daemon.facts(run_, lines);
  for (const Warning& warning : facts.warnings) tell(warning.text);
  const auto finest = (run_.to - run_.from) / static_cast<std::int64_t>(most_samples);
  if (finest > std::max(every, facts.period)) {
    every = finest;
    tell(fmt::format("to fit in memory, the samples are means over {:.3g} s", to_seconds(every)));
  }

  // A line that was renamed during the job has two columns, of which one has a value at a time.
  std::vector<int> numbers;
  std::vector<std::vector<std::size_t>> columns;
  for (std::size_t column = 0; column < facts.lines.size(); ++column) {
    if (numbers.empty() || (!lines.empty() && numbers.back() != facts.lines[column].number)) {
      numbers.push_back(facts.lines[column].number);
      columns.emplace_back();
    }
    if (!lines.empty() || std::ranges::count(facts.summed, column) > 0) columns.back().push_back(column);
  }
  std::vector<Series> series(numbers.size(), Series(run_, every));
  TextSlices read_slices = daemon.slices(facts, lines);
  while (const Slices* const slices = read_slices()) {
    slices->for_each(run_, [&](const Slice& slice) {
      for (std::size_t index = 0; index < series.size(); ++index) {
        double watts = std::nan("");
        for (const std::size_t column : columns[index]) add_known(watts, slice.watts[column]);
        series[index].add(slice, watts);
      }
    });
  }
  for (std::size_t column = 0; column < series.size(); ++column) {
    const std::vector<Series::Sample> samples = series[column].finish();
    for (Counter* const counter : chosen) {
      if (lines.empty() || counter->line_number == numbers[column]) counter->samples = samples;
    }
  }
}

}  // namespace powermeter::scorep
