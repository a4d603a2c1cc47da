#include "drivers/recording/text_input.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/core/text.hpp"
#include "drivers/recording/log_tail.hpp"

namespace powermeter {
namespace {

constexpr std::size_t text_piece_bytes = 128 * std::size_t{1024};
constexpr std::size_t longest_line_bytes = std::size_t{1} << 20U;

Compression compression_by_content(std::string_view start) {
  if (start.starts_with("\x1F\x8B")) return Compression::gzip;
  return start.starts_with("\x28\xB5\x2F\xFD") ? Compression::zstd : Compression::none;
}

}  // namespace

TextInput::TextInput(std::unique_ptr<InputStream> stream)
    : stream_(std::move(stream)), decompressor_(make_decompressor(compression_by_content(as_text(stream_->peek(4))))) {
  // A log that is still being written is read as far as it had come, and a compressed one rewrites its last bytes.
  if (is_regular_file(stream_->fd())) {
    file_bytes_ = file_size(stream_->fd());
    sound_bytes_ = size_without_zeros(stream_->fd(), name());
  }
  while (undecoded_.size() < text_piece_bytes / 2 && read_unpacked(undecoded_)) {
  }
  choose_encoding();
}

void TextInput::choose_encoding() {
  const std::string_view start = undecoded_;
  const std::size_t first_zero = start.substr(0, 2).find('\0');
  if (start.starts_with("\xFF\xFE") || first_zero == 1) {
    encoding_ = Encoding::utf16_little;
  } else if (start.starts_with("\xFE\xFF") || first_zero == 0) {
    encoding_ = Encoding::utf16_big;
  } else if (start.starts_with("PK\3\4") || start.substr(0, 64).find('\0') != std::string_view::npos) {
    throw InputError(fmt::format("{} is not a text file; save it as CSV", name()));
  } else {
    if (start.find('\n') == std::string_view::npos && start.find('\r') < start.size() - 1) {
      encoding_ = Encoding::bytes_with_cr;
      std::replace(undecoded_.begin(), undecoded_.end(), '\r', '\n');
    }
    text_ = start.substr(start.starts_with("\xEF\xBB\xBF") ? 3 : 0);
    undecoded_.clear();
  }
}

std::string_view TextInput::next_lines() {
  text_.erase(0, handed_out_);
  while ((handed_out_ = text_.rfind('\n') + 1) == 0) {
    if (text_.size() > longest_line_bytes) {
      throw InputError(fmt::format("{} has a line of more than 1 MiB; is it the right file?", name()));
    }
    if (!read_text()) break;
  }
  return std::string_view(text_).substr(0, handed_out_);
}

bool TextInput::read_text() {
  const std::size_t known = text_.size();
  if (encoding_ == Encoding::utf16_little || encoding_ == Encoding::utf16_big) {
    const bool has_more = read_unpacked(undecoded_);
    convert_utf16(!has_more);
    return has_more || text_.size() > known;
  }
  if (!read_unpacked(text_)) return false;
  if (encoding_ == Encoding::bytes_with_cr) std::replace(text_.begin(), text_.end(), '\r', '\n');
  return true;
}

void TextInput::convert_utf16(bool is_last) {
  const std::size_t high = encoding_ == Encoding::utf16_little ? 1 : 0;
  std::size_t size = undecoded_.size() / 2 * 2;
  if (size > 0 && !is_last) {
    // Neither a surrogate pair nor a CR LF may be split.
    const auto upper = static_cast<unsigned char>(undecoded_[size - 2 + high]);
    if ((upper & 0xFCU) == 0xD8 || (upper == 0 && undecoded_[size - 1 - high] == '\r')) size -= 2;
  }
  text_ += decode_text((high == 1 ? "\xFF\xFE" : "\xFE\xFF") + undecoded_.substr(0, size), name());
  undecoded_.erase(0, size);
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
  const std::size_t wanted = sound_bytes_ ? std::min(*sound_bytes_ - bytes_read(), text_piece_bytes) : text_piece_bytes;
  out.resize(known + wanted);
  out.resize(known + stream_->read({reinterpret_cast<std::uint8_t*>(out.data() + known), wanted}));
  return out.size() > known;
}

}  // namespace powermeter
