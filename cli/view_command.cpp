#include <unistd.h>

#include <fmt/core.h>

#include "cli/console.hpp"
#include "cli/log_options.hpp"
#include "cli/setters.hpp"
#include "cli/stop_signals.hpp"
#include "service/page/log_viewer.hpp"
#include "service/protocols/api/host_names.hpp"

namespace powermeter::cli {
namespace {

struct ViewArguments {
  ReportRequest request;
  TcpAddress address{};
};

int run_view(ViewArguments& arguments) {
  exit_on_stop_signals();
  if (arguments.address.host.empty()) arguments.address.host = "127.0.0.1";
  service::Listener listener(arguments.address, {}, [](const Event& notice) { say(notice.message); });
  if (!listener.is_on_loopback())
    throw InputError("--http: view is only for this machine; from another one, use ssh -L PORT:127.0.0.1:PORT");
  prepare_to_read(arguments.request);
  const service::LogViewer viewer(arguments.request);
  show_status({});
  print_whole_to_stderr(format_warnings(viewer.warnings(), true));

  service::HostNames host_names({});
  listener.start([&](service::Peer& peer) {
    // On a login node, loopback is open to everyone, and the log's file may not be.
    const bool is_ours = service::user_at_other_end(peer.channel.socket()) == ::geteuid();
    service::serve_http(peer, [&](const service::HttpMessage& request, service::Reply& reply) {
      if (!is_ours || !host_names.has(request.header("host"), peer.own_address))
        throw service::HttpError(
            403, "only the user who started `powermeter view` may see this, at the address that it printed");
      viewer.answer(request, reply);
    });
  });
  say("open the address in a browser; Ctrl-C ends this");
  write_result("-", fmt::format("http://{}/\n", listener.address().host_and_port()));
  for (;;) ::pause();
}

}  // namespace

Command view_command() {
  const auto arguments = std::make_shared<ViewArguments>();
  return {"view",
          "Look into finished logs in a browser",
          {log_options(arguments->request),
           table_options(arguments->request),
           overlap_options(arguments->request.overlap),
           {"Page",
            {{"--http", "HOST:PORT", "Where to serve it, on this machine (default: any free port of 127.0.0.1)",
              [arguments](const std::string& text) { arguments->address = to_listening_address(text, 0); }}}}},
          "  powermeter view run.csv\n"
          "  powermeter view /var/lib/powermeter/rails --from -1d --http 8080",
          [arguments] { return run_view(*arguments); }};
}

}  // namespace powermeter::cli
