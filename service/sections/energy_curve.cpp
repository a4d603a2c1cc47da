#include "service/sections/energy_curve.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <thread>

#include <fmt/core.h>

#include "analysis/energy/rule.hpp"
#include "drivers/core/input.hpp"
#include "drivers/recording/event_format.hpp"
#include "drivers/recording/run_folder.hpp"
#include "drivers/transport/directory.hpp"

namespace powermeter::sections {
namespace {

using namespace std::chrono_literals;
using run_folder::PowerRecord;
using service::DaemonClient;
using service::Piece;

/// One meter's watts, as `run` is writing them.
class PowerFile {
 public:
  explicit PowerFile(const std::string& path) : path_(path), file_(open_input(path)) {
    if (size() == 0) throw Error("`powermeter run` could not write " + path);
    period_ = time_of(0).time_since_epoch();
  }

  [[nodiscard]] std::chrono::microseconds period() const { return period_; }

  /// Waits for the window's rows, as long as they are to be expected, and goes to the row before it.
  void seek(const Span& window) {
    const Nanos deadline =
        std::min<Nanos>(window.to.time_since_epoch(), boot_time()) + 3 * period_ + DaemonClient::patience_in_a_job;
    while ((size() < 2 || time_of(size() - 1) < window.to) && boot_time() < deadline) std::this_thread::sleep_for(20ms);
    next_ = 1;
    for (std::uint64_t high = size(); next_ + 1 < high;) {
      const std::uint64_t middle = (next_ + high) / 2;
      (time_of(middle) <= window.from ? next_ : high) = middle;
    }
  }

  std::optional<Piece> next() {
    if (used_ == records_.size()) {
      records_ = read(next_, 4096);
      next_ += records_.size();
      used_ = 0;
      if (records_.empty()) return std::nullopt;
    }
    const PowerRecord& record = records_[used_++];
    const Time time{std::chrono::microseconds(record.microseconds)};
    return Piece{stands_from(std::exchange(previous_, time), time, period_), time, record.watts};
  }

 private:
  [[nodiscard]] std::uint64_t size() const { return file_size(file_.get()) / sizeof(PowerRecord); }

  [[nodiscard]] std::vector<PowerRecord> read(std::uint64_t first, std::size_t count) const {
    const std::string bytes = read_at(file_.get(), first * sizeof(PowerRecord), count * sizeof(PowerRecord), path_);
    std::vector<PowerRecord> records(bytes.size() / sizeof(PowerRecord));
    std::copy_n(bytes.data(), records.size() * sizeof(PowerRecord), reinterpret_cast<char*>(records.data()));
    return records;
  }

  [[nodiscard]] Time time_of(std::uint64_t record) const {
    return Time(std::chrono::microseconds(read(record, 1).at(0).microseconds));
  }

  std::string path_;
  UniqueFd file_;
  std::chrono::microseconds period_{};
  std::uint64_t next_ = 1;
  std::vector<PowerRecord> records_;
  std::size_t used_ = 0;
  Time previous_{-std::chrono::years(1)};
};

EnergyCurve open_run(const std::string& folder, const Span& window, Nanos from) {
  std::vector<EnergyCurve::NextPiece> meters;
  Nanos period{};
  for (const std::filesystem::path& path : list_directory(folder)) {
    if (path.extension() != run_folder::power_suffix) continue;
    const auto file = std::make_shared<PowerFile>(path);
    file->seek(window);
    period = std::max<Nanos>(period, file->period());
    meters.emplace_back([file] { return file->next(); });
  }
  if (meters.empty()) throw Error("the `powermeter run` around it has ended, or is on another machine");
  EnergyCurve curve(std::move(meters), from);
  curve.period = period;
  return curve;
}

EnergyCurve open_daemon(const MeterChoice& meter, const Span& window, Nanos from) {
  struct Download {
    Flag never;
    std::optional<DaemonClient> daemon;
    std::optional<service::PieceReader> reader;
  };
  const auto download = std::make_shared<Download>();
  const service::MeterAddress address = service::MeterAddress::parse(meter.daemon);
  const service::MeterInfo info = DaemonClient(address, download->never, DaemonClient::patience_in_a_job).info();
  DaemonClient& daemon =
      download->daemon.emplace(address, download->never, DaemonClient::patience_in_a_job + info.delay);
  const service::WindowFacts facts = daemon.facts(window, meter.lines);
  download->reader = service::PieceReader::open(daemon, window.from, meter.lines, facts, true);

  const auto next = [download]() -> std::optional<Piece> {
    const std::span<const Piece> row = download->reader.value().next();
    return row.empty() ? std::nullopt : std::optional(row.front());
  };
  EnergyCurve curve({next}, from);
  curve.period = facts.period;
  curve.warnings = facts.warnings;
  for (const Line& line : facts.lines) curve.lines.push_back(line.name);
  curve.has_little_room = !info.has_store;
  if (!info.has_store && info.rows && info.rows->from > window.from + 1s)
    curve.warnings.emplace_back("the daemon keeps only its last minutes; start it with --store");
  return curve;
}

}  // namespace

EnergyCurve::EnergyCurve(std::vector<NextPiece> meters, Nanos from) {
  for (NextPiece& next : meters) meters_.push_back({std::move(next), from, from});
}

EnergyCurve EnergyCurve::open(const MeterChoice& meter, Nanos from, Nanos to) {
  const Span window{to_time(from), to_time(to) + 1us};
  return meter.daemon.empty() ? open_run(meter.run_folder, window, from) : open_daemon(meter, window, from);
}

EnergyCurve::Point EnergyCurve::at(Nanos time) {
  Point sum;
  for (Meter& meter : meters_) {
    while (time > meter.to && !meter.has_ended) {
      const std::optional<Piece> piece = meter.next();
      meter.has_ended = !piece;
      if (!piece || std::isnan(piece->watts) || piece->to.time_since_epoch() <= meter.to) continue;
      const Nanos from = std::max<Nanos>(piece->from.time_since_epoch(), meter.to);
      meter.before = {meter.before.joules + meter.watts * to_seconds(meter.to - meter.from),
                      meter.before.uncovered + (from - meter.to)};
      meter.from = from;
      meter.to = piece->to.time_since_epoch();
      meter.watts = piece->watts;
    }
    const Nanos nearest = std::clamp(time, meter.from, meter.to);
    sum.joules += meter.before.joules + meter.watts * to_seconds(nearest - meter.from);
    sum.uncovered += meter.before.uncovered + (time - nearest);
  }
  return sum;
}

void publish_markers(const MeterChoice& meter, std::span<const Event> markers) {
  if (!meter.daemon.empty()) {
    const Flag never;
    DaemonClient(service::MeterAddress::parse(meter.daemon), never, DaemonClient::patience_in_a_job)
        .post_markers(markers);
    return;
  }
  std::string text;
  for (const Event& marker : markers) text += format_event(marker);
  replace_file(fmt::format("{}/{}-{}{}", meter.run_folder, ::getpid(), boot_time().count(), run_folder::markers_suffix),
               text, false);
}

}  // namespace powermeter::sections
