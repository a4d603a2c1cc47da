#include "drivers/core/framer.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace powermeter {
namespace {

constexpr std::size_t ring_bytes = 128 * std::size_t{1024};
// A terminal hands over at most 4,095 bytes at once.
constexpr std::size_t backlog_bytes = 4000;
// Longer than any USB adapter keeps bytes back.
constexpr double quiet_seconds = 0.025;

}  // namespace

Framer::Framer(const Setup& setup, Pacing pacing, Driver& driver, RowBuilder& rows, FrameClock& clock)
    : decoder_(driver.decoder()),
      rows_(rows),
      clock_(clock),
      pacing_(pacing),
      format_(driver.format()),
      seconds_per_byte_(setup.request.port.seconds_per_byte()),
      ring_(ring_bytes) {
  if (pacing_ == Pacing::by_stamps) usual_step_ = format_.nominal_period_seconds * 1e6;
  reset();
}

void Framer::reset() {
  decoder_.reset();
  ring_.consume(ring_.contents().size());
  decoded_ = 0;
  open_damage_bytes_ = 0;
  damage_.clear();
  reads_.clear();
  stamped_.clear();
  last_stamp_.reset();
}

void Framer::add(std::size_t size, double seconds, bool fresh) {
  if (size == 0) {
    is_quiet_ = seconds - last_byte_seconds_ >= quiet_seconds;
    if (!is_quiet_) return;
    decode(InputEnd::quiet);
    for (Read& read : reads_) read.precedes_silence = true;
    return;
  }
  ring_.commit(size);
  last_byte_seconds_ = seconds;
  is_quiet_ = false;
  const Delivery delivery = size >= backlog_bytes ? Delivery::backlog : fresh ? Delivery::fresh : Delivery::drained;
  if (is_sparse()) reads_.push_back({offset_ + ring_.contents().size(), seconds, delivery});
  decode(InputEnd::more);

  // Amid damage there is no telling how far the stream has come.
  if (is_sparse() || open_damage_bytes_ > 0) return;
  const double partial = static_cast<double>(ring_.contents().size()) / static_cast<double>(frame_bytes());
  if (pacing_ == Pacing::by_bytes && (decoded_ > 0 || partial > 0)) {
    clock_.observe({static_cast<double>(decoded_) + partial, seconds, delivery});
  } else if (decoded_ > 0) {
    clock_.observe(
        {static_cast<double>(decoded_), seconds - partial * usual_step_ * clock_.period_seconds(), delivery});
  }
}

void Framer::finish(InputEnd end) {
  decode(end);
  close_damage(true);
}

void Framer::decode(InputEnd end) {
  while (!ring_.contents().empty()) {
    const Bytes bytes = ring_.contents();
    const std::size_t most = is_sparse() ? 1 : bytes.size() / frame_bytes() + 1;
    FrameRoom room = rows_.room(most);
    if (format_.stamp_wrap_micros > 0) stamps_.resize(std::max(stamps_.size(), most));
    room.stamps = stamps_.data();
    const Decoded step = decoder_.decode(bytes, end, room);
    rows_.commit(step.frames);
    if (step.consumed() == 0) break;
    ring_.consume(step.consumed());
    offset_ += step.consumed();
    open_damage_bytes_ += step.discarded;
    if (step.frames == 0) continue;

    valid_frames_ += step.frames;
    if (pacing_ == Pacing::by_stamps) {
      number_by_stamps(std::span(stamps_).first(step.frames));
      continue;
    }
    close_damage(false);
    decoded_ += static_cast<FrameNumber>(step.frames);
    if (is_sparse()) observe_last_frame(step.frame_bytes);
  }
  std::erase_if(reads_, [&](const Read& read) { return read.end_offset <= offset_; });
}

void Framer::close_damage(bool at_end) {
  if (open_damage_bytes_ == 0) return;
  // Half a frame rounds up: at one line, a single byte is what is left of a frame.
  const std::size_t rounding = at_end ? frame_bytes() - 1 : frame_bytes() / 2;
  const auto frames = static_cast<std::int64_t>((open_damage_bytes_ + rounding) / frame_bytes());
  damage_.push_back({decoded_, decoded_ + frames, frames, open_damage_bytes_});
  clock_.note_damage(decoded_, frames);
  decoded_ += frames;
  open_damage_bytes_ = 0;
}

void Framer::number_by_stamps(std::span<const Stamp> stamps) {
  const int wrap = format_.stamp_wrap_micros;
  for (const Stamp& stamp : stamps) {
    // Whole turns of the meter's clock are left to the host's.
    const int step = last_stamp_ ? (stamp.micros - *last_stamp_ + wrap - 1) % wrap + 1 : 1;
    if (!last_stamp_) {
      close_damage(false);
    } else if (open_damage_bytes_ > 0) {
      const std::int64_t frames = std::llround(step / usual_step_) - 1;
      damage_.push_back({decoded_, decoded_ + step - 1, frames, std::exchange(open_damage_bytes_, 0)});
      clock_.note_damage(decoded_, step - 1);
    } else {
      usual_step_ += (step - usual_step_) / 256;
    }
    last_stamp_ = stamp.micros;
    decoded_ += step;
    stamped_.push_back({decoded_ - 1, stamp.is_marked});
  }
}

// A read that ends inside a frame dates it to within a byte, where the read that completes it may be a lump late.
void Framer::observe_last_frame(std::size_t size) {
  const auto end = static_cast<double>(decoded_);
  Observation best{end, std::numeric_limits<double>::infinity(), Delivery::drained};
  for (const Read& read : reads_) {
    if (read.end_offset <= offset_ - size) continue;
    const bool ends_within = read.end_offset <= offset_;
    const double seconds =
        read.seconds + (ends_within ? static_cast<double>(offset_ - read.end_offset) : 0) * seconds_per_byte_;
    if (read.precedes_silence && read.end_offset < offset_) {
      // The rest may belong to a later frame, so this part vouches only for itself.
      clock_.observe({end - 0.5, seconds - clock_.period_seconds() / 2, Delivery::drained});
    } else if (seconds < best.seconds) {
      best.seconds = seconds;
      best.delivery = ends_within || read.delivery == Delivery::backlog ? read.delivery : Delivery::drained;
    }
  }
  clock_.observe(best);
}

}  // namespace powermeter
