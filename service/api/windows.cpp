#include "analysis/averager.hpp"
#include "analysis/energy/line_choice.hpp"
#include "analysis/logs/time_spec.hpp"
#include "analysis/results/flaws.hpp"
#include "drivers/core/text.hpp"
#include "service/api/json.hpp"
#include "service/api/routes.hpp"
#include "service/history/summary.hpp"

namespace powermeter::service {
namespace {

using namespace std::chrono_literals;

constexpr auto longest_window = std::chrono::days(400);
constexpr double most_points = 10000;
constexpr std::size_t reply_piece_bytes = 32768;

/// Waits for its rows, if they are about to come.
Span window_of(const Call& call) {
  const std::optional<Time> from = call.time("from");
  const std::optional<Time> to = call.time("to");
  if (to && to > from) call.meter.await(*to);
  if (!call.rows && !(from && to)) throw HttpError(503, call.meter.name() + " has sent no rows yet");
  Span window = call.rows.value_or(Span{});
  if (const std::vector<LayoutPtr> first = call.meter.history().layouts({window.from - 1us, window.from});
      !first.empty())
    window.from -= first.front()->period;
  window = {from.value_or(window.from), to.value_or(std::max(window.to, from.value_or(window.to)))};
  if (window.from > window.to) {
    throw InputError(fmt::format("from, {}, is after to, {}", format_time(window.from), format_time(window.to)));
  }
  if (window.to - window.from > longest_window) throw InputError("the window is longer than the limit of 400 days");
  return window;
}

/// Those of the window's rows or, if it has none, the meter's own.
std::vector<LayoutPtr> layouts_of(const Call& call, const Span& window) {
  std::vector<LayoutPtr> layouts = call.meter.history().layouts(window);
  if (layouts.empty()) layouts = call.meter.history().layouts({Time{}, Time::max()});
  if (layouts.empty() && call.meter.health().layout) layouts = {call.meter.health().layout};
  if (layouts.empty()) throw HttpError(503, call.meter.name() + " has not said which lines it has");
  return layouts;
}

std::vector<Line> chosen_lines(const Call& call, const std::vector<LayoutPtr>& layouts) {
  const std::vector<Line> columns = merge_columns(layouts);
  std::vector<Line> lines;
  try {
    const auto chosen = choose_lines(call.parameter("lines").value_or(""), {{call.meter.name(), columns}});
    for (const std::size_t column : chosen.front()) lines.push_back(columns[column]);
  } catch (const InputError& error) {
    const std::string_view message = error.what();  // It names the option.
    throw InputError(std::string(message.substr(message.starts_with("--") ? 2 : 0)));
  }
  return lines;
}

/// The CSV of a window, in pieces.
class SampleWriter {
 public:
  SampleWriter(const Call& call, const std::vector<LayoutPtr>& layouts)
      : reply_(call.reply), setup_(layouts.back()->setup) {
    const std::string sum = call.parameter("sum").value_or("no");
    if (sum != "no" && sum != "yes" && sum != "only") throw InputError("sum: expected yes, no or only");
    has_only_sum_ = sum == "only";
    setup_.lines = call.parameter("lines") || has_only_sum_ ? chosen_lines(call, layouts) : merge_columns(layouts);
    projection_.emplace(setup_.lines);
    if (has_only_sum_) setup_.lines = {{.name = "sum", .calibration = {}}};
    // If the window spans two kinds of meter, the one with more digits decides.
    for (const LayoutPtr& layout : layouts) {
      if (layout->setup.device->max_count == 0) setup_.device = layout->setup.device;
    }
    if (const std::optional<std::string> text = call.parameter("every")) {
      const std::chrono::microseconds every = parse_duration(*text).value_or(0us);
      if (every < 1ms || every < layouts.back()->period)
        throw InputError("every: expected a time such as 1s, of at least 1ms and the meter's period");
      averager_.emplace(setup_.lines.size(), every, false);
    }
    formatter_.emplace(setup_,
                       CsvOptions{.sum = sum == "yes", .means = averager_ || has_only_sum_, .from_values = true});
    text_ = formatter_->header();
  }

  void add(const LayoutPtr& layout, const Batch& rows) {
    Batch batch = projection_.value().apply(layout, rows);
    if (has_only_sum_) {
      sums_.assign(batch.rows(), 0);
      for (std::size_t row = 0; row < batch.rows(); ++row) {
        for (std::size_t column = 0; column < batch.columns; ++column) sums_[row] += batch.value(row, column);
      }
      batch = {1, batch.times, {}, sums_};
    }
    text_ += formatter_.value().format(averager_ ? averager_->add(batch) : batch);
    // With long means there may be nothing to send for a while, and a client that has left must not cost more.
    if (text_.size() < reply_piece_bytes && boot_time() < written_ + 1s) return;
    reply_.write(text_);
    text_.clear();
    written_ = boot_time();
  }

