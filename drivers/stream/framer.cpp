#include "drivers/stream/framer.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace powermeter {
namespace {

constexpr std::size_t ring_bytes = 128 * std::size_t{1024};
// A terminal hands over at most 4,095 bytes at once.
constexpr std::size_t backlog_bytes = 4000;
// What a link handed over at once can take several reads, which follow this closely.
constexpr double next_read_seconds = 0.001;
constexpr double same_moment_seconds = 50e-6;

}  // namespace

Framer::Framer(const Setup& setup, Pacing pacing, Driver& driver, RowBuilder& rows, FrameClock& clock)
    : decoder_(driver.decoder()),
      rows_(rows),
      clock_(clock),
      pacing_(pacing),
      format_(driver.format()),
      seconds_per_byte_(setup.request.port.seconds_per_byte()),
      ring_(ring_bytes) {
  if (pacing_ == Pacing::by_stamps) usual_step_ = format_.nominal_period_seconds / format_.tick_seconds;
  reset();
}

void Framer::reset() {
  decoder_.reset();
  ring_.consume(ring_.contents().size());
  decoded_ = 0;
  observed_position_ = 0;
  open_damage_bytes_ = 0;
  open_misfits_ = 0;
  damage_.clear();
  reads_.clear();
  stamped_.clear();
  last_stamp_.reset();
  has_restarted_ = false;
}

void Framer::add(std::size_t size, double seconds, bool fresh) {
  const double pause = seconds - last_byte_seconds_;
  is_quiet_ = size == 0 && pause >= beyond_any_packet_seconds;
  const bool follows_silence = is_quiet_ || pause > 1.5 * clock_.period_seconds();
  if (is_quiet_) decode(InputEnd::quiet);
  for (Read& read : reads_) read.precedes_silence = read.precedes_silence || follows_silence;
  if (size == 0) return;
  ring_.commit(size);
  const Delivery delivery = join_batch(size, seconds, fresh);
  if (is_sparse()) reads_.push_back({offset_ + ring_.contents().size(), seconds, delivery, batch_began_});
  const FrameNumber decoded_before = decoded_;
  decode(InputEnd::more);
  if (has_restarted_ || (format_.has_pauses && decoded_ == decoded_before)) return;

  // Amid damage there is no telling how far the stream has come.
  if (is_sparse() || open_damage_bytes_ > 0 || is_amid_damage_) return;
  const double partial = static_cast<double>(ring_.contents().size()) / static_cast<double>(frame_bytes());
  observed_position_ = static_cast<double>(decoded_) + (pacing_ == Pacing::by_bytes ? partial : 0);
  const double frame_seconds = format_.has_pauses ? static_cast<double>(frame_bytes()) * seconds_per_byte_
                                                  : usual_step_ * clock_.period_seconds();
  if (pacing_ == Pacing::by_stamps) seconds -= partial * frame_seconds;
  if (observed_position_ > 0) clock_.observe({observed_position_, seconds, delivery, batch_began_});
}

Delivery Framer::join_batch(std::size_t size, double seconds, bool fresh) {
  const double pause = seconds - last_byte_seconds_;
  if (offset_ + ring_.contents().size() == size ||
      pause >= (!fresh || was_buffer_full_ ? next_read_seconds : same_moment_seconds)) {
    batch_began_ = is_sparse() ? static_cast<double>(decoded_) : observed_position_;
    is_batch_fresh_ = fresh;
  }
  last_byte_seconds_ = seconds;
  was_buffer_full_ = size >= backlog_bytes;
  return is_batch_fresh_ ? Delivery::fresh : was_buffer_full_ ? Delivery::backlog : Delivery::drained;
}

void Framer::finish(InputEnd end) {
  decode(end);
  close_damage(true);
}

void Framer::decode(InputEnd end) {
  while (!ring_.contents().empty() && !has_restarted_) {
    const Bytes bytes = ring_.contents();
    const std::size_t most = is_sparse() ? 1 : bytes.size() / frame_bytes() + 1;
    FrameRoom room = rows_.room(most);
    if (format_.stamp_wrap > 0) stamps_.resize(std::max(stamps_.size(), most));
    room.stamps = stamps_.data();
    const Decoded step = decoder_.decode(bytes, end, room);
    has_restarted_ = step.has_restarted && clock_.follows_host();
    if (has_restarted_) break;
    rows_.commit(step.frames);
    is_amid_damage_ = step.is_amid_damage;
    if (step.consumed() == 0) break;
    ring_.consume(step.consumed());
    offset_ += step.consumed();
    open_damage_bytes_ += step.discarded;
    open_misfits_ += step.misfits;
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
  const auto frames = format_.counts_misfits
                          ? std::exchange(open_misfits_, 0)
                          : static_cast<std::int64_t>((open_damage_bytes_ + rounding) / frame_bytes());
  damage_.push_back({decoded_, decoded_ + frames, frames, open_damage_bytes_});
  clock_.note_damage(decoded_, frames);
  decoded_ += frames;
  open_damage_bytes_ = 0;
}

void Framer::number_by_stamps(std::span<const Stamp> stamps) {
  const int wrap = format_.stamp_wrap;
  // Whole turns of the meter's clock are left to the host's.
  const auto step_to = [wrap](int from, int to) { return to - from + (to > from ? 0 : wrap); };
  stamped_.resize(stamped_.size() + stamps.size());
  StampedFrame* out = &stamped_[stamped_.size() - stamps.size()];
  while (!stamps.empty()) {
    const int step = last_stamp_ ? step_to(*last_stamp_, stamps.front().ticks) : 1;
    const bool is_steady = last_stamp_ && open_damage_bytes_ == 0 && !stamps.front().follows_jump;
    if (!last_stamp_) {
      close_damage(false);
    } else if (!is_steady) {
      const std::int64_t frames = std::llround(step / usual_step_) - 1;
      damage_.push_back({decoded_, decoded_ + step - 1, frames, std::exchange(open_damage_bytes_, 0)});
      clock_.note_damage(decoded_, step - 1);
    }
    FrameNumber end = decoded_ + step;
    std::size_t run = 1;
    *out++ = {end - 1, stamps.front().is_marked};
    for (; is_steady && run < stamps.size() && !stamps[run].follows_jump; ++run) {
      end += step_to(stamps[run - 1].ticks, stamps[run].ticks);
      *out++ = {end - 1, stamps[run].is_marked};
    }
    if (is_steady) {
      // The mean of the first steps, and then of the recent ones.
      const auto steps = static_cast<double>(run);
      steps_seen_ = std::min(steps_seen_, 256.0) + steps;
      usual_step_ += (static_cast<double>(end - decoded_) - steps * usual_step_) / steps_seen_;
    }
    decoded_ = end;
    last_stamp_ = stamps[run - 1].ticks;
    stamps = stamps.subspan(run);
  }
}

// A read that ends inside a frame dates it to within a byte, where the read that completes it may be a packet late.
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
      clock_.observe({end - 0.5, seconds - clock_.period_seconds() / 2, read.delivery, read.batch_began});
    } else if (seconds < best.seconds) {
      best = {end, seconds, read.delivery, read.batch_began};
    }
  }
  clock_.observe(best);
}

}  // namespace powermeter
