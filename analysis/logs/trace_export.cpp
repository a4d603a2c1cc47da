#include "analysis/logs/trace_export.hpp"

#include <fmt/format.h>
#include <powermeter/error.hpp>

#include "analysis/energy/figures_json.hpp"
#include "analysis/logs/thinned_steps.hpp"
#include "drivers/base/amounts.hpp"
#include "drivers/base/json_depth.hpp"
#include "drivers/base/text.hpp"
#include "drivers/recording/description.hpp"

namespace powermeter {
namespace {

constexpr std::size_t most_counter_events = 500'000;
constexpr std::size_t largest_trace_bytes = std::size_t{1} << 30U;
// Above any that Linux gives out.
constexpr int process_id = 4'200'000;

Json read_trace(const std::string& path) try {
  if (path.ends_with(".gz")) throw InputError("it is compressed; unpack it with gunzip");
  std::string text = read_file(path, largest_trace_bytes);
  text.erase(text.find_last_not_of(", \t\r\n") + 1);
  // The format lets a bare list lack its end, for programs that are killed.
  if (text.starts_with('[') && text.ends_with('}')) text += ']';
  Json trace = Json::parse(shallow_json(text, 200));
  if (trace.is_array()) trace = {{"traceEvents", std::move(trace)}};
  if (!trace.at("traceEvents").is_array()) throw InputError("its traceEvents are no list");
  return trace;
} catch (const std::exception& error) {
  throw InputError(fmt::format("--beside: {} is no trace in Chrome's JSON: {}", path, printable(error.what(), 200)));
}

class TraceExport {
 public:
  TraceExport(const ReportRequest& request, const TextSink& write) : logs_(request), write_(write) {}

  WrittenLog run(const TraceOptions& options) {
    read_lines();
    logs_.check_limits(data_);
    data_ = overlap_of(data_, logs_.limits);
    Json trace = options.beside.empty() ? Json{{"displayTimeUnit", "ms"}, {"traceEvents", Json::array()}}
                                        : read_trace(options.beside);
    const Json theirs = std::move(trace["traceEvents"]);
    trace.erase("traceEvents");
    choose_zero(options, trace, theirs);
    text_ = "{";
    for (const auto& [key, value] : trace.items()) text_ += json_string(key) + ":" + json_text(value, -1) + ",";
    text_ +=
        fmt::format(R"("traceEvents":[{}{{"ph":"M","pid":{},"name":"process_name","args":{{"name":"powermeter"}}}})",
                    '\n', process_id);
    for (const Json& event : theirs) add(std::string(trim(json_text(event, -1))));
    for (Counter& counter : counters_) add_counter(counter);
    add_events();
    write_(text_ + "\n]}\n");
    written_.warnings = std::move(logs_.warnings);
    return std::move(written_);
  }

 private:
  struct Counter {
    std::string name;
    ThinnedSteps steps;
  };

  void read_lines() {
    std::size_t lines = 1;
    for (const LogSet::Meter& meter : logs_.meters) lines += meter.names.lines.size() + 1;
    const ThinnedSteps empty(std::max<std::size_t>(most_counter_events / lines, 100));
    for (LogSet::Meter& meter : logs_.meters) {
      const std::size_t first = counters_.size();
      const std::string prefix = logs_.meters.size() > 1 ? meter.names.meter + "." : "";
      for (const std::string& line : meter.names.lines) counters_.push_back({prefix + line, empty});
      if (meter.names.has_sum() && meter.names.summed_lines() > 1) counters_.push_back({prefix + "sum", empty});
      while (const Slices* const slices = logs_.read(meter)) {
        data_ = {std::min(data_.from, slices->span().from), std::max(data_.to, slices->span().to)};
        slices->for_each(logs_.limits,
                         [&](const Slice& slice) { add_slice(slice, std::span(counters_).subspan(first)); });
      }
    }
  }

  void add_slice(const Slice& slice, std::span<Counter> counters) const {
    double sum = std::nan("");
    for (std::size_t line = 0; line < counters.size(); ++line) {
      // A mean may stand for only a share of its time.
      const double watts = line < slice.watts.size() ? slice.watts[line] * slice.cover(line).counted() : sum;
      if (line < slice.summed_lines) add_known(sum, watts);
      if (!std::isnan(watts)) counters[line].steps.add(overlap_of(slice.span, logs_.limits), watts);
    }
  }

