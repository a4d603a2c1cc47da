#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <string_view>

#include <powermeter/codec/decoder.hpp>

namespace powermeter::wattsup {

/// For a packet a second.
inline constexpr std::string_view start_command = "#L,W,3,E,,1;";
inline constexpr std::string_view stop_command = "#L,R,0;";

/// Packets of text, such as "#d,-,18,1234,2301,...;". Those of data give watts and volts.
class FrameDecoder final : public Decoder {
 public:
  Decoded decode(Bytes bytes, InputEnd end, FrameRoom room) noexcept override;
  void reset() noexcept override { seen_frame_ = false; }

 private:
  bool seen_frame_ = false;
};

namespace detail {

inline constexpr std::size_t longest_packet = 400;
inline constexpr std::ptrdiff_t data_fields = 18;
inline constexpr std::string_view data_start = "#d,-,18,";
inline constexpr std::string_view padding("\0\r\n ", 4);

/// NaN for "_".
inline std::optional<double> parse_field(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(padding), text.size()));
  text.remove_suffix(text.size() - (text.find_last_not_of(padding) + 1));
  if (text == "_") return std::numeric_limits<double>::quiet_NaN();
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  if (text.empty() || text.size() > 18) return std::nullopt;
  std::int64_t number = 0;
  for (const char digit : text) {
    if (digit < '0' || digit > '9') return std::nullopt;
    number = 10 * number + (digit - '0');
  }
  return static_cast<double>(is_negative ? -number : number);
}

inline bool parse_data(std::string_view packet, double* values) {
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
inline bool is_other_packet(std::string_view packet) {
  return packet.size() > 4 && packet[1] != 'd' && packet[2] == ',' && packet.find(",-,18,") != 2 &&
         std::count(packet.begin(), packet.end(), ',') >= 2;
}

}  // namespace detail

inline Decoded FrameDecoder::decode(Bytes bytes, InputEnd end, FrameRoom room) noexcept {
  Decoded result;
  while (result.consumed() < bytes.size()) {
    std::string_view rest(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    rest.remove_prefix(result.consumed());
    std::size_t& damage = seen_frame_ ? result.discarded : result.ignored;
    if (rest.front() != '#') {
      ++(detail::padding.find(rest.front()) != std::string_view::npos ? result.ignored : damage);
      continue;
    }
    rest = std::string_view(rest.data(), std::min(rest.size(), detail::longest_packet));
    const std::size_t stop = rest.find_first_of("#;", 1);
    if (stop == std::string_view::npos && rest.size() < detail::longest_packet && end != InputEnd::closed) {
      if (end == InputEnd::stopped) result.ignored += rest.size();
      break;
    }
    const bool is_whole = stop != std::string_view::npos && rest[stop] == ';';
    const std::string_view packet(rest.data(), is_whole ? stop + 1 : std::min(stop, rest.size()));
    if (is_whole && detail::parse_data(packet, room.values)) {
      seen_frame_ = true;
      result.frames = 1;
      result.frame_bytes = packet.size();
      break;
    }
    (is_whole && detail::is_other_packet(packet) ? result.ignored : damage) += packet.size();
  }
  return result;
}

}  // namespace powermeter::wattsup
