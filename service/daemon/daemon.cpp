#include "service/daemon/daemon.hpp"

#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>

#include "drivers/base/temporary.hpp"
#include "drivers/base/text.hpp"
#include "drivers/configuration/configuration.hpp"
#include "service/daemon/wall_clock_watch.hpp"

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

}  // namespace

void check_meter_name(std::string_view name) {
  constexpr std::size_t longest_name_bytes = 64;
  if (name.size() > longest_name_bytes || printable(name, name.size()) != name || trim(name) != name ||
      name.find_first_not_of('.') == std::string_view::npos) {
    throw InputError(
        fmt::format("'{}' will not do as a meter's name: use one line of UTF-8, of up to 64 bytes", printable(name)));
  }
}

Daemon::Daemon(DaemonOptions options, Planner plan_meters)
    : options_(std::move(options)), plan_meters_(std::move(plan_meters)), daemon_{options_.host} {
  const std::vector<MeterPlan> plans = plans_with_good_names();
  check_plans(plans);
  std::vector<std::pair<std::unique_ptr<Sink>, Micros>> sinks;
  if (options_.graphite)
    sinks.emplace_back(make_graphite_sink(*options_.graphite, daemon_.host), options_.graphite_every);
  if (options_.influx)
    sinks.emplace_back(make_influx_sink(*options_.influx, options_.influx_token, daemon_.host), options_.influx_every);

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

  if (!options_.store.empty())
    daemon_.housekeeper.emplace(daemon_.meters, daemon_.clock, daemon_.spools, options_.compresses, sink_);
  share_room(find_or_add(plans));
  for (auto& [sink, every] : sinks)
    daemon_.pushers.emplace_back(std::move(sink), every, options_.backfill, daemon_.meters, sink_);
  if (options_.http) options_.allowed_host_names.push_back(options_.http->host);
  api_.emplace(daemon_, Api::Access{options_.token, options_.allowed_host_names, !options_.allowed.empty()});
  pmlib_server_.emplace(daemon_.meters, daemon_.spools,
                        PmlibServer::Settings{daemon_.host, temporary_folder(), options_.has_pmlib_floats});
}

std::vector<MeterPlan> Daemon::plans_with_good_names() {
  std::vector<MeterPlan> plans = plan_meters_();
  std::map<std::string, std::string> taken;
  std::string fault;
  std::erase_if(plans, [&](const MeterPlan& plan) {
    try {
      check_meter_name(plan.name);
      const auto [other, is_new] =
          taken.emplace(to_lower(options_.graphite ? graphite_name(plan.name) : plan.name), plan.name);
      if (is_new) return false;
      throw InputError(fmt::format("the meters '{}' and '{}' would have one name{}; rename one", other->second,
                                   plan.name, options_.graphite ? " in Graphite" : ""));
    } catch (const InputError& error) {
      fault = error.what();
      tell("warning: a meter is left out: " + fault);
      return true;
    }
  });
  if (plans.empty()) throw InputError(fault);
  return plans;
}

/// Those that are new are not started yet.
std::vector<ServedMeter*> Daemon::find_or_add(const std::vector<MeterPlan>& plans) {
  std::vector<ServedMeter*> meters;
  for (const MeterPlan& plan : plans) {
    ServedMeter* meter = find_meter(daemon_.meters.all(), plan.name);
    if (meter == nullptr) {
      const EventSink tell_of_it = [this, name = plan.name](const Event& event) { tell(name + ": " + event.message); };
      auto store = options_.store.empty() ? nullptr
                                          : std::make_unique<Store>(options_.store + "/" + percent_encode(plan.name),
                                                                    plan.port, SegmentLimits{}, tell_of_it);
      meter = &daemon_.meters.add(std::make_unique<ServedMeter>(plan, std::move(store), daemon_.clock, sink_));
    }
    meters.push_back(meter);
  }
  return meters;
}

