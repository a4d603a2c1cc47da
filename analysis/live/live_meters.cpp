#include "analysis/live/live_meters.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "analysis/energy/line_choice.hpp"

namespace powermeter {
namespace {

using namespace std::chrono_literals;

// The clock may hold rows for 2 s, and a board that resets on opening needs up to 10.
constexpr auto patience_after_end = 3s;
constexpr auto patience_before_begin = 20s;

Event edge_marker(Time time, const std::string& label, Event::Edge edge) {
  return {.type = Event::Type::marker, .time = time, .message = label, .edge = edge};
}

}  // namespace

std::chrono::microseconds LiveMeters::LiveMeter::usual_delay() const {
  return request.options.latency + feed->stream().source->extra_delay() +
         std::chrono::microseconds(std::llround(3e6 * feed->stream().nominal_period_seconds));
}

LiveMeters::LiveMeters(const std::vector<LiveMeterRequest>& requests, std::string_view lines) {
  std::vector<OpenStream> streams;
  std::vector<OfferedLines> offer;
  for (const LiveMeterRequest& request : requests) {
    LiveMeter& meter = meters_.emplace_back();
    meter.request = request;
    meter.request.options.on_event = [&meter](const Event& event) { meter.mailbox.post(event); };
    meter.request.extras.keeps_host_time = requests.size() > 1;
    const OpenStream& stream = streams.emplace_back(open_stream(meter.request.options, meter.request.extras));
    if (!stream.is_live)
      throw InputError(request.port + " is a recording, and a command needs a live meter; see `powermeter report`");
    if (stream.setup.lines.front().quantity != Quantity::watts)
      throw InputError("--quantities must include W, since joules need watts");
    if (!stream.setup.has_watts()) {
      throw InputError(
          fmt::format("{} has no calibration, and joules need one; run `powermeter calibrate`, or give --calibration",
                      request.port));
    }
    warnings_.insert(stream.setup.warnings.begin(), stream.setup.warnings.end());
    offer.push_back({request.name, stream.setup.lines});
  }
  const std::vector<std::vector<std::size_t>> chosen = choose_lines(lines, offer);
  for (std::size_t index = 0; LiveMeter & meter : meters_) {
    const std::optional<LogOptions>& log = meter.request.log;
    if (!chosen[index].empty()) {
      meter.names = offer[index].names_of(chosen[index]);
      meter.feed =
          std::make_unique<MeterFeed>(std::move(streams[index]), chosen[index], log, meter.request.options.on_event);
      if (log) EventLog::check(events_path_of(log->path), log->if_exists);
    }
    ++index;
  }
  meters_.remove_if([](const LiveMeter& meter) { return !meter.feed; });
}

void LiveMeters::start(const std::string& channel) {
  listener_.emplace(
      channel,
      [this](Event marker) {
        marker.time = meters_.front().feed->stream().source->from_host_time(marker.time);
        marker_mail_.post(marker);
      },
      [this] {
        bool is_marked = false;
        for (const LiveMeter& meter : meters_) is_marked = meter.feed->stream().source->mark() || is_marked;
        if (!is_marked) meters_.front().mailbox.post({.message = std::string(no_hardware_marker)});
      });
  if (meters_.front().request.log) sync_ = std::make_unique<DiskSync>();
  try {
    for (std::size_t index = 0; LiveMeter & meter : meters_) {
      if (!folder().empty()) meter.feed->offer_rows(link_, index++);
    }
  } catch (const Error&) {
    // Few commands have sections of their own, and those will say that they get no watts.
  }
  for (LiveMeter& meter : meters_) meter.feed->start(sync_.get());
}

std::vector<MeterNames> LiveMeters::names() const {
  std::vector<MeterNames> names;
  for (const LiveMeter& meter : meters_) names.push_back(meter.names);
  return names;
}

std::vector<DaemonClock> LiveMeters::daemon_clocks() const {
  std::vector<DaemonClock> clocks;
  for (const LiveMeter& meter : meters_) {
    if (const auto link = meter.feed->stream().source->clock_link()) clocks.push_back({meter.request.port, *link});
  }
  return clocks;
}

std::vector<int> LiveMeters::mail_fds() const {
  std::vector<int> fds{marker_mail_.fd()};
  for (const LiveMeter& meter : meters_) fds.push_back(meter.mailbox.fd());
  return fds;
}

std::vector<Event> LiveMeters::handle_mail() {
  std::vector<Event> news;
  std::vector<Event> mail;
  marker_mail_.collect(mail);
  for (Event& marker : mail) follow(std::move(marker));
  for (LiveMeter& meter : meters_) {
    meter.mailbox.collect(mail);
    // Those that others give to a daemon are no part of this run, and could close its sections in the log.
    std::erase_if(mail, [](const Event& event) { return event.type == Event::Type::marker && !event.is_hardware; });
    for (const Event& event : mail) {
      if (is_loss(event)) losses_.push_back(Loss::of(event));
      if (is_flaw(event)) flaws_.push_back(event);
      if (event.cause == Event::Cause::log_removed) meter.log_gaps.push_back(event);
      const bool is_inside = open_ && event.time >= open_->span.from && event.time <= open_->span.to;
      if (event.is_hardware && is_inside && open_->markers.size() < most_markers) open_->markers.push_back(event);
    }
    news.insert(news.end(), mail.begin(), mail.end());
    if (meter.request.log) meter.unlogged.insert(meter.unlogged.end(), mail.begin(), mail.end());
    write_events(meter);
  }
  return news;
}

void LiveMeters::write_events(LiveMeter& meter) {
  if (!meter.request.log || meter.has_failed_events || !meter.feed->state().has_started) return;
  try {
    if (!meter.events) {
      meter.events.emplace(events_path_of(meter.request.log->path), meter.request.log->if_exists, sync_.get());
      const OpenStream& stream = meter.feed->stream();
      meter.events->add(
          format_start(stream.source->began(), stream.setup, meter.request.port, stream.source->clock_link()));
    }
    if (const std::optional<Event> gap = meter.events->start_again_if_lost(now())) {
      for (std::vector<Event>* const events : {&meter.unlogged, &meter.log_gaps, &flaws_}) events->push_back(*gap);
    }
    for (const Event& event : std::exchange(meter.unlogged, {})) meter.events->add(format_event(event));
    meter.events->flush();
  } catch (const Error& error) {
    meter.has_failed_events = true;
    if (failure_.empty()) failure_ = error.what();
  }
}

void LiveMeters::log(const Event& marker) {
  ++logged_markers_;
  for (LiveMeter& meter : meters_) {
    if (meter.request.log && !meter.has_failed_events) meter.unlogged.push_back(marker);
  }
}

void LiveMeters::follow(Event marker) {
  const bool is_inside = open_ && !open_->has_ended && open_->blocks.empty() && marker.time >= open_->span.from &&
                         marker.time <= open_->span.to;
  if (is_inside && marker.edge == Event::Edge::none) {
    if (open_->markers.size() < most_markers) open_->markers.push_back(marker);
    if (open_->markers.size() == most_markers)
      warnings_.insert("the results list only the first 500,000 markers of a run");
  } else if (is_inside) {
    const std::optional<Sections::Change> change = open_->sections.follow(marker);
    // In the log, a stray end with no label would close the run's own section.
    if (!change && marker.message.empty()) return;
    if (change) {
      const Sections::Section& section = open_->sections.all()[change->section];
      marker.message = section.name;
      if (change->is_span_edge && marker.edge == Event::Edge::begin)
        begin_span(1 + change->section, section.spans.back().from);
      if (change->is_span_edge && marker.edge == Event::Edge::end)
        end_span(1 + change->section, section.spans.back().to);
    }
  }
  if (is_inside) marker.message.insert(0, open_->prefix);
  log(marker);
}

bool LiveMeters::is_ready(Time since) {
  if (!failure_.empty()) throw Error(failure_);
  const Time time = now();
  bool is_all_sending = true;
  for (const LiveMeter& meter : meters_) {
    const MeterFeed::State state = meter.feed->state();
    if (!state.failure.empty()) throw Error(state.failure);
    if (state.rows >= 2 && state.last_row > std::max(since, time - meter.usual_delay() - 500ms)) continue;
    is_all_sending = false;
    if (!silent_since_ || !state.has_started) silent_since_ = time;
    if (time - *silent_since_ > patience_before_begin + meter.usual_delay()) {
      throw Error(
          fmt::format("{} has sent nothing for {:.0f} s", meter.request.port, seconds_between(*silent_since_, time)));
    }
  }
  if (is_all_sending) silent_since_.reset();
  return is_all_sending;
}

void LiveMeters::begin(const std::string& label, const std::string& prefix) {
  for (const LiveMeter& meter : meters_) {
    // A fitted time can lie a little ahead, and that row may have been accounted for.
    std::this_thread::sleep_for(
        std::clamp<std::chrono::microseconds>(meter.feed->state().last_row - now(), 0ms, 100ms));
  }
  const Time from = now();
  open_.emplace(Open{label, prefix, {from, Time::max()}});
  begin_span(0, from);
  log(edge_marker(from, label, Event::Edge::begin));
}

void LiveMeters::begin_baseline(std::chrono::microseconds duration) {
  begin("idle baseline", {});
  Open& open = open_.value();
  open.span.to = open.span.from + duration;
  end_span(0, open.span.to);
  double period = 0;
  for (const LiveMeter& meter : meters_) period = std::max(period, meter.feed->stream().nominal_period_seconds);
  open.blocks = Baseline::blocks_of(open.span, period);
  for (std::size_t window = 1; const Span& block : open.blocks) {
    begin_span(window, block.from);
    end_span(window++, block.to);
  }
}

void LiveMeters::end() {
  Open& open = open_.value();
  open.span.to = std::min(open.span.to, now());
  end_span(0, open.span.to);
  listener_.value().catch_up();
  std::vector<Event> markers;
  marker_mail_.collect(markers);
  for (Event& marker : markers) follow(std::move(marker));
  for (Event& marker : open.sections.missing_ends(open.span.to)) follow(std::move(marker));
  log(edge_marker(open.span.to, open.label, Event::Edge::end));
  open.has_ended = true;
}

bool LiveMeters::is_complete() {
  const Time end = open_.value().span.to;
  return std::all_of(meters_.begin(), meters_.end(), [&](LiveMeter& meter) {
    return meter.feed->has_passed(end) || meter.feed->state().has_ended ||
           now() > end + meter.usual_delay() + patience_after_end;
  });
}

Measurement LiveMeters::take() {
  Open open = std::exchange(open_, std::nullopt).value();
  Measurement run{open.span, take_window(0, seconds_between(open.span.from, open.span.to))};
  for (const Sections::Section& section : open.sections.all()) {
    run.sections.push_back(
        {section.name, section.spans.size(), take_window(1 + run.sections.size(), total_seconds(section.spans))});
  }
  for (std::string& warning : open.sections.warnings()) warnings_.insert(std::move(warning));
  try {
    add_program_sections(open, run);
  } catch (const Error& error) {
    warnings_.insert(std::string("the command's own sections are left out: ") + error.what());
  }
  run.markers = std::move(open.markers);
  std::stable_sort(run.markers.begin(), run.markers.end(),
                   [](const Event& a, const Event& b) { return a.time < b.time; });
  return run;
}

/// Those of the sections library, which come all at once when the command is over.
void LiveMeters::add_program_sections(const Open& open, Measurement& run) {
  std::vector<Event> markers = link_.take_markers();
  std::set<std::string> marked;
  for (const SectionFigures& section : run.sections) marked.insert(section.name);
  const Time boot = meters_.front().feed->stream().source->from_host_time(to_time(clock_.at(Nanos(0))));
  Sections sections;
  for (Event& marker : markers) {
    marker.time = std::clamp(boot + marker.time.time_since_epoch(), open.span.from, open.span.to);
    if (marked.contains(marker.message)) marker.message += " (in the program)";
    sections.follow(marker);
  }
  for (std::string& warning : sections.warnings()) warnings_.insert(std::move(warning));

  const std::size_t first = run.sections.size();
  for (const Sections::Section& section : sections.all())
    run.sections.push_back({section.name, section.spans.size(), {total_seconds(section.spans), {}, {}}});
  for (LiveMeter& meter : meters_) {
    for (std::size_t index = first; MeterFigures & figures : meter.feed->take_late(sections.all()))
      run.sections[index++].figures.meters.push_back(std::move(figures));
  }
  for (SectionFigures& section : std::span(run.sections).subspan(first)) add_up(section.figures);

  // The runs that are still to come need room for their own.
  if (meters_.front().request.log && logged_markers_ + markers.size() > most_markers * 4 / 5) {
    if (!markers.empty())
      warnings_.insert(
          "the log lacks the command's own sections of some runs, being near the limit of 500,000 markers");
    return;
  }
  for (Event& marker : markers) {
    marker.message.insert(0, open.prefix);
    log(marker);
  }
}

Baseline LiveMeters::take_baseline() {
  std::vector<Figures> blocks;
  for (const Span& block : open_.value().blocks)
    blocks.push_back(take_window(1 + blocks.size(), seconds_between(block.from, block.to)));
  Measurement whole = take();
  return Baseline::of(whole.span, std::move(whole.figures), blocks);
}

std::uint64_t LiveMeters::frames_lost(const Span& span) const {
  std::uint64_t frames = 0;
  for (const Loss& loss : losses_) frames += loss.frames_within(span.from, span.to);
  return frames;
}

std::string LiveMeters::finish() {
  listener_.reset();
  for (LiveMeter& meter : meters_) meter.feed->stream().source->stop();
  for (LiveMeter& meter : meters_) meter.feed->stop();
  handle_mail();
  const auto attempt = [&](auto step) {
    try {
      step();
    } catch (const Error& error) {
      if (failure_.empty()) failure_ = error.what();
    }
  };
  for (LiveMeter& meter : meters_) {
    const MeterFeed::State state = meter.feed->state();
    if (failure_.empty()) failure_ = state.failure;
    if (!meter.events) continue;
    Totals totals = meter.feed->stream().source->totals();
    if (const std::uint64_t unwritten = state.rows - meter.feed->rows_logged()) {
      const Event gap =
          unwritten_rows(state.last_logged.value_or(meter.feed->stream().source->began()), unwritten, state.failure);
      count_loss(gap, totals);
      meter.events->add(format_event(gap));
    }
    const std::uint64_t rows = meter.feed->rows_logged() - count_losses(meter.log_gaps, totals);
    meter.events->add(format_summary(now(), totals, rows, state.warnings, state.failure));
    attempt([&] { meter.events.value().flush(); });
  }
  if (sync_) attempt([&] { sync_->close(); });
  return failure_;
}

void LiveMeters::begin_span(std::size_t window, Time from) {
  for (LiveMeter& meter : meters_) meter.feed->begin_span(window, from);
}

void LiveMeters::end_span(std::size_t window, Time to) {
  for (LiveMeter& meter : meters_) meter.feed->end_span(window, to);
}

Figures LiveMeters::take_window(std::size_t window, double seconds) {
  Figures figures{seconds, {}, {}};
  for (LiveMeter& meter : meters_) figures.meters.push_back(meter.feed->take(window, seconds));
  add_up(figures);
  return figures;
}

}  // namespace powermeter
