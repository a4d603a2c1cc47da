#include "service/daemon/daemon.hpp"

#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>

#include "drivers/base/temporary.hpp"
#include "drivers/base/text.hpp"
#include "drivers/configuration/configuration.hpp"
#include "service/store/index.hpp"

namespace powermeter::service {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t history_bytes = std::size_t{32} << 20U;

/// With several meters, one that is set up wrongly is only reported. Throws if none could be served.
void check_plans(const std::vector<MeterPlan>& plans) {
  std::string faults;
  for (const MeterPlan& plan : plans) {
    try {
      plan.check();
      return;
    } catch (const InputError& error) {
      if (plans.size() == 1) throw;
      faults += fmt::format("\n  {}: {}", plan.name, error.what());
    }
  }
  throw InputError("no meter can be served:" + faults);
}

void check_names(const DaemonOptions& options) {
  std::map<std::string, std::string> taken;
  for (const MeterPlan& plan : options.meters) {
    check_meter_name(plan.name);
    const std::string key = options.graphite ? graphite_name(plan.name) : plan.name;
    if (const auto [other, is_new] = taken.emplace(to_lower(key), plan.name); !is_new) {
      throw InputError(fmt::format("the meters '{}' and '{}' would have one name{}; rename one", other->second,
                                   plan.name, options.graphite ? " in Graphite" : ""));
    }
  }
}

}  // namespace

void check_meter_name(std::string_view name) {
  constexpr std::size_t longest_name_bytes = 64;
  if (name.size() > longest_name_bytes || printable(name, name.size()) != name || trim(name) != name ||
      name.find_first_not_of('.') == std::string_view::npos) {
    throw InputError(
        fmt::format("'{}' will not do as a meter's name: use one line of UTF-8, of up to 64 bytes", printable(name)));
  }
}

Daemon::Daemon(DaemonOptions options) : options_(std::move(options)), daemon_{options_.host, {}} {
  check_plans(options_.meters);
  check_names(options_);
  std::vector<std::pair<std::unique_ptr<Sink>, std::chrono::microseconds>> sinks;
  if (options_.graphite)
    sinks.emplace_back(make_graphite_sink(*options_.graphite, daemon_.host), options_.graphite_every);
  if (options_.influx) {
    sinks.emplace_back(make_influx_sink(*options_.influx, options_.influx_token, daemon_.host), options_.influx_every);
  }
  const auto listen = [&](std::string_view protocol, const std::optional<TcpAddress>& address) {
    try {
      auto listener = address ? std::make_unique<Listener>(*address, options_.allowed, sink_) : nullptr;
      if (listener) daemon_.listeners.emplace_back(protocol, listener.get());
      return listener;
    } catch (const Error& error) {
      throw Error(fmt::format("{}; is a daemon running already? --{} names another port", error.what(), protocol));
    }
  };
  http_ = listen("http", options_.http);
  pmlib_ = listen("pmlib", options_.pmlib);
  add_meters();
  for (auto& [sink, every] : sinks) daemon_.pushers.emplace_back(std::move(sink), every, daemon_.meters, sink_);
  api_.emplace(daemon_, options_.token);
  pmlib_server_.emplace(daemon_.meters,
                        PmlibServer::Settings{daemon_.host, temporary_folder(), options_.has_pmlib_floats});
}

void Daemon::add_meters() {
  const std::size_t count = options_.meters.size();
  // Retention removes whole segments, so each is a small part of what is kept.
  SegmentLimits limits;
  limits.length = std::min(limits.length, options_.keep / 10);
  limits.bytes = std::min(limits.bytes, options_.keep_bytes / (10 * count));
  for (MeterPlan& plan : options_.meters) {
    const EventSink tell = [this, name = plan.name](const Event& event) {
      sink_({.message = name + ": " + event.message});
    };
    std::unique_ptr<Store> store;
    if (!options_.store.empty()) {
      store = std::make_unique<Store>(options_.store + "/" + percent_encode(plan.name), plan.port, limits, tell);
      stores_.push_back(store.get());
    }
    plan.extras.clock = daemon_.clock;
    daemon_.meters.emplace_back(plan, std::move(store), history_bytes / count, tell);
  }
}

void Daemon::run(const Flag& stop, const std::function<void(const std::string&)>& say) {
  const auto pass_messages = [&] {
    std::vector<Event> messages;
    messages_.collect(messages);
    for (const Event& message : messages) say(message.message);
  };
  for (ServedMeter& meter : daemon_.meters) meter.start();
  for (Pusher& pusher : daemon_.pushers) pusher.start();
  if (http_) {
    http_->start([this](Peer& peer) {
      serve_http(peer, [this](const HttpMessage& request, Reply& reply) { api_.value().answer(request, reply); });
    });
  }
  if (pmlib_) pmlib_->start([this](Peer& peer) { pmlib_server_.value().serve(peer); });

  while (stop.wait(messages_.fd(), POLLIN, stores_.empty() ? forever : 1s) != Flag::Woken::by_flag) {
    pass_messages();
    tidy();
  }
  for (ServedMeter& meter : daemon_.meters) meter.stop();
  for (ServedMeter& meter : daemon_.meters) meter.join();
  for (Pusher& pusher : daemon_.pushers) pusher.finish();
  http_.reset();
  pmlib_.reset();
  daemon_.pushers.clear();
  pass_messages();
}

void Daemon::tidy() {
  // A meter that is down adds no rows, with which its events would be stored.
  for (ServedMeter& meter : daemon_.meters) {
    if (meter.health().state == ServedMeter::State::down) meter.history().store_events();
  }
  apply_retention(stores_, daemon_.now() - options_.keep, options_.keep_bytes);
  // Indexes that are missing are made a little at a time, so that messages and the end need not wait.
  const Nanos deadline = boot_time() + 500ms;
  for (bool has_more = true; has_more && boot_time() < deadline;) {
    has_more = false;
    for (const ServedMeter& meter : daemon_.meters) {
      try {
        has_more = extend_an_index(meter.history()) || has_more;
      } catch (const Error&) {
        // Answers are only slower, and the store tells of a disk that fails.
      }
    }
  }
}

}  // namespace powermeter::service
