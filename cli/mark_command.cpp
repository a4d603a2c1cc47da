#include <memory>

#include <powermeter/error.hpp>

#include "cli/console.hpp"
#include "cli/setters.hpp"
#include "drivers/recording/marker_channel.hpp"
#include "drivers/stream/input.hpp"
#include "service/client/daemon_client.hpp"

namespace powermeter::cli {
namespace {

struct MarkArguments {
  Nanos issued = boot_time();
  std::string label;
  std::string daemon;
  bool begins = false;
  bool ends = false;
  bool asks_hardware = false;
};

void mark_at_daemon(const MarkArguments& arguments, Event::Edge edge) {
  const Flag never;
  const HostClock clock;
  service::DaemonClient client(service::MeterAddress::parse(arguments.daemon), never);
  const Event marker{.type = Event::Type::marker,
                     .time = to_time(clock.at(arguments.issued)) + client.measure_clock(clock, 3).offset,
                     .message = arguments.label,
                     .edge = edge,
                     .is_hardware = arguments.asks_hardware};
  if (!client.post_markers({&marker, 1}) && arguments.asks_hardware) say(no_hardware_marker);
}

int run_mark(const MarkArguments& arguments) {
  if (arguments.begins && arguments.ends) throw InputError("give either --begin or --end");
  if (arguments.label.empty() && !arguments.ends) throw InputError("give a LABEL");
  const Event::Edge edge = arguments.begins ? Event::Edge::begin
                           : arguments.ends ? Event::Edge::end
                                            : Event::Edge::none;
  if (!arguments.daemon.empty()) {
    mark_at_daemon(arguments, edge);
    return success;
  }
  if (send_marker(arguments.label, edge, arguments.issued, arguments.asks_hardware) > 0) return success;
  throw Error(
      "nothing took the marker; it needs a `powermeter run` around it, or a `powermeter stream -o FILE` of the "
      "same user on this machine, or --daemon");
}

}  // namespace

Command mark_command() {
  const auto arguments = std::make_shared<MarkArguments>();
  const auto set_label = [&label = arguments->label](const std::string& text) {
    check_label(text);
    label = text;
  };
  return {"mark",
          "Mark a moment or a section, under `run`, beside `stream` or at a daemon",
          {{"Marker",
            {
                {"[LABEL]", "LABEL", "What happens now, or the section's name", set_label},
                {"--begin", "", "Begin a section", set_flag(arguments->begins)},
                {"--end", "", "End that section or, with no label, the innermost", set_flag(arguments->ends)},
                {"--hardware", "", "Also have the meter mark a frame, if it can", set_flag(arguments->asks_hardware)},
                {"--daemon", "URL", "Give it to http://host:port/NAME instead", set_text(arguments->daemon)},
            }}},
          "  powermeter mark checkpoint\n"
          "  powermeter mark --begin solve; ./solve; powermeter mark --end solve",
          [arguments] { return run_mark(*arguments); }};
}

}  // namespace powermeter::cli
