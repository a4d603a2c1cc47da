#include "drivers/recording/text_input.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/recording/log_tail.hpp"

namespace powermeter {
namespace {

constexpr std::size_t text_piece_bytes = 128 * std::size_t{1024};
constexpr std::size_t longest_line_bytes = std::size_t{1} << 20U;

}  // namespace

TextInput::TextInput(std::unique_ptr<InputStream> stream)
    : stream_(std::move(stream)), decompressor_(decompressor_for(as_text(stream_->peek(4)))) {
  // A log that is still being written is read as far as it had come, and a compressed one rewrites its last bytes.
  if (is_regular_file(stream_->fd())) {
    file_bytes_ = file_size(stream_->fd());
    intact_bytes_ = size_without_zeros(stream_->fd(), name());
  }
  while (text_.size() < text_piece_bytes / 2 && read_unpacked(text_)) {
  }
  if (TextDecoder decoder(text_, name()); !decoder.is_utf8()) {
    text_ = decoder.convert(text_, false);
    decoder_ = std::move(decoder);
  }
  accept_start_of_text(text_, name());
  has_cr_line_ends_ = text_.find('\n') == std::string::npos && text_.find('\r') < text_.size() - 1;
}

std::string_view TextInput::next_lines() {
  text_.erase(0, handed_out_);
  for (;;) {
    if (has_cr_line_ends_) std::replace(text_.begin(), text_.end(), '\r', '\n');
    handed_out_ = text_.rfind('\n') + 1;
    if (handed_out_ > 0) break;
    if (text_.size() > longest_line_bytes) {
      throw InputError(fmt::format("{} has a line of more than 1 MiB; is it the right file?", name()));
    }
    if (!read_text()) break;
  }
  return std::string_view(text_).substr(0, handed_out_);
}

bool TextInput::read_text() {
  if (!decoder_) return read_unpacked(text_);
  std::string piece;
  const bool has_more = read_unpacked(piece);
  text_ += decoder_->convert(piece, !has_more);
  return has_more;
}

bool TextInput::read_unpacked(std::string& out) {
  if (!decompressor_) return read_stored(out);
  for (const std::size_t known = out.size();;) {
    const std::size_t unread = unread_packed_.size();
    const Decompressor::Result result = decompressor_->decompress(unread_packed_, out);
    if (result == Decompressor::Result::damaged) {
      throw InputError(fmt::format("{} is damaged near byte {}", name(), bytes_read() - unread_packed_.size()));
    }
    is_in_member_ = result == Decompressor::Result::more && (is_in_member_ || unread_packed_.size() < unread);
    if (out.size() > known) return true;
    if (!unread_packed_.empty()) continue;
    packed_.clear();
    if (!read_stored(packed_)) return false;
    unread_packed_ = packed_;
  }
}

bool TextInput::read_stored(std::string& out) {
  const std::size_t known = out.size();
  const std::size_t wanted =
      intact_bytes_ ? std::min(*intact_bytes_ - bytes_read(), text_piece_bytes) : text_piece_bytes;
  out.resize(known + wanted);
  out.resize(known + stream_->read({reinterpret_cast<std::uint8_t*>(out.data() + known), wanted}));
  return out.size() > known;
}

}  // namespace powermeter
