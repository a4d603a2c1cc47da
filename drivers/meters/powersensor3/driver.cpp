#include "drivers/meters/powersensor3/driver.hpp"

#include <fmt/core.h>
#include <powermeter/codec/powersensor3.hpp>

#include "drivers/base/text.hpp"

namespace powermeter::powersensor3 {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t record_count = 2 * max_pairs;
constexpr std::size_t name_size = 16;
constexpr char end_of_records = 'D';

struct Record {
  std::string type;
  std::string pair_name;
  std::optional<Sensor> sensor;
  bool is_in_use = false;

  static Record at(std::string_view report, std::size_t index) {
    const std::string_view bytes = report.substr(index * record_size, record_size);
    const auto text_at = [&](std::size_t offset) {
      const std::string_view field = bytes.substr(offset, name_size);
      return printable(trim(field.substr(0, field.find('\0'))));
    };
    return {text_at(0), text_at(name_size), Sensor::of_record(as_bytes(bytes)), bytes[40] != 0};
  }
};

std::vector<Pair> pairs_in_use(std::string_view report) {
  std::vector<Pair> pairs;
  for (std::size_t index = 0; index < max_pairs && !report.empty(); ++index) {
    const Record current = Record::at(report, 2 * index);
    const Record voltage = Record::at(report, 2 * index + 1);
    if (current.sensor && voltage.sensor) pairs.push_back({index, *current.sensor, *voltage.sensor});
  }
  return pairs;
}

class SensorDriver final : public Driver {
 public:
  explicit SensorDriver(std::string report)
      : report_(std::move(report)), pairs_(pairs_in_use(report_)), decoder_(pairs_) {}

  [[nodiscard]] WireFormat format() const override {
    WireFormat format{{}, frame_size, usual_step_micros * 1e-6, {quantities.begin(), quantities.end()}};
    for (const Pair& pair : pairs_) format.lines.push_back(static_cast<int>(pair.index));
    format.stamp_wrap = wrap_micros;
    format.tick_seconds = 1e-6;
    return format;
  }

  Decoder& decoder() override { return decoder_; }

  [[nodiscard]] Inventory inventory() const override {
    Inventory inventory;
    for (std::size_t index = 0; index < max_pairs && !report_.empty(); ++index) {
      const Record current = Record::at(report_, 2 * index);
      const Record voltage = Record::at(report_, 2 * index + 1);
      if (!current.is_in_use || !voltage.is_in_use) continue;
      if (!current.sensor || !voltage.sensor) {
        inventory.warnings.emplace(
            index, fmt::format("line {} is left out, since the calibration that the device holds for it makes no sense",
                               index));
        continue;
      }
      inventory.lines.push_back({static_cast<int>(index), current.pair_name, std::nullopt});
      inventory.summary +=
          fmt::format("{} line {} ({})", inventory.summary.empty() ? "sensors:" : ",", index, current.type);
    }
    return inventory;
  }

  std::string inquire(Link& link) override {
    std::string report;
    std::string problem = try_inquire(link, report);
    if (!problem.empty()) problem = try_inquire(link, report);
    if (problem.empty()) return report;
    throw Error(fmt::format("no PowerSensor3 with sensors answers on {}: {}", link.port().name(), problem));
  }

  void start(Link& link) override {
    if (inquire(link) != report_) {
      throw Error(fmt::format("the PowerSensor3 on {} has another configuration now; restore it, or start a new log",
                              link.port().name()));
    }
    link.send(start_command);
  }

  void stop(Link& link) override {
    link.pause(5ms);  // It must not be stopped while a marker is pending.
    bring_to_rest(link, 20ms);
  }

  [[nodiscard]] std::string explain_mismatch(Bytes /*sample*/) const override {
    return "its bytes are not PowerSensor3 frames; check --device";
  }
  [[nodiscard]] std::string explain_silence() const override { return "check that its firmware is 1.3 or later"; }

 private:
  /// A program that died while reading the records has left the device waiting for a byte after each.
  static bool bring_to_rest(Link& link, Nanos quiet) {
    for (std::size_t tries = 0; tries < record_count + 3; ++tries) {
      link.send(stop_command);
      if (link.peek(1, quiet).empty()) return true;
      if (!link.discard_until_quiet(quiet, quiet + 300ms)) break;
    }
    return false;
  }

  /// Returns what went wrong, or nothing.
  static std::string try_inquire(Link& link, std::string& report) {
    if (!bring_to_rest(link, Link::longest_batch)) return "it keeps sending after the stop command; check --device";
    report.clear();
    link.send(read_command);
    for (std::size_t record = 1; record <= record_count; ++record) {
      report += link.read(record_size, 700ms);
      if (report.size() < record * record_size) break;
      link.send(stop_command);  // Any byte asks for the next, and this one is harmless if it is taken for a command.
    }
    if (report.empty()) return "the port is silent; check the cable and --device";
    if (report.size() == record_count * record_size) report += link.read(1, 700ms);
    if (report.size() <= record_count * record_size || report.back() != end_of_records)
      return "its configuration is garbled; check --device, and that its firmware is 1.3 or later";
    return pairs_in_use(report).empty() ? "no pair of sensors is in use; configure it with its makers' tools" : "";
  }

  std::string report_;
  std::vector<Pair> pairs_;
  FrameDecoder decoder_;
};

}  // namespace

std::size_t report_size(Bytes bytes) {
  constexpr std::size_t size = record_count * record_size + 1;
  return bytes.size() >= size && bytes[size - 1] == end_of_records && !pairs_in_use(as_text(bytes)).empty() ? size : 0;
}

std::unique_ptr<Driver> make_driver(const Request& request) {
  return std::make_unique<SensorDriver>(request.report);
}

}  // namespace powermeter::powersensor3
