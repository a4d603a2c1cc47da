#include "drivers/recording/file_source.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "drivers/recording/capture.hpp"

namespace powermeter {
namespace {

// Small enough that the rows and their text stay in the processor's cache.
constexpr std::size_t batch_bytes = 24 * std::size_t{1024};

}  // namespace

FileSource::FileSource(const Setup& setup, std::unique_ptr<Driver> driver, std::unique_ptr<InputStream> stream,
                       std::optional<double> bare_period_seconds, EventSink sink)
    : driver_(std::move(driver)),
      stream_(std::move(stream)),
      sink_(std::move(sink)),
      is_bare_(bare_period_seconds.has_value()),
      pipeline_(setup, *driver_, sink_, bare_period_seconds) {}

bool FileSource::start() {
  if (is_started_) return true;
  try {
    if (is_bare_) check_bare_bytes();
  } catch (const Interrupted&) {
    return false;
  }
  is_started_ = true;
  if (!is_bare_) step();
  began_ = to_time(input_time_);
  return true;
}

// Any bytes hold a few frames by chance, and those would be wrong rows.
void FileSource::check_bare_bytes() {
  if (stream_->peek(1).empty())
    throw InputError(stream_->name() + (stream_->offset() == 0 ? " is empty" : " holds no frame"));
  if (driver_->format().counts_misfits)
    return driver_->check_sample(stream_->peek(16384, std::chrono::seconds(3)), stream_->name());
  const Bytes sample = stream_->peek(512, std::chrono::milliseconds(20));
  const WireFormat format = driver_->format();
  std::vector<std::uint16_t> counts(format.cells());
  std::vector<double> values(format.cells());
  Stamp stamp;
  std::size_t valid = 0;
  std::size_t skipped = 0;
  for (Bytes rest = sample; !rest.empty();) {
    const Decoded step = driver_->decoder().decode(rest, InputEnd::quiet, {counts.data(), values.data(), 1, &stamp});
    if (step.consumed() == 0) break;
    valid += step.frame_bytes;
    skipped += step.consumed() - step.frame_bytes;
    rest = rest.subspan(step.consumed());
  }
  driver_->decoder().reset();
  if (skipped > 64 + 4 * format.frame_bytes && 3 * valid < 2 * skipped) {
    throw InputError(fmt::format("cannot decode {}: {}", stream_->name(), driver_->explain_mismatch(sample)));
  }
}

bool FileSource::read(Rows& out) {
  if (!start()) return false;
  bool has_rows = false;
  while (!(has_rows = pipeline_.take(out)) && !pipeline_.is_done()) {
    const std::uint64_t until = stream_->offset() + batch_bytes;
    do {
      step();
    } while (!pipeline_.is_done() && !is_bare_ && stream_->offset() < until && !stream_->is_dry());
  }
  {
    const std::lock_guard lock(mutex_);
    totals_ = pipeline_.totals();
    now_ = std::max({now_, to_time(input_time_), has_rows ? out.times.back() : now_});
  }
  if (has_rows) return true;
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  if (is_bare_ && pipeline_.valid_frames() == 0 && !stream_->is_stopped()) {
    throw InputError(fmt::format("{} holds no whole frame; check --device and --lines", stream_->name()));
  }
  return false;
}

void FileSource::step() {
  Input input{Input::Kind::stopped, input_time_};
  try {
    if (!stream_->is_stopped()) input = next_input();
  } catch (const Interrupted&) {
    // Ends as a stop.
  } catch (const Error&) {
    failure_ = std::current_exception();
  }
  input_time_ = input.time;
  pipeline_.apply(input);
}

Input FileSource::next_input() {
  const std::span<std::uint8_t> space = pipeline_.space();
  if (is_bare_) {
    const std::size_t size = stream_->read(space.first(batch_bytes));
    return {size > 0 ? Input::Kind::drained : Input::Kind::ended, {}, space.first(size)};
  }
  if (const std::optional<Input> input = read_capture_record(*stream_, space, input_time_)) return *input;
  if (sink_) sink_({.message = fmt::format("the capture {} was cut short; its rows end there", stream_->name())});
  return {Input::Kind::stopped, input_time_};
}

Totals FileSource::totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

Time FileSource::now() const {
  const std::lock_guard lock(mutex_);
  return now_;
}

}  // namespace powermeter
