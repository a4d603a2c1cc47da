// The daemon under load. Arguments choose among: crowd, window.

#include <poll.h>
#include <sys/socket.h>

#include <csignal>
#include <list>
#include <thread>

#include <fmt/core.h>

#include "analysis/logs/stored_logs.hpp"
#include "bench/choose.hpp"
#include "bench/made_store.hpp"
#include "drivers/base/host_clock.hpp"
#include "drivers/stream/input.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/running_daemon.hpp"

namespace powermeter::bench {
namespace {

using namespace std::chrono_literals;
using namespace test;

constexpr int boards = 16;

std::string stream_request(int board) {
  return fmt::format("GET /api/v1/meters/board{}/stream HTTP/1.0\r\n\r\n", board % boards);
}

/// Counts the rows of a stream, and those that their times show to be missing.
struct StreamWatcher {
  Socket socket;
  std::string unparsed{};
  double last_row = 0;
  std::uint64_t rows = 0;
  std::uint64_t missing = 0;

  void receive() {
    std::array<char, 65536> piece{};
    const ssize_t size = ::recv(socket.fd(), piece.data(), piece.size(), 0);
    if (size <= 0) throw std::runtime_error("a stream has ended");
    unparsed.append(piece.data(), static_cast<std::size_t>(size));
    std::size_t begin = 0;
    for (std::size_t end = 0; (end = unparsed.find('\n', begin)) != std::string::npos; begin = end + 1) {
      if (unparsed[begin] != '[') continue;
      const double time = std::strtod(&unparsed[begin + 1], nullptr);
      constexpr double frames_per_second = 490.2;
      if (rows++ > 0) missing += static_cast<std::uint64_t>(std::max((time - last_row) * frames_per_second - 0.5, 0.0));
      last_row = time;
    }
    unparsed.erase(0, begin);
  }
};

/// Ten times a second, one client vanishes and one sends rubbish. Up to fifty more stall, each for 20 s.
void misbehave(int port, const std::stop_token& stop) {
  std::list<Socket> stalled;
  for (int round = 0; !stop.stop_requested(); ++round, sleep_seconds(0.1)) {
    if (round % 4 == 0) stalled.emplace_back(port).send(stream_request(round / 4));
    if (stalled.size() > 50) stalled.pop_front();
    Socket vanishing(port);
    vanishing.send(stream_request(round));
    static_cast<void>(vanishing.receive(100));
    vanishing.reset();
    Socket(port).send(std::string(5000, static_cast<char>(round)));
  }
}

void print_crowd_scene(std::string_view name, bool has_store, bool has_bad_clients) {
  constexpr auto length = 60s;
  const TempDir dir;
  std::list<Child> simulators;
  std::string config;
  for (int board = 0; board < boards; ++board) {
    const std::string port = dir / std::to_string(board);
    const Child& simulator =
        simulators.emplace_back(program({"sim", "--device", "ardupower", "--link", port, "--write-calibration",
                                         port + ".csv", "--seed", std::to_string(board)}));
    wait_until("the simulator", [&] { return !simulator.out().empty(); });
    config += fmt::format("[board{0}]\ndevice = ardupower\nport = {1}\ncalibration = {1}.csv\n", board, port);
  }
  RunningDaemon daemon(program({"serve", "--config", dir.write("meters.conf", config)}) +
                       (has_store ? Arguments{"--store", dir / "store"} : Arguments{}));
  std::vector<StreamWatcher> clients;
  std::vector<pollfd> waits;
  for (int client = 0; client < 100; ++client) {
    clients.push_back({Socket(daemon.port())});
    clients.back().socket.send(stream_request(client));
    waits.push_back({clients.back().socket.fd(), POLLIN, 0});
  }
  std::jthread nuisance([&](const std::stop_token& stop) {
    if (has_bad_clients) misbehave(daemon.port(), stop);
  });
  for (const Nanos end = boot_time() + length; boot_time() < end;) {
    ::poll(waits.data(), waits.size(), 100);
    for (std::size_t client = 0; client < waits.size(); ++client) {
      if (waits[client].revents != 0) clients[client].receive();
    }
  }
  nuisance = {};

  const JsonObject site = fetch(daemon.url("/api/v1/meters")).json();
  const auto total = [&](const std::string& member) {
    std::uint64_t sum = 0;
    for (const std::string& count : site.list("meters", member)) sum += std::stoull(count);
    return sum;
  };
  std::uint64_t fewest_rows = clients.front().rows;
  std::uint64_t missing = 0;
  for (const StreamWatcher& client : clients) {
    fewest_rows = std::min(fewest_rows, client.rows);
    missing += client.missing;
  }
  const double mebibytes = daemon.process().peak_mebibytes();
  fmt::print("| {} | {} | {} | {} | {} | {:.1f} | {:.0f} |\n", name, total("frames"),
             total("frames_lost") + total("rows_dropped"), fewest_rows, missing,
             100 * daemon.process().stop(SIGTERM).cpu_seconds() / to_seconds(length), mebibytes);
}

void print_crowd() {
  fmt::print(
      "| 16 boards of 16 lines, 100 streams, 60 s | Frames | Lost | Fewest rows of a client | Missing at clients | "
      "CPU, % of "
      "a core | Peak MiB |\n|---|--:|--:|--:|--:|--:|--:|\n");
  print_crowd_scene("Stored", true, false);
  print_crowd_scene("Stored, with bad clients", true, true);
  print_crowd_scene("In memory, with bad clients", false, true);
}

void print_window() {
  const TempDir dir;
  const Time begin = to_time(HostClock().now()) - 3h;
  make_store(dir / "store/m", begin, 1h + 2s);
  const Arguments serve =
      program({"serve", "--device", "lmg450", dir / "absent", "--name", "m", "--store", dir / "store"});
  std::optional<RunningDaemon> daemon(std::in_place, serve);
  const double from = seconds_between({}, begin) + 0.7;
  const Arguments report{dir / "store/m", "--from", fmt::format("{:.6f}", from), "--to",
                         fmt::format("{:.6f}", from + 3600)};
  fmt::print("| The energy of an hour of 16 lines | Seconds | Times `report` | Joules |\n|---|--:|--:|--:|\n");
  double report_seconds = 0;
  const auto measure = [&](std::string_view name, const std::function<JsonObject()>& ask) {
    double seconds = 1e9;
    double joules = 0;
    for (int repetition = 0; repetition < 3; ++repetition) {
      const Nanos began = boot_time();
      joules = ask().number("joules");
      seconds = std::min(seconds, to_seconds(boot_time() - began));
    }
    if (report_seconds == 0) report_seconds = seconds;
    fmt::print("| {} | {:.3f} | {:.3f} | {:.3f} |\n", name, seconds, seconds / report_seconds, joules);
  };
  measure("Baseline: `report` on the store's log", [&] { return report_of(report); });
  measure("`curl .../energy`", [&] { return daemon->get("energy?" + window(from, from + 3600)).json(); });

  const double plain_bytes = daemon->health().number("store/bytes");
  daemon->process().stop(SIGTERM);
  daemon.emplace(serve + Arguments{"--compress"});
  while (distinct_stored_logs(dir / "store/m").back().form == StoredLog::Form::plain) sleep_seconds(0.2);
  measure("`curl .../energy`, compressed", [&] { return daemon->get("energy?" + window(from, from + 3600)).json(); });
  const double packed_bytes = daemon->health().number("store/bytes");
  fmt::print("\nA day takes {:.2f} GB, and {:.2f} GB compressed. Compressing takes {:.2f}% of a core.\n",
             24 * plain_bytes / 1e9, 24 * packed_bytes / 1e9,
             100 * daemon->process().stop(SIGTERM).cpu_seconds() / 3600);
}

}  // namespace
}  // namespace powermeter::bench

int main(int argc, char** argv) {
  using namespace powermeter::bench;
  return print_chosen({argv + 1, argv + argc}, {{"crowd", print_crowd}, {"window", print_window}});
}
