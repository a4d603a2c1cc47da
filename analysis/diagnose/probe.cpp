#include "analysis/diagnose/probe.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <ctime>

#include "analysis/results/percentile.hpp"
#include "drivers/recording/csv_log.hpp"
#include "drivers/stream/pipeline.hpp"

namespace powermeter {
namespace {

using namespace std::chrono_literals;

struct Usage {
  Nanos wall;
  double cpu_seconds;
  long wakeups;

  static Usage now() {
    rusage usage{};
    ::getrusage(RUSAGE_SELF, &usage);
    return {boot_time(), static_cast<double>(std::clock()) / CLOCKS_PER_SEC, usage.ru_nvcsw};
  }
};

std::optional<Spread> spread_of(std::vector<double>& seconds) {
  if (seconds.empty()) return std::nullopt;
  return Spread{percentile(seconds, 50), percentile(seconds, 99)};
}

/// Follows the reader with a pipeline of its own, to see when each frame arrived and how it was timed.
class TimingRecorder final : public InputRecorder {
 public:
  TimingRecorder(const Setup& setup, ProbeResult& result)
      : driver_(setup.device->make_driver(setup.request)), pipeline_(setup, *driver_, {}), result_(result) {}

  void record(const Input& input) override {
    if (input.has_wire_bytes() && !input.payload.empty()) {
      std::copy(input.payload.begin(), input.payload.end(), pipeline_.space().begin());
      arrivals_.push_back(input.time);
    }
    pipeline_.apply(input);
    const std::optional<double> residual = pipeline_.residual_seconds();
    if (residual && input.kind == Input::Kind::fresh) residuals_.push_back(std::fabs(*residual));
    if (!pipeline_.take(rows_)) return;
    // With every packet read, a frame came in the first one after its time.
    for (const Time time : rows_.times) {
      const auto arrival = std::lower_bound(arrivals_.begin(), arrivals_.end(), time.time_since_epoch() - 1us);
      if (arrival != arrivals_.end())
        delays_.push_back(to_seconds(std::chrono::abs(*arrival - time.time_since_epoch())));
    }
  }

  void close() override {
    result_.arrival_jitter = spread_of(delays_);
    result_.clock_residual = spread_of(residuals_);
  }

 private:
  std::unique_ptr<Driver> driver_;
  Pipeline pipeline_;
  ProbeResult& result_;
  Rows rows_;
  std::vector<Nanos> arrivals_;
  std::vector<double> delays_;
  std::vector<double> residuals_;
};

/// Reads to the end, reporting progress from `from` to `to` a few times a second.
template <typename OnBatch>
void read_all(OpenStream& stream, const ProbePlan& plan, double from, double to, OnBatch on_batch) {
  const std::stop_callback stopper(plan.stop, [&] { stream.source->stop(); });
  Rows rows;
  std::optional<Time> first;
  for (Time reported{}; stream.source->read(rows);) {
    on_batch(rows.view(stream.schema.width()));
    if (!first) first = rows.times.front();
    if (rows.times.back() - reported < 250ms) continue;
    reported = rows.times.back();
    plan.on_progress(from + (to - from) * to_seconds(reported - *first) /
                                to_seconds(stream.setup.limits.duration.value_or(1s)));
  }
}

ProbeResult measure_logging(OpenStream& stream, const ProbePlan& plan) {
  CsvLog log(stream.schema, {.raw = !stream.schema.has_values}, {.path = "/dev/null"});
  log.open(nullptr);
  // From the first batch on, since starting is paid for only once.
  std::optional<Usage> before;
  Usage after{};
  Time first{};
  Time last{};
  read_all(stream, plan, 0, plan.with_timing ? 2.0 / 3 : 1, [&](const Batch& batch) {
    log.write(batch);
    after = Usage::now();
    last = batch.times.back();
    if (before) return;
    before = after;
    first = batch.times.front();
  });
  if (plan.stop.stop_requested()) return {};
  if (!before || after.wall == before->wall) throw Error("too few frames came to measure anything; raise --duration");

  ProbeResult result;
  result.lines = stream.schema.lines().size();
  result.totals = stream.source->totals();
  result.frames_per_second = static_cast<double>(result.totals.frames - 1) / to_seconds(last - first);
  result.limit_frames_per_second = 1 / stream.schema.period_seconds;
  const double seconds = to_seconds(after.wall - before->wall);
  result.cpu_share = (after.cpu_seconds - before->cpu_seconds) / seconds;
  result.wakeups_per_second = static_cast<double>(after.wakeups - before->wakeups) / seconds;
  return result;
}

}  // namespace

std::optional<ProbeResult> probe(const Options& options, const StreamExtras& extras, const ProbePlan& plan) {
  Options logging = options;
  logging.duration = plan.duration;
  logging.reconnect = false;
  OpenStream logged = open_stream(logging, extras);
  ProbeResult result = measure_logging(logged, plan);

  // A daemon's rows come with no wire bytes to time.
  if (plan.with_timing && !logged.source->clock_link() && !plan.stop.stop_requested()) {
    Options timing = logging;
    timing.duration = std::min<std::chrono::microseconds>(plan.duration / 2, 60s);
    timing.latency = 0s;
    StreamExtras watched = extras;
    Setup setup = logged.setup;
    setup.limits.duration = timing.duration;
    watched.make_recorder = [&] { return std::make_unique<TimingRecorder>(setup, result); };
    OpenStream timed = open_stream(timing, watched);
    read_all(timed, plan, 2.0 / 3, 1, [](const Batch& /*batch*/) {});
  }
  return plan.stop.stop_requested() ? std::nullopt : std::optional(result);
}

}  // namespace powermeter
