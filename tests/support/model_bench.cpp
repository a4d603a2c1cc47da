#include "tests/support/model_bench.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "drivers/calibration/lines.hpp"
#include "drivers/make_setup.hpp"
#include "firmware_sim/truth.hpp"

namespace powermeter::test {
namespace {

const Flag& flag_never_raised() {
  static const Flag flag;
  return flag;
}

const HostClock& shared_clock() {
  static const HostClock clock;
  return clock;
}

std::string all_sent_by(sim::Model& model) {
  std::vector<std::uint8_t> bytes;
  model.uart().take(1e9, bytes);
  return {bytes.begin(), bytes.end()};
}

}  // namespace

AnsweringPort::AnsweringPort(std::function<std::optional<std::string>(Bytes)> answer)
    : Port("test"), answer_(std::move(answer)) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) != 0) throw_errno("socketpair");
  ours_ = UniqueFd(ends[0]);
  theirs_ = UniqueFd(ends[1]);
}

ssize_t AnsweringPort::write_some(Bytes bytes) {
  const std::optional<std::string> reply = theirs_ ? answer_(bytes) : std::nullopt;
  if (!reply || !write_all(theirs_.get(), *reply)) theirs_.reset();
  return static_cast<ssize_t>(bytes.size());
}

HastyLink::HastyLink(Port& port) : Link(port, flag_never_raised(), shared_clock()) {}

std::unique_ptr<sim::Model> model_of(std::string_view device, sim::ModelSetup setup) {
  const sim::ModelType& type = sim::find_model_type(device);
  setup.baud = type.baud;
  for (const sim::ModelOption& option : type.options) setup.options.emplace(option.name, option.default_value);
  return type.make(setup);
}

ModelOptions options_for(const Device& device) {
  return device.name == "text" ? ModelOptions{{"fields", "Power=mW"}} : ModelOptions{};
}

std::string report_of_model(const Device& device, const ModelOptions& options) {
  if (!device.describes_itself() || device.only_talks) return {};
  const std::unique_ptr<sim::Model> model = model_of(device.name, {.options = options});
  AnsweringPort port([&](Bytes bytes) {
    for (const std::uint8_t byte : bytes) model->receive(byte, 0);
    if (device.pacing == Pacing::by_asking) model->run_until(0.2);
    return all_sent_by(*model);
  });
  HastyLink link(port);
  return device.make_driver(setup_from_options({.device = std::string(device.name)}, {}, {}).request)->inquire(link);
}

Recording Recording::of(const Device& device, std::size_t frames, const ModelOptions& options) {
  Recording recording;
  const auto keep = [&](const sim::Frame& frame) {
    std::vector<double>& row = recording.truth.rows.emplace_back(1, frame.seconds);
    for (const Line& line : recording.setup.lines) {
      row.push_back(frame.watts[static_cast<std::size_t>(
          std::find(frame.lines.begin(), frame.lines.end(), line.number) - frame.lines.begin())]);
    }
  };
  const auto lines = static_cast<std::size_t>(device.line_count);
  const std::unique_ptr<sim::Model> model =
      model_of(device.name, {.noise = 20, .load = sim::Load::hpc_job(lines, 1), .options = options, .on_frame = keep});
  const std::vector<Line> table = device.describes_itself()
                                      ? std::vector<Line>{}
                                      : parse_calibration(sim::calibration_csv(*model, lines), "table", device);
  recording.setup = setup_from_options({.device = std::string(device.name), .device_options = options_for(device)},
                                       table, report_of_model(device, options));

  const double period = device.make_driver(recording.setup.request)->format().nominal_period_seconds;
  model->leave_streaming(0);
  for (double step = 0; recording.truth.rows.size() < frames; ++step) model->run_until(step * period / 2);
  recording.byte_seconds = model->uart().departures();
  recording.wire = all_sent_by(*model);
  return recording;
}

}  // namespace powermeter::test