  void finish() {
    if (averager_) text_ += formatter_.value().format(averager_->finish());
    reply_.write(text_);
    reply_.end();
  }

 private:
  Reply& reply_;
  Setup setup_;
  bool has_only_sum_ = false;
  std::optional<Projection> projection_;
  std::vector<double> sums_;
  std::optional<Averager> averager_;
  std::optional<CsvFormatter> formatter_;
  std::string text_;
  Nanos written_ = boot_time();
};

struct Flaws {
  std::uint64_t frames_lost = 0;
  std::uint64_t clipped = 0;
  std::vector<Event> events;
};

Flaws flaws_in(const History& history, const Span& window) {
  Flaws flaws;
  history.for_each_note(window, [&](const Note& note) {
    if (note.is_loss()) flaws.frames_lost += Loss::of(note.event).frames_within(window.from, window.to);
    flaws.clipped += note.clipped;
    if (is_flaw(note.event)) flaws.events.push_back(note.event);
  });
  return flaws;
}

std::vector<std::string> doubts_about(const Call& call, const Span& window, double coverage, const Flaws& flaws) {
  std::vector<std::string> doubts;
  if (!call.parameter("to") && call.meter.health().state == ServedMeter::State::down)
    doubts.push_back("the meter is down, so the window ends at its last row, " + format_time(window.to));
  if (coverage < 1) {
    const std::optional<Span> extent = call.meter.history().extent();
    doubts.push_back(fmt::format("values cover only {:.1f}% of the window, and the joules of the rest are not counted",
                                 std::min(100 * coverage, 99.9)));
    if (extent && (window.from < extent->from - 1s || window.to > extent->to))
      doubts.back() += fmt::format("; the rows run from {} to {}", format_time(extent->from), format_time(extent->to));
  }
  if (flaws.frames_lost > 0) doubts.push_back(fmt::format("about {} lost", count_of(flaws.frames_lost, "frame")));
  if (flaws.clipped > 0) {
    doubts.push_back(
        fmt::format("{} of some line clipped in or within a second of the window; their true watts are not known",
                    count_of(flaws.clipped, "reading")));
  }
  for (Warning& flaw : describe_flaws(flaws.events, window)) doubts.push_back(std::move(flaw.text));
  return doubts;
}

/// The markers that began the sections which are open just before `time`.
std::deque<Note> open_sections(const History& history, Time time) {
  constexpr auto longest_section = std::chrono::days(7);
  constexpr std::size_t most_open = 1000;
  std::deque<Note> open;
  history.for_each_note({time - longest_section, time - 1us}, [&](const Note& note) {
    if (note.event.edge == Event::Edge::begin) open.push_back(note);
    if (open.size() > most_open) open.pop_front();
    if (note.event.edge != Event::Edge::end) return;
    const auto ended = std::find_if(open.rbegin(), open.rend(), [&](const Note& begun) {
      return note.event.message.empty() || begun.event.message == note.event.message;
    });
    if (ended != open.rend()) open.erase(ended.base() - 1);
  });
  return open;
}

}  // namespace

std::optional<std::string> Call::parameter(std::string_view name) const {
  const auto found = target.query.find(name);
  return found == target.query.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Time> Call::time(std::string_view name) const try {
  const std::optional<std::string> text = parameter(name);
  if (!text) return std::nullopt;
  if (text == "now") return meter.now();
  const TimeSpec spec = TimeSpec::parse(*text);
  if (spec.base == TimeSpec::Base::epoch) return Time(spec.offset);
  if (!rows) throw HttpError(503, meter.name() + " has sent no rows yet");
  return (spec.base == TimeSpec::Base::first_row ? rows->from : rows->to) + spec.offset;
} catch (const InputError& error) {
  const bool may_lack_plus = parameter(name).value_or("").find(' ') != std::string::npos;
  throw InputError(fmt::format("{}: {}{}", name, error.what(), may_lack_plus ? "; in an address, + is %2B" : ""));
}

void answer_samples(const Call& call) {
  const Span window = window_of(call);
  SampleWriter writer(call, layouts_of(call, window));
  if (!call.reply.begin("text/csv; charset=utf-8")) return;
  Cursor cursor(call.meter.history(), window.from);
  for (bool is_first = true; cursor.position() < window.to; is_first = false) {
    const std::optional<Cursor::Piece> piece = cursor.next();
    if (!piece) break;
    if (piece->is_loss_damage) {
      call.meter.tell("warning: the store is damaged after " + format_time(piece->lost_after.value_or(Time{})));
    } else if (piece->lost_after && !is_first && call.meter.history().extent().value().from > piece->lost_after) {
      throw Error("its window was removed while it was being read");
    }
    const std::span<const Time> times = piece->batch.times;
    const auto rows = std::upper_bound(times.begin(), times.end(), window.to) - times.begin();
    writer.add(piece->layout, first_rows(piece->batch, static_cast<std::size_t>(rows)));
  }
  writer.finish();
}

void answer_energy(const Call& call) {
  const Span window = window_of(call);
  if (window.from == window.to) {
    throw InputError(call.parameter("to") ? "the window is empty"
                                          : fmt::format("the meter is {}, and has no row after {}",
                                                        name_of(call.meter.health().state), format_time(window.from)));
  }
  const std::vector<LayoutPtr> layouts = layouts_of(call, window);
  const std::vector<Line> lines = chosen_lines(call, layouts);
  const Block block = sum_window(call.meter.history(), window, lines);
  const double seconds = seconds_between(window.from, window.to);

  double joules = 0;
  double watts = 0;
  double least_coverage = 1;
  std::size_t index = 0;
  const std::string each_line = json_array(lines, [&](const Line& line) {
    const LineSum& sum = block.lines[index++];
    const double coverage = std::min(std::round(sum.seconds * 1e6) / std::round(seconds * 1e6), 1.0);
    joules += sum.joules;
    watts += sum.mean_watts();
    least_coverage = std::min(least_coverage, coverage);
    return fmt::format(
        R"({{"name":{},"line":{},"joules":{},"mean_watts":{},"least_watts":{},"peak_watts":{},"coverage":{}}})",
        json_string(line.name), line.number, json_number(sum.joules), json_number(sum.mean_watts()),
        json_number(sum.least_watts, 9), json_number(sum.most_watts, 9), json_number(coverage));
  });
  call.meter.history().store_notes();
  const Flaws flaws = flaws_in(call.meter.history(), window);
  std::vector<std::string> warnings = doubts_about(call, window, least_coverage, flaws);
  warnings.insert(warnings.end(), layouts.back()->setup.warnings.begin(), layouts.back()->setup.warnings.end());
  call.reply.send(
      200, json_type,
      fmt::format(R"({{"from":{},"to":{},"seconds":{},"joules":{},"mean_watts":{},"coverage":{},"rows":{},)"
                  R"("period_seconds":{},"frames_lost":{},"clipped":{},"lines":{},"warnings":{}}})"
                  "\n",
                  format_seconds(window.from), format_seconds(window.to), json_number(seconds), json_number(joules),
                  json_number(watts), json_number(least_coverage), block.rows, format_seconds(layouts.back()->period),
                  flaws.frames_lost, flaws.clipped, each_line, json_array(warnings, json_string)));
}

void answer_outline(const Call& call) {
  const double points = parse_number(call.parameter("points").value_or("1000")).value_or(0);
  if (points < 1 || points > most_points) throw InputError("points: expected a number from 1 to 10,000");
  const Span window = window_of(call);
  const std::vector<Line> lines = chosen_lines(call, layouts_of(call, window));
  const auto describe = [](const Block& block) {
    return fmt::format(R"({{"from":{},"to":{},"least_watts":{},"peak_watts":{},"watts":{}}})",
                       format_seconds(block.span.from), format_seconds(block.span.to),
                       json_number(block.whole_rows.least_watts, 7), json_number(block.whole_rows.most_watts, 7),
                       json_array(block.lines, [](const LineSum& sum) { return json_number(sum.mean_watts(), 7); }));
  };
  const std::vector<Block> pieces =
      outline_window(call.meter.history(), window, lines, static_cast<std::size_t>(points));
  call.reply.send(200, json_type,
                  fmt::format("{{\"lines\":{},\"pieces\":{}}}\n",
                              json_array(lines, [](const Line& line) { return json_string(line.name); }),
                              json_array(pieces, describe)));
}

void answer_events(const Call& call) {
  Span window = window_of(call);
  if (!call.parameter("to")) window.to = std::max(window.to, call.meter.now());
  std::string text;
  for (const LayoutPtr& layout : layouts_of(call, window))
    text += format_start(window.from, layout->setup, call.meter.port());
  call.meter.history().store_notes();
  if (call.parameter("sections").value_or("open") != "open") throw InputError("sections: expected open");
  if (call.parameter("sections")) {
    for (const Note& note : open_sections(call.meter.history(), window.from)) text += note.json;
  }
  if (!call.reply.begin(json_lines_type)) return;
  call.meter.history().for_each_note(window, [&](const Note& note) {
    if ((text += note.json).size() >= reply_piece_bytes) call.reply.write(std::exchange(text, {}));
  });
  call.reply.write(text);
  call.reply.end();
}

}  // namespace powermeter::service
