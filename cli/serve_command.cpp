#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <memory>

#include <fmt/core.h>

#include "cli/console.hpp"
#include "cli/meter_plans.hpp"
#include "cli/setters.hpp"
#include "cli/source_options.hpp"
#include "cli/stop_signals.hpp"
#include "drivers/base/text.hpp"
#include "drivers/base/text_decoder.hpp"
#include "drivers/transport/port_name.hpp"
#include "service/client/daemon_client.hpp"
#include "service/daemon/daemon.hpp"
#include "service/protocols/http/client.hpp"

namespace powermeter::cli {
namespace {

using namespace std::chrono_literals;

struct ServeArguments {
  MeterArguments source;
  std::vector<std::string> meters;
  std::string name;
  std::string token_file;
  std::string influx_token_file;
  std::set<std::string> given;  ///< Of the options that depend on another.
  service::DaemonOptions daemon;
};

std::string load_token(const std::string& file, const char* variable) {
  if (file.empty()) return service::token_from_environment(variable);
  return service::parse_token(decode_text(read_file(file, std::size_t{1} << 20U), file), file);
}

void settle_daemon(ServeArguments& arguments) {
  service::DaemonOptions& daemon = arguments.daemon;
  const auto require_for = [&](const std::string& option, bool is_there, std::string_view needed) {
    if (arguments.given.contains(option) && !is_there) throw InputError(fmt::format("{} needs {}", option, needed));
  };
  require_for("--keep", !daemon.store.empty(), "--store");
  require_for("--keep-size", !daemon.store.empty(), "--store");
  for (const char* const option : {"--keep-means", "--compress", "--backfill"})
    require_for(option, !daemon.store.empty(), "--store");
  require_for("--backfill", daemon.graphite || daemon.influx, "--graphite or --influx");
  require_for("--pmlib-watts", daemon.pmlib.has_value(), "--pmlib");
  require_for("--graphite-every", daemon.graphite.has_value(), "--graphite");
  require_for("--influx-every", daemon.influx.has_value(), "--influx");
  require_for("--influx-token-file", daemon.influx.has_value(), "--influx");

  if (!daemon.http && !daemon.pmlib) daemon.http = TcpAddress{{}, service::default_http_port};
  const auto is_v6 = [](const service::Network& network) { return !network.address.is_v4(); };
  const bool allows_v6 = std::any_of(daemon.allowed.begin(), daemon.allowed.end(), is_v6);
  for (std::optional<TcpAddress>* const address : {&daemon.http, &daemon.pmlib}) {
    if (*address && (*address)->host.empty())
      (*address)->host = daemon.allowed.empty() ? "127.0.0.1" : allows_v6 ? "::" : "0.0.0.0";
  }
  if (daemon.graphite && daemon.graphite->host.empty()) daemon.graphite->host = "127.0.0.1";
  if (daemon.host.empty()) daemon.host = short_host_name();
  daemon.token = load_token(arguments.token_file, service::token_variable);
  if (daemon.influx) daemon.influx_token = load_token(arguments.influx_token_file, "POWERMETER_INFLUX_TOKEN");
}

void announce(const service::Daemon& daemon, const service::DaemonOptions& options) {
  std::string addresses;
  if (daemon.http() != nullptr) addresses += fmt::format("http://{}/\n", daemon.http()->address().host_and_port());
  if (daemon.pmlib() != nullptr) addresses += fmt::format("pmlib {}\n", daemon.pmlib()->address().host_and_port());
  [[maybe_unused]] const bool is_anyone_reading = write_all(STDOUT_FILENO, addresses);
  for (const service::Listener* const listener : {daemon.http(), daemon.pmlib()}) {
    if (listener == nullptr || listener->is_on_loopback() == options.allowed.empty()) continue;
    say(fmt::format("warning: other hosts cannot use {}, since {}", listener->address().host_and_port(),
                    options.allowed.empty() ? "no --allow names them" : "it is on loopback; give only its port"));
  }
  if (daemon.pmlib() != nullptr && !options.token.empty() && !options.allowed.empty())
    say("warning: the token guards only HTTP; pmlib's protocol is open to every allowed host");
  if (options.store.empty()) say("with no --store, only the last minutes are kept");
}

void raise_descriptor_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

int run_serve(ServeArguments& arguments) {
  exit_on_stop_signals();
  settle_daemon(arguments);
  // Until there is a daemon to reload, there is nothing to do about it.
  static_cast<void>(std::signal(SIGHUP, SIG_IGN));
  raise_descriptor_limit();
  service::Daemon daemon(arguments.daemon,
                         [&] { return plan_meters(arguments.source, arguments.meters, arguments.name); });

  Flag stop;
  Flag is_over;
  const StopSignals signals(
      [&] {
        stop.raise();
        // A hung disk or name server must not keep us. The store is repaired at the next start.
        if (is_over.sleep(15s)) std::_Exit(failure);
      },
      [&] { daemon.ask_for_reload(); });
  announce(daemon, arguments.daemon);
  daemon.run(stop, say);
  is_over.raise();
  return success;
}

Setter set_interval(std::chrono::microseconds& target, std::chrono::microseconds unit, std::string_view expected) {
  return [&target, unit, expected](const std::string& text) {
    target = to_duration(text);
    if (target < unit || target > 24h || target % unit != 0us)
      throw InputError(fmt::format("expected {}, up to a day", expected));
  };
}

Command::Group access_options(ServeArguments& arguments) {
  service::DaemonOptions& daemon = arguments.daemon;
  return {
      "Clients",
      {
          {"--http", "HOST:PORT", "Serve HTTP here (default, unless --pmlib is given: port 6527)",
           [&](const std::string& text) { daemon.http = to_listening_address(text, service::default_http_port); }},
          {"--pmlib", "HOST:PORT", "Serve pmlib's protocol here; its usual port is 6526",
           [&](const std::string& text) { daemon.pmlib = to_listening_address(text, service::default_pmlib_port); }},
          {"--pmlib-watts", "TYPE", "double (default) or float, as the fork of its client expects",
           [&](const std::string& text) {
             if (text != "double" && text != "float") throw InputError("expected double or float");
             daemon.has_pmlib_floats = text == "float";
           }},
          {"--allow", "CIDR", "Let this network in too, such as 10.1.0.0/16; give it again for more",
           [&](const std::string& list) {
             for (const std::string_view text : split(list, ','))
               daemon.allowed.push_back(service::Network::parse(text));
           },
           true},
          {"--allow-host", "NAME",
           "Answer requests that call this machine so, such as by an alias; give it again for more",
           [&](const std::string& list) {
             for (const std::string_view name : split(list, ',')) {
               if (name.empty() || name.find_first_of("/* ") != std::string_view::npos)
                 throw InputError("expected a host's name, such as power.example.org");
               daemon.allowed_host_names.emplace_back(name);
             }
           },
           true},
          {"--token-file", "FILE", "HTTP needs the bearer token in this file (default: $POWERMETER_TOKEN)",
           set_text(arguments.token_file)},
      }};
}

/// A bare number would be seconds, which nobody means here.
template <typename Target>
Setter set_age(Target& target, Micros least) {
  return [&target, least](const std::string& text) {
    const Micros age = to_duration(text);
    if (parse_number(text).value_or(0) != 0 || age < least)
      throw InputError("expected a time with its unit, such as 30d");
    target = age;
  };
}

Command::Group store_options(service::DaemonOptions& daemon) {
  service::GivenRetention& retention = daemon.retention;
  return {"Store (it remembers its limits)",
          {
              {"--store", "DIR", "Keep every row here", set_text(daemon.store)},
              {"--compress", "", "Keep finished logs as .csv.zst, in about a seventh of the room",
               set_flag(daemon.compresses)},
              {"--keep", "TIME", "Thin rows that are older to one-second means (at first 30d)",
               set_age(retention.keep, 1s)},
              {"--keep-means", "TIME", "Remove means that are older; 0 keeps none (at first 1y)",
               set_age(retention.keep_means, 0s)},
              {"--keep-size", "SIZE", "Thin and remove the oldest rows to stay within this (at first 10GB)",
               [&](const std::string& text) {
                 retention.bytes = to_bytes(text).value_or(0);
                 if (retention.bytes < 100000) throw InputError("expected a size such as 50GB, of at least 100kB");
               }},
          }};
}

Command::Group push_options(ServeArguments& arguments) {
  service::DaemonOptions& daemon = arguments.daemon;
  return {"Push",
          {
              {"--graphite", "HOST:PORT", "Push means to carbon's plaintext port (default 2003)",
               [&](const std::string& text) { daemon.graphite = to_listening_address(text, 2003); }},
              {"--graphite-every", "TIME", "The finest step of its storage schema (default 60s)",
               set_interval(daemon.graphite_every, 1s, "whole seconds")},
              {"--influx", "URL", "Push line protocol, such as to http://db:8086/write?db=power",
               [&](const std::string& text) { daemon.influx = service::HttpUrl::parse_server(text); }},
              {"--influx-every", "TIME", "Push means over this interval (default: every row)",
               set_interval(daemon.influx_every, 1ms, "whole milliseconds")},
              {"--influx-token-file", "FILE", "Its token (default: $POWERMETER_INFLUX_TOKEN)",
               set_text(arguments.influx_token_file)},
              {"--backfill", "TIME", "A sink that is new to the store first gets this much of the past, such as 30d",
               set_age(daemon.backfill, 1s)},
              {"--host-name", "NAME", "What to call this machine there (default: its short name)",
               [&](const std::string& text) {
                 if (printable(text, 255) != text) throw InputError("expected one line of UTF-8, of up to 255 bytes");
                 daemon.host = text;
               }},
          }};
}

}  // namespace

Command serve_command() {
  const auto arguments = std::make_shared<ServeArguments>();
  Command::Group meter = source_options(arguments->source, arguments->meters);
  meter.title = "Meters (default: all of the configuration)";
  meter.options.push_back({"--name", "NAME", "What clients call the meter (default: its section, or its device)",
                           set_text(arguments->name)});
  std::vector groups{meter, access_options(*arguments), store_options(arguments->daemon), push_options(*arguments)};
  for (Command::Group& group : groups) {
    for (Command::Option& option : group.options) {
      option.set = [&given = arguments->given, name = option.names, set = option.set](const std::string& text) {
        given.insert(name);
        set(text);
      };
    }
  }
  return {"serve", "Read meters for a whole cluster: HTTP, pmlib, Prometheus, Graphite and InfluxDB", groups,
          "  powermeter serve --device ardupower sim --name demo\n"
          "  powermeter serve --store /var/lib/powermeter --http 6527 --pmlib 6526 --allow 10.1.0.0/16\n"
          "  powermeter serve --meter rack --graphite carbon:2003 --influx 'http://db:8086/write?db=power'",
          [arguments] { return run_serve(*arguments); }};
}

}  // namespace powermeter::cli
