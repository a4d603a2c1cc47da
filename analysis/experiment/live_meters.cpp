#include "analysis/experiment/live_meters.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "analysis/logs/logged_runs.hpp"
#include "analysis/results/method.hpp"
#include "drivers/meters/devices.hpp"
#include "drivers/transport/usb_adapter.hpp"

namespace powermeter {
namespace {

using namespace std::chrono_literals;

// The clock may hold rows for 2 s, and a board that resets on opening needs up to 10.
constexpr auto timeout_after_end = 3s;
constexpr auto timeout_before_begin = 20s;

Event edge_marker(Time time, const std::string& label, Event::Edge edge) {
  return {.type = Event::Type::marker, .time = time, .message = label, .edge = edge};
}

}  // namespace

std::chrono::microseconds LiveMeters::LiveMeter::usual_delay() const {
  return request.options.latency + feed->stream().source->extra_delay() + 3 * feed->stream().schema.period();
}

LiveMeters::LiveMeters(const std::vector<LiveMeterRequest>& requests, std::string_view lines,
                       const DeclaredOverlap& declared) {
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
    require_watts(stream.schema, request.port);
    for (const std::string& warning : stream.schema.warnings) add_if_new(warnings_, {"sensor", warning});
    offer.push_back({request.name, stream.schema.columns, request.name, request.name});
    offer.back().reach = reach_of(stream.schema.device);
  }
  std::vector<std::vector<std::size_t>> chosen = choose_lines(lines, offer);
  const Overlap overlap = find_overlap(offer, chosen, declared);
  warnings_.insert(warnings_.end(), overlap.warnings.begin(), overlap.warnings.end());
  for (std::size_t index = 0; LiveMeter & meter : meters_) {
    std::optional<RecorderOptions> log;
    if (const std::optional<LogOptions>& file = meter.request.log)
      log = {meter.request.port, {}, *file, events_path_of(file->path)};
    if (!chosen[index].empty()) {
      meter.names = overlap.meters[index];
      meter.feed = std::make_unique<MeterFeed>(std::move(streams[index]), chosen[index], meter.names.summed_lines(),
                                               log, meter.request.options.on_event);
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
      if (!folder().empty()) meter.feed->offer_rows(link_, index++, meter.names);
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

Json LiveMeters::describe() const {
  Json meters = Json::array();
  for (const LiveMeter& meter : meters_) {
    const Schema& schema = meter.feed->stream().schema;
    const std::optional<UsbAdapter> adapter = usb_adapter_of(meter.request.options.port);
    Json start = Json::parse("{" + schema.origin + "}");
    start.update({{"port", meter.request.port},
                  {"period_seconds", schema.period_seconds},
                  {"identity", text_or_null(meter.feed->stream().source->identity())},
                  {"serial", text_or_null(adapter ? adapter->serial : meter.request.options.usb_serial)}});
    meters.push_back(describe_meter_for_method(meter.request.name, start));
  }
  return meters;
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
      if (is_data_fault(event)) faults_.push_back(event);

      const bool is_inside = open_ && event.time >= open_->span.from && event.time <= open_->span.to;
      if (event.is_hardware && is_inside && open_->markers.size() < most_markers) open_->markers.push_back(event);
    }
    news.insert(news.end(), mail.begin(), mail.end());
    mail.insert(mail.begin(), unlogged_.begin(), unlogged_.end());
    meter.feed->log(mail);
  }
  unlogged_.clear();
  return news;
}

void LiveMeters::log(const Event& marker) {
  ++logged_markers_;
  if (meters_.front().request.log) unlogged_.push_back(marker);
}

void LiveMeters::follow(Event marker) {
  const bool is_inside = open_ && !open_->has_ended && open_->blocks.empty() && marker.time >= open_->span.from &&
                         marker.time <= open_->span.to;
  if (is_inside && marker.edge == Event::Edge::none) {
    if (open_->markers.size() < most_markers) open_->markers.push_back(marker);
    if (open_->markers.size() == most_markers)
      add_if_new(warnings_, {"markers_left_out", "the results list only the first 500,000 markers of a run"});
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
  const Time time = now();
  bool is_all_sending = true;
  for (const LiveMeter& meter : meters_) {
    const MeterFeed::State state = meter.feed->state();
    if (!state.failure.empty()) throw Error(state.failure);
    if (state.rows >= 2 && state.last_row > std::max(since, time - meter.usual_delay() - 500ms)) continue;
    is_all_sending = false;
    if (!silent_since_ || !state.has_started) silent_since_ = time;
    if (time - *silent_since_ > timeout_before_begin + meter.usual_delay()) {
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
  end_rows();
  open_.emplace(Open{label, prefix, {from, Time::max()}});
  begin_span(0, from);
  log(edge_marker(from, label, Event::Edge::begin));
}

void LiveMeters::begin_baseline(std::chrono::microseconds duration) {
  begin(std::string(baseline_label), {});
  Open& open = open_.value();
  open.span.to = open.span.from + duration;
  end_span(0, open.span.to);
  double period = 0;
  for (const LiveMeter& meter : meters_) period = std::max(period, meter.feed->stream().schema.period_seconds);
  open.blocks = Baseline::blocks_of(open.span, period);
  for (std::size_t window = 1; const Span& block : open.blocks) {
    begin_span(window, block.from);
    end_span(window++, block.to);
  }
}

void LiveMeters::end() {
  Open& open = open_.value();
  open.span.to = std::min(open.span.to, now());
  end_rows();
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
           now() > end + meter.usual_delay() + timeout_after_end;
  });
}

Measurement LiveMeters::take() {
  Open open = std::exchange(open_, std::nullopt).value();
  Measurement run{open.span, take_window(0, seconds_between(open.span.from, open.span.to))};
  for (const Sections::Section& section : open.sections.all()) {
    run.sections.push_back(
        {section.name, section.spans.size(), take_window(1 + run.sections.size(), total_seconds(section.spans))});
  }
  for (Warning& warning : open.sections.warnings()) add_if_new(warnings_, std::move(warning));
  try {
    add_program_sections(open, run);
  } catch (const Error& error) {
    add_if_new(warnings_, {"section", std::string("the command's own sections are left out: ") + error.what()});
  }
  run.markers = std::move(open.markers);
  std::stable_sort(run.markers.begin(), run.markers.end(), is_earlier);
  return run;
}

/// Those of the sections library, which come all at once when the command is over.
void LiveMeters::add_program_sections(const Open& open, Measurement& run) {
  bool was_killed = false;
  std::vector<Event> markers = link_.take_markers(was_killed);
  if (was_killed)
    add_if_new(warnings_, {"section",
                           "the command was killed, so those of its own sections that were open count up to its end, "
                           "and those with over 1,000 calls are left out"});
  std::set<std::string> marked;
  for (const SectionFigures& section : run.sections) marked.insert(section.name);
  const Micros boot =
      meters_.front().feed->stream().source->from_host_time(to_time(clock_.at(Nanos(0)))).time_since_epoch();
  Sections sections;
  for (Event& marker : markers) {
    marker.time = std::clamp(marker.time, open.span.from - boot, open.span.to - boot);
    if (marked.contains(marker.message)) marker.message += " (in the program)";
    sections.follow(marker);
    marker.time += boot;
  }
  for (Warning& warning : sections.warnings()) add_if_new(warnings_, std::move(warning));
  for (Event& marker : sections.missing_ends(open.span.to - boot)) {
    sections.follow(marker);
    markers.emplace_back(std::move(marker)).time += boot;
  }
  if (sections.all().empty()) return;

  std::vector<std::vector<MeterFigures>> of_sections(sections.all().size());
  for (LiveMeter& meter : meters_) {
    for (std::size_t index = 0; MeterFigures & figures : meter.feed->take_late(sections.all()))
      of_sections[index++].push_back(std::move(figures));
  }
  for (std::size_t index = 0; const Sections::Section& section : sections.all())
    run.sections.push_back({section.name, section.spans.size(),
                            Figures::of(std::move(of_sections[index++]), total_seconds(section.spans), names())});

  // The runs that are still to come need room for their own.
  if (meters_.front().request.log && logged_markers_ + markers.size() > most_markers * 4 / 5) {
    add_if_new(warnings_,
               {"markers_left_out",
                "the log lacks the command's own sections of some runs, being near the limit of 500,000 markers"});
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
  // The first look may find that a file was removed, and the second logs that.
  handle_mail();
  handle_mail();
  std::string failure;
  for (LiveMeter& meter : meters_) {
    meter.feed->finish_log();
    if (failure.empty()) failure = meter.feed->state().failure;
  }
  try {
    if (sync_) sync_->close();
  } catch (const Error& error) {
    if (failure.empty()) failure = error.what();
  }
  return failure;
}

void LiveMeters::end_rows() {
  for (LiveMeter& meter : meters_) meter.feed->stream().source->end_row();
}

void LiveMeters::begin_span(std::size_t window, Time from) {
  for (LiveMeter& meter : meters_) meter.feed->begin_span(window, from);
}

void LiveMeters::end_span(std::size_t window, Time to) {
  for (LiveMeter& meter : meters_) meter.feed->end_span(window, to);
}

Figures LiveMeters::take_window(std::size_t window, double seconds) {
  std::vector<MeterFigures> figures;
  for (LiveMeter& meter : meters_) figures.push_back(meter.feed->take(window, seconds));
  return Figures::of(std::move(figures), seconds, names());
}

}  // namespace powermeter
