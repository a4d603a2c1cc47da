#include "drivers/meters/wattsup/decoder.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <optional>
#include <string_view>

namespace powermeter::wattsup {
namespace {

constexpr std::size_t longest_packet = 400;
constexpr std::ptrdiff_t data_fields = 18;
constexpr std::string_view data_start = "#d,-,18,";
constexpr std::string_view padding("\0\r\n ", 4);

/// NaN for "_".
std::optional<double> parse_field(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(padding), text.size()));
  text.remove_suffix(text.size() - (text.find_last_not_of(padding) + 1));
  if (text == "_") return std::numeric_limits<double>::quiet_NaN();
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(static_cast<double>(number))
                                                                  : std::nullopt;
}

bool parse_data(std::string_view packet, double* values) {
  if (!packet.starts_with(data_start)) return false;
  packet.remove_prefix(data_start.size());
  const auto is_text = [](char letter) {
    return (letter >= ' ' && letter <= '~') || padding.find(letter) != std::string_view::npos;
  };
  if (std::count(packet.begin(), packet.end(), ',') != data_fields - 1 ||
      !std::all_of(packet.begin(), packet.end(), is_text))
    return false;
  std::array<double, 2> fields{};
  for (double& field : fields) {
    const std::size_t end = packet.find(',');
    const std::optional<double> number = parse_field(std::string_view(packet.data(), end));
    if (!number) return false;
    field = *number;
    packet.remove_prefix(end + 1);
  }
  // Digits that ran together can give far more than a socket does.
  if (fields[0] > 1e5 || fields[0] < -1e5 || fields[1] > 1e4) return false;
  values[0] = fields[0] / 10;
  values[1] = fields[1] / 10;
  return true;
}

/// Such as a reply. A data packet whose start is damaged is not.
bool is_other_packet(std::string_view packet) {
  return packet.size() > 4 && packet[1] != 'd' && packet[2] == ',' && packet.find(",-,18,") != 2 &&
         std::count(packet.begin(), packet.end(), ',') >= 2;
}

}  // namespace

Decoded FrameDecoder::decode(std::span<const std::uint8_t> bytes, InputEnd end, FrameRoom room) noexcept {
  Decoded result;
  while (result.consumed() < bytes.size()) {
    std::string_view rest(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    rest.remove_prefix(result.consumed());
    std::size_t& damage = seen_frame_ ? result.discarded : result.ignored;
    if (rest.front() != '#') {
      ++(padding.find(rest.front()) != std::string_view::npos ? result.ignored : damage);
      continue;
    }
    rest = std::string_view(rest.data(), std::min(rest.size(), longest_packet));
    const std::size_t stop = rest.find_first_of("#;", 1);
    if (stop == std::string_view::npos && rest.size() < longest_packet && end != InputEnd::closed) {
      if (end == InputEnd::stopped) result.ignored += rest.size();
      break;
    }
    const bool is_whole = stop != std::string_view::npos && rest[stop] == ';';
    const std::string_view packet(rest.data(), is_whole ? stop + 1 : std::min(stop, rest.size()));
    if (is_whole && parse_data(packet, room.values)) {
      seen_frame_ = true;
      result.frames = 1;
      result.frame_bytes = packet.size();
      break;
    }
    (is_whole && is_other_packet(packet) ? result.ignored : damage) += packet.size();
  }
  return result;
}

}  // namespace powermeter::wattsup