  /// PyTorch's profiler states its zero, and some others count from 1970.
  void choose_zero(const TraceOptions& options, const Json& trace, const Json& events) {
    const bool states_zero = trace.contains("baseTimeNanoseconds") && trace["baseTimeNanoseconds"].is_number_integer();
    zero_ =
        options.zero.value_or(Time(Micros(states_zero ? trace["baseTimeNanoseconds"].get<std::int64_t>() / 1000 : 0)));
    if (options.beside.empty()) return;
    Span theirs{Time::max(), Time::min()};
    for (const Json& event : events) {
      if (!event.contains("ts") || !event["ts"].is_number() || (event.contains("ph") && event["ph"] == "M")) continue;
      const auto micros = [&](const char* key) {
        const bool is_known = event.contains(key) && event[key].is_number();
        return Micros(is_known ? std::llround(std::clamp(event[key].get<double>(), -1e17, 1e17)) : 0);
      };
      const Time time = zero_ + micros("ts");
      theirs = {std::min(theirs.from, time), std::max(theirs.to, time + micros("dur"))};
    }
    if (theirs.from > theirs.to) return;
    const Micros step = logs_.on_rows(theirs.from, logs_.meters.front()) - theirs.from;
    zero_ += step;
    if (theirs.from + step > data_.to || theirs.to + step < data_.from) {
      throw InputError(
          fmt::format("{} runs from {} to {}, and the log from {} to {}; say with --zero when the trace's times were 0",
                      options.beside, format_time(theirs.from), format_time(theirs.to), format_time(data_.from),
                      format_time(data_.to)));
    }
  }

  void add(const std::string& event) {
    text_.append(",\n").append(event);
    if (text_.size() >= 65536) write_(std::exchange(text_, {}));
  }

  void add(char phase, const std::string& quoted_name, Time time, std::string_view members) {
    add(fmt::format(R"({{"ph":"{}","pid":{},"ts":{},"name":{},{}}})", phase, process_id, (time - zero_).count(),
                    quoted_name, members));
    ++written_.rows_written;
  }

  /// As events that need not nest.
  void add_span(std::string_view category, const std::string& name, const Span& span, std::string_view arguments = {}) {
    const std::string members = fmt::format(R"("cat":"powermeter.{}","id":"{}")", category, ++spans_);
    add('b', json_string(name), std::max(span.from, data_.from),
        fmt::format(R"({},"args":{{{}}})", members, arguments));
    add('e', json_string(name), std::min(span.to, data_.to), members);
  }

  /// A counter's value holds until the next, and there is no empty one. So a hole is 0, with a span that says why.
  void add_counter(Counter& counter) {
    const std::string name = json_string(counter.name);
    const auto set = [&](Time time, double watts) {
      add('C', name, time, fmt::format(R"("args":{{"W":{:.9g}}})", watts));
    };
    Time end = data_.from;
    const auto leave_empty = [&](Time until) {
      if (end >= until) return;
      set(end, 0);
      add_span("gap", counter.name + " has no value", {end, until});
    };
    for (const ThinnedSteps::Step& step : counter.steps.finish()) {
      leave_empty(step.span.from);
      set(step.span.from, step.watts);
      end = step.span.to;
    }
    leave_empty(data_.to);
    set(data_.to, 0);
    if (counter.steps.stretch() > Micros(0) && !std::exchange(is_thinned_, true))
      logs_.warn(Warning::note(
          fmt::format("the trace is thinned to a peak and two means in about each {}; --from and --to give more detail",
                      with_unit(to_seconds(counter.steps.stretch()), "s"))));
  }

  void add_events() {
    for (const Event& marker : logs_.markers) {
      if (marker.edge == Event::Edge::none && marker.time >= data_.from && marker.time <= data_.to)
        add('i', json_string(marker.message), marker.time, R"("cat":"powermeter.marker","s":"p")");
    }
    for (const Sections::Section& section : logs_.sections()) {
      for (const Span& span : clip(section.spans, data_)) add_span("section", section.name, span);
    }
    for (const Loss& loss : logs_.losses) {
      if (loss.touches(data_.from, data_.to))
        add_span("gap", "gap", {loss.from, loss.to}, fmt::format(R"("frames_lost":{})", loss.frames));
    }
  }

  LogSet logs_;
  const TextSink& write_;
  std::vector<Counter> counters_;
  Span data_{Time::max(), Time::min()};
  Time zero_;
  std::string text_;
  std::uint64_t spans_ = 0;
  bool is_thinned_ = false;
  WrittenLog written_;
};

}  // namespace

WrittenLog export_trace(const ReportRequest& request, const TraceOptions& options, const TextSink& write) {
  return TraceExport(request, write).run(options);
}

}  // namespace powermeter
