#include "drivers/meters/ardupower2/driver.hpp"

#include <fmt/core.h>
#include <powermeter/codec/ardupower2.hpp>

#include "drivers/base/text.hpp"
#include "drivers/stream/bootloader.hpp"

namespace powermeter::ardupower2 {
namespace {

using namespace std::chrono_literals;

// A conversion is quicker than its two bytes, so the Arduino's transmit buffer fills, and readings wait there.
constexpr double conversion_seconds = 124e-6;
constexpr double queued_bytes = 65;
// The nearest that a 16 MHz AVR gets to 115,200 baud.
constexpr double true_baud_ratio = 117647.0 / 115200;

constexpr double mains_volts = 230;
constexpr std::array volts_by_code{12.0, 5.0, 3.3, mains_volts};

struct Probe {
  int line = 0;
  int range_amperes = 0;
  double volts = 0;
};

struct Report {
  std::vector<Probe> probes;  ///< In rising line order. None unless the report is whole and sound.
  /// The firmware looks for one probe more than it has lines, and can find it. This is its place in a frame.
  std::optional<std::size_t> phantom;
  int phantom_line = 0;

  [[nodiscard]] std::size_t entries() const { return probes.size() + (phantom ? 1 : 0); }
};

Report parse_report(Bytes bytes) {
  const auto at = [&](std::size_t index) { return bytes[index] & data_mask; };
  if (bytes.empty() || bytes.size() < 1 + 3 * std::size_t{at(0)}) return {};
  Report report;
  std::vector<Probe>& probes = report.probes;
  for (std::size_t entry = at(0); entry > 0; --entry) {
    const unsigned type = at(3 * entry - 2);
    const unsigned code = at(3 * entry - 1);
    const auto line = static_cast<int>(at(3 * entry));
    if (type > 1 || code < 1 || code > volts_by_code.size()) return {};
    if (line < static_cast<int>(max_probes) && (probes.empty() || line > probes.back().line)) {
      probes.push_back({line, type == 1 ? 20 : 40, volts_by_code.at(code - 1)});
    } else if (line >= static_cast<int>(max_probes) && !report.phantom) {
      report.phantom = entry - 1;
      report.phantom_line = line;
    } else {
      return {};
    }
  }
  return probes.empty() ? Report{} : report;
}

/// The board sends every probe, whichever are wanted. With no report, those are taken to be all.
std::vector<int> lines_on_wire(const std::vector<Probe>& probes, const Request& request) {
  std::vector<int> lines(probes.size());
  std::transform(probes.begin(), probes.end(), lines.begin(), [](const Probe& probe) { return probe.line; });
  return lines.empty() ? request.lines : lines;
}

class ProbeBoardDriver final : public Driver {
 public:
  explicit ProbeBoardDriver(Request request)
      : request_(std::move(request)),
        report_(parse_report(as_bytes(request_.report))),
        lines_(lines_on_wire(report_.probes, request_)),
        decoder_(lines_.size(), report_.phantom) {}

  [[nodiscard]] WireFormat format() const override {
    const auto size = static_cast<double>(decoder_.frame_size());
    const double byte_seconds = request_.port.seconds_per_byte() / true_baud_ratio;
    return {.lines = lines_,
            .frame_bytes = decoder_.frame_size(),
            .nominal_period_seconds = size * request_.port.seconds_per_byte(),
            .queued_seconds = queued_bytes * byte_seconds,
            .queue_growth_seconds = size * std::max(byte_seconds - conversion_seconds / 2, 0.0)};
  }

  Decoder& decoder() override { return decoder_; }

  [[nodiscard]] Inventory inventory() const override {
    Inventory inventory;
    if (report_.phantom) {
      inventory.warnings.emplace(report_.phantom_line,
                                 "the board also reports a probe on a line that it does not have, which is left out");
    }
    for (const Probe& probe : report_.probes) {
      inventory.lines.push_back({probe.line, {}, calibration_of(probe.range_amperes, probe.volts)});
      inventory.summary += fmt::format("{} line {} ({} A, {:g} V)", inventory.summary.empty() ? "probes:" : ",",
                                       probe.line, probe.range_amperes, probe.volts);
      if (probe.volts != mains_volts) continue;
      inventory.warnings.emplace(
          probe.line,
          fmt::format("line {} has a 230 V probe, which gives the momentary alternating current; times a nominal "
                      "voltage, that is not real power",
                      probe.line));
    }
    return inventory;
  }

  std::string inquire(Link& link) override {
    bootloader_.wait(link);
    std::string report;
    std::string problem = try_inquire(link, report);
    if (!problem.empty()) {
      bootloader_.reset_board(link);
      problem = try_inquire(link, report);
    }
    if (problem.empty()) return report;
    throw Error(fmt::format("no Ardupower v2 with probes answers on {} at {} baud: {}", link.port().name(),
                            request_.port.baud, problem));
  }

  void start(Link& link) override {
    if (inquire(link) != request_.report) {
      throw Error(
          fmt::format("the board on {} has other probes now; put them back, or start a new log", link.port().name()));
    }
    link.send(start_command);  // The decoder skips the reply.
  }

  void stop(Link& link) override { bootloader_.stop_board(link, as_bytes(stop_command)); }

  [[nodiscard]] std::string explain_mismatch(Bytes sample) const override {
    const std::size_t size = Framing::usual_frame_size(sample);
    if (size == 0 || size % 2 == 1 || size == decoder_.frame_size())
      return "its bytes are not Ardupower v2 frames; check --device and --baud";
    return fmt::format("its frames have {}, not {}; --lines must name them all", count_of(size / 2, "probe"),
                       lines_.size());
  }

 private:
  /// Returns what went wrong, or nothing.
  static std::string try_inquire(Link& link, std::string& report) {
    link.send(stop_command);
    if (!link.await_silence()) return "it keeps sending after the stop command; check --device and --baud";
    link.send(report_command);
    const Bytes count = link.peek(1, 1s);
    if (count.empty()) return "the port is silent; check the cable, --device and --baud";
    const std::size_t probes = count.front() & data_mask;
    report = link.read(1 + 3 * probes, 500ms);
    for (char& byte : report) byte = static_cast<char>(static_cast<unsigned char>(byte) & data_mask);
    const bool has_more = !link.peek(1, 30ms).empty();
    if (probes == 0 && !has_more) return "it has found no probe; plug one in, and reset the board";
    return has_more || parse_report(as_bytes(report)).probes.empty()
               ? "its list of probes is garbled; check --device and --baud"
               : "";
  }

  Request request_;
  Report report_;
  std::vector<int> lines_;
  FrameDecoder decoder_;
  Bootloader bootloader_;
};

}  // namespace

std::size_t report_size(Bytes bytes) {
  const std::size_t entries = parse_report(bytes).entries();
  return entries == 0 ? 0 : 1 + 3 * entries;
}

std::unique_ptr<Driver> make_driver(const Request& request) {
  return std::make_unique<ProbeBoardDriver>(request);
}

}  // namespace powermeter::ardupower2
