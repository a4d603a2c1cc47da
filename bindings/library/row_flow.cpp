#include "bindings/library/row_flow.hpp"

#include <filesystem>

#include <fmt/core.h>

#include "drivers/configuration/selection.hpp"
#include "drivers/recording/event_format.hpp"
#include "drivers/recording/event_reader.hpp"
#include "drivers/recording/log_paths.hpp"
#include "drivers/transport/port_name.hpp"

namespace powermeter {
namespace {

/// What the options say wins over the configuration, as flags do.
Options configured(Options options) {
  if (options.cycle) options.device_options["cycle"] = fmt::format("{}", to_seconds(*options.cycle));
  if (options.meter.empty() && options.config.empty()) return options;
  Settings given;
  const auto give = [&](const std::string& key, const std::string& value) {
    if (!value.empty()) given[key] = {value, key};
  };
  for (const auto& [key, value] : {std::pair{"device", options.device},
                                   {"port", options.port},
                                   {"lines", options.lines},
                                   {"calibration", options.calibration},
                                   {"quantities", options.quantities},
                                   {"usb_serial", options.usb_serial},
                                   {"inside", options.inside},
                                   {"apart", options.apart ? "true" : ""},
                                   {"baud", options.baud ? std::to_string(*options.baud) : ""},
                                   {"max_watts", options.max_watts ? fmt::format("{}", *options.max_watts) : ""}})
    give(key, value);
  for (const auto& [key, value] : options.device_options) give(key, value);
  if (options.latency != Options().latency) give("latency", fmt::format("{:.6f}s", to_seconds(options.latency)));
  const Selection selection = select_meter(Configuration::load(options.config), options.meter, given);
  for (const std::string& warning : selection.warnings) {
    if (options.on_event) options.on_event({.message = "warning: " + warning});
  }
  apply_settings(selection.settings, options);
  return options;
}

/// A program may change its working folder, and we go back to these paths after an outage or for a new part.
Options anchored(Options options) {
  if (PortName(options.port).is_path()) options.port = std::filesystem::absolute(options.port);
  for (std::string* path : {&options.output, &options.events, &options.capture}) {
    if (!path->empty() && *path != "-") *path = std::filesystem::absolute(*path);
  }
  return options;
}

Options for_source(Options options, EventMailbox& mailbox) {
  if (options.every) options.count.reset();
  options.on_event = [&mailbox, own = options.on_event,
                      is_recorded = PortName(options.port).is_recorded()](const Event& event) {
    // What is said of a recording is a reason to doubt its joules.
    if (event.type != Event::Type::notice || is_recorded) mailbox.post(event);
    if (own) own(event);
  };
  return options;
}

OpenStream open_until_stopped(const ResolvedSource& source) try {
  Flag stop;
  const std::stop_callback on_stop(source.options().stop, [&] { stop.raise(); });
  StreamExtras extras = source.extras();
  extras.stop = &stop;
  return open_stream(source.options(), extras);
} catch (const Interrupted&) {
  throw Error("the meter has been stopped");
}

}  // namespace

RowFlow::RowFlow(const Options& options)
    : options_(anchored(configured(options))),
      means_left_(options.every ? options.count : std::nullopt),
      resolved_(for_source(options_, mailbox_), 1, ResolvedSource::SimulatorIn::thread),
      stream_(open_until_stopped(resolved_)),
      lines_(stream_.schema.columns) {
  const Schema& schema = stream_.schema;
  if (options_.sum || options_.every) require_watts(schema, port_label(options_));
  if (options_.every) averager_.emplace(schema, checked_interval(schema, *options_.every), false);
  if (options_.sum) lines_.push_back({-1, "sum", std::nullopt});
  if (options_.output.empty()) return;
  const IfExists if_exists = options_.append ? IfExists::append : options_.force ? IfExists::replace : IfExists::refuse;
  const LogOptions file{options_.output, if_exists, options_.rotate_after, options_.rotate_bytes};
  RecorderOptions log{
      port_label(options_), {}, file, options_.events.empty() ? events_path_of(options_.output) : options_.events};
  refuse_shared_files({{"output", log.log.path}, {"events", log.events}, {"capture", options_.capture}},
                      {{"port", options_.port}, {"calibration", options_.calibration}});
  log.csv.raw = (options_.raw && !averager_) || !schema.has_values;
  log.csv.sum = options_.sum;
  log.csv.means = log.csv.covers = averager_.has_value();
  recorder_.emplace(schema, std::move(log), resolved_.options().on_event);
}

RowFlow::~RowFlow() {
  if (!recorder_ || !recorder_->is_open()) return;
  // The log gets the rows that had arrived, and its summary.
  stream_.source->stop();
  try {
    Rows frames;
    Rows rows;
    for (std::vector<Event> events; pull(frames, rows, events);) {
    }
  } catch (const std::exception&) {
    // The summary has it, if that could be written.
  }
}

bool RowFlow::start() {
  if (!stream_.source->start()) return false;
  if (recorder_ && !recorder_->is_open()) {
    if (stream_.is_live) sync_ = std::make_unique<DiskSync>();
    recorder_->open(stream_.source->began(), clock_members(stream_.source->clock_link()), sync_.get());
  }
  return true;
}

bool RowFlow::pull(Rows& frames, Rows& rows, std::vector<Event>& events) try {
  rows.clear();
  has_ended_ = has_ended_ || !start();
  if (has_ended_) return false;
  has_ended_ = !stream_.source->read(frames);
  if (has_ended_) frames.clear();
  mailbox_.collect(events);
  shape(frames.view(stream_.schema.width()), has_ended_, rows);
  if (!recorder_) return !has_ended_;
  for (const Event& event : events) recorder_->note(event);
  if (!events.empty()) recorder_->flush(stream_.source->now());
  if (has_ended_) finish_log({});
  return !has_ended_;
} catch (const Error& error) {
  // A meter that did not start may be tried again.
  if (recorder_ && recorder_->is_open() && !std::exchange(has_ended_, true)) {
    stream_.source->stop();
    mailbox_.collect(events);
    for (const Event& event : events) recorder_->note(event);
    finish_log(error.what());
  }
  throw;
}

bool RowFlow::mark(const std::string& name, Event::Edge edge, Time time) {
  constexpr std::size_t room = most_markers * 2 / 5;
  const std::size_t before = edge == Event::Edge::begin ? sections_++ : 0;
  if (before == room)
    resolved_.options().on_event({.message = "warning: the log gets only the first 200,000 sections"});
  if (before < room) mailbox_.post({.type = Event::Type::marker, .time = time, .message = name, .edge = edge});
  return before < room;
}

void RowFlow::shape(const Batch& frames, bool is_end, Rows& rows) {
  std::optional<Batch> means;
  if (averager_) means = is_end ? averager_->finish(stream_.setup.limits.duration) : averager_->add(frames);
  if (means && means_left_) {
    means = first_rows(*means, std::min<std::uint64_t>(*means_left_, means->rows()));
    if ((*means_left_ -= means->rows()) == 0) stream_.source->stop();
  }
  if (recorder_) recorder_->write(frames, means);
  if (gives_frames()) return;

  const Batch batch = means.value_or(frames);
  const std::size_t width = stream_.schema.width();
  rows.times.assign(batch.times.begin(), batch.times.end());
  for (std::size_t row = 0; row < batch.rows(); ++row) {
    const std::span<const double> values = batch.values.subspan(row * batch.columns, batch.columns);
    rows.values.insert(rows.values.end(), values.begin(), values.begin() + static_cast<std::ptrdiff_t>(width));
    if (options_.sum) rows.values.push_back(means ? values[width] : sum_(values));
  }
}

void RowFlow::finish_log(const std::string& failure) {
  recorder_->write_summary(stream_.source->now(), recorder_->count_losses(stream_.source->totals(), failure), {},
                           failure);
  if (sync_) sync_->close();
}

}  // namespace powermeter
