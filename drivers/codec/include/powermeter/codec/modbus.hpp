#pragma once

#include <array>

#include <powermeter/codec/decoder.hpp>

/// Modbus RTU, for reading only: nothing here can make a request that writes.
namespace powermeter::modbus {

/// Reaches a lone PZEM, whatever its own address.
inline constexpr std::uint8_t any_address = 0xF8;

enum class Table : std::uint8_t { holding = 3, input = 4 };

struct Read {
  std::uint8_t address = 1;
  std::uint16_t first = 0;
  std::uint8_t count = 1;  ///< At most 125.
  Table table = Table::input;

  [[nodiscard]] constexpr std::size_t reply_size() const noexcept { return 5 + 2 * std::size_t{count}; }
};

/// 0 for a whole frame that is sound.
constexpr std::uint16_t crc(Bytes bytes) noexcept {
  unsigned sum = 0xFFFF;
  for (const std::uint8_t byte : bytes) {
    sum ^= byte;
    for (int bit = 0; bit < 8; ++bit) sum = (sum >> 1U) ^ ((sum & 1U) != 0 ? 0xA001U : 0U);
  }
  return static_cast<std::uint16_t>(sum);
}

constexpr std::array<std::uint8_t, 8> request(const Read& read) noexcept {
  std::array<std::uint8_t, 8> bytes{read.address,
                                    static_cast<std::uint8_t>(read.table),
                                    static_cast<std::uint8_t>(read.first >> 8U),
                                    static_cast<std::uint8_t>(read.first),
                                    0,
                                    read.count};
  const std::uint16_t sum = crc(Bytes(bytes).first(6));
  bytes[6] = static_cast<std::uint8_t>(sum);
  bytes[7] = static_cast<std::uint8_t>(sum >> 8U);
  return bytes;
}

/// The first sound reply or refusal among the bytes, so an adapter's echo and noise do no harm. Empty if there is none.
constexpr Bytes find_reply(Bytes bytes, const Read& read) noexcept {
  const auto function = static_cast<unsigned>(read.table);
  for (; bytes.size() >= 5; bytes = bytes.subspan(1)) {
    if (bytes[0] != read.address && read.address != any_address) continue;
    const std::size_t size = bytes[1] == (function | 0x80U)                       ? 5
                             : bytes[1] == function && bytes[2] == 2 * read.count ? read.reply_size()
                                                                                  : 0;
    if (size > 0 && size <= bytes.size() && crc(bytes.first(size)) == 0) return bytes.first(size);
  }
  return {};
}

constexpr bool is_refusal(Bytes reply) noexcept {
  return reply[1] >= 0x80;
}

/// `index` counts from the first register that was asked for.
constexpr std::uint32_t register_in(Bytes reply, std::size_t index) noexcept {
  return std::uint32_t{reply[3 + 2 * index]} << 8U | reply[4 + 2 * index];
}

}  // namespace powermeter::modbus
