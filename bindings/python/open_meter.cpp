#include "bindings/python/open_meter.hpp"

#include <fmt/core.h>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/configuration/selection.hpp"
#include "drivers/meters/devices.hpp"
#include "drivers/transport/port_name.hpp"

namespace powermeter::python {
namespace {

/// As `--meter` would take it, and not PORT.
bool is_name(const std::string& source) {
  return is_host_device(source) || (PortName(source).is_absent() && source.find_first_of("/:.") == std::string::npos);
}

template <typename Value>
Value checked(const std::optional<Value>& value, const std::string& key, const std::string& text) {
  if (!value) throw InputError(fmt::format("{}: cannot read '{}'", key, printable(text)));
  return *value;
}

/// Returns false for a key that a configuration may have too.
bool set_own_option(Options& options, const std::string& key, const std::string& text) {
  const std::map<std::string_view, bool*> flags{{"raw", &options.raw},       {"sum", &options.sum},
                                                {"wait", &options.wait},     {"force", &options.force},
                                                {"append", &options.append}, {"reconnect", &options.reconnect}};
  const std::map<std::string_view, std::string*> paths{{"output", &options.output}, {"capture", &options.capture}};
  if (flags.contains(key)) {
    *flags.at(key) = is_yes(text);
  } else if (paths.contains(key)) {
    *paths.at(key) = text;
  } else if (key == "duration" || key == "every") {
    (key == "every" ? options.every : options.duration) = checked(parse_duration(text), key, text);
  } else if (key == "buffer") {
    options.buffer = checked(parse_duration(text), key, text);
  } else if (key == "count") {
    options.count = checked(parse_integer<std::uint64_t>(text), key, text);
  } else if (key == "rate") {
    options.rate = checked(parse_number(text), key, text);
  } else {
    return false;
  }
  return true;
}

}  // namespace

Options options_of(const std::string& source, std::map<std::string, std::string> given,
                   const std::function<void(const Event&)>& on_event) {
  Options options{.on_event = on_event};
  MeterArguments arguments{{}, is_name(source) ? source : "", given["config"]};
  given.erase("config");
  if (!source.empty() && arguments.meter.empty()) given["port"] = source;
  for (const auto& [key, text] : given) {
    if (!set_own_option(options, key, text)) arguments.flags[key] = {text, key};
  }
  const Selection selection = arguments.select();
  for (const std::string& warning : selection.warnings) on_event({.message = "warning: " + warning});
  apply_settings(selection.settings, options);
  return options;
}

Meter open_meter(const Options& options) {
  Meter meter(options);
  try {
    const std::stop_callback on_stop(options.stop, [&] { meter.stop(); });
    // A recording waits for whoever wants its rows.
    if (meter.start() && !PortName(options.port).is_recorded()) static_cast<void>(meter.measure());
  } catch (const InputError& error) {
    if (error.code() != "no_watts") throw;
  }
  return meter;
}

}  // namespace powermeter::python