/// Makes these the meters that are served.
void Daemon::share_room(const std::vector<ServedMeter*>& meters) {
  std::vector<std::string> folders;
  for (ServedMeter* const meter : meters) {
    meter->history().set_memory(history_bytes / meters.size());
    if (const Store* const store = meter->history().store()) folders.push_back(store->folder());
  }
  const Retention retention = settle_retention(folders, options_.retention, daemon_.clock.now(), sink_);
  daemon_.spools.most = retention.bytes / 5;
  if (daemon_.housekeeper) daemon_.housekeeper->set_retention(retention);

  // Whole segments are removed, so each is a small part of what is kept.
  SegmentLimits limits;
  limits.length = std::min(limits.length, retention.keep / 10);
  limits.bytes = std::min(limits.bytes, retention.bytes / (10 * meters.size()));
  for (ServedMeter* const meter : meters) {
    if (Store* const store = meter->history().store()) store->configure(meter->port(), limits);
  }
  daemon_.meters.set_served(meters);
}

void Daemon::reload() try {
  const std::vector<MeterPlan> plans = plans_with_good_names();
  const std::vector<ServedMeter*> wanted = find_or_add(plans);
  std::vector<ServedMeter*> leaving = daemon_.meters.served();
  for (std::size_t index = 0; index < plans.size(); ++index) {
    ServedMeter& meter = *wanted[index];
    bool stays = meter.fingerprint() == plans[index].fingerprint;
    try {
      if (!stays && meter.health().state == ServedMeter::State::streaming) plans[index].check();
    } catch (const InputError& error) {
      // A slip in the file must not cost the rows of a meter that works.
      meter.tell(fmt::format("warning: it goes on with its old settings: {}", error.what()));
      stays = true;
    }
    if (stays) std::erase(leaving, &meter);
  }

  // All stop before any starts, since two may have swapped their ports.
  for (ServedMeter* const meter : leaving) meter->stop();
  for (ServedMeter* const meter : leaving) {
    meter->join();
    if (find_meter(wanted, meter->name()) == nullptr) meter->retire();
  }
  std::vector<ServedMeter*> starting;
  for (std::size_t index = 0; index < plans.size(); ++index) {
    if (!wanted[index]->is_started()) starting.emplace_back(wanted[index])->set_plan(plans[index]);
  }
  share_room(wanted);
  for (ServedMeter* const meter : starting) meter->start();
  tell(fmt::format("reloaded; {} of {} went on undisturbed", wanted.size() - starting.size(),
                   count_of(wanted.size(), "meter")));
} catch (const Error& error) {
  tell(fmt::format("warning: nothing is reloaded: {}", error.what()));
}

void Daemon::ask_for_reload() {
  is_reload_due_ = true;
  messages_.ring();
}

void Daemon::run(const Flag& stop, const std::function<void(const std::string&)>& say) {
  const auto pass_messages = [&] {
    std::vector<Event> messages;
    messages_.collect(messages);
    for (const Event& message : messages) {
      if (!message.message.empty()) say(message.message);
    }
  };
  for (ServedMeter* const meter : daemon_.meters.served()) meter->start();
  for (Pusher& pusher : daemon_.pushers) pusher.start();
  if (daemon_.housekeeper) daemon_.housekeeper->start();
  if (http_) {
    http_->start([this](Peer& peer) {
      serve_http(peer, [&](const HttpMessage& request, Reply& reply) {
        api_.value().answer(request, peer.own_address, reply);
      });
    });
  }
  if (pmlib_) pmlib_->start([this](Peer& peer) { pmlib_server_.value().serve(peer); });

  // Meters that stream tell of a step at once. The timeout is for when none does.
  WallClockWatch wall_clock(daemon_.clock, daemon_.meters, sink_);
  while (stop.wait(messages_.fd(), POLLIN, 2s) != Flag::Woken::by_flag) {
    pass_messages();
    wall_clock.look();
    if (is_reload_due_.exchange(false)) reload();
  }

  for (ServedMeter* const meter : daemon_.meters.all()) meter->stop();
  for (ServedMeter* const meter : daemon_.meters.all()) {
    meter->join();
    meter->history().close();
  }
  if (daemon_.housekeeper) daemon_.housekeeper->stop();
  for (Pusher& pusher : daemon_.pushers) pusher.finish();
  http_.reset();
  pmlib_.reset();
  daemon_.pushers.clear();
  pass_messages();
}

}  // namespace powermeter::service
