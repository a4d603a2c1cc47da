#pragma once

#include <bitset>

#include <powermeter/codec/decoder.hpp>

#include "drivers/meters/text/survey.hpp"

namespace powermeter::text {

/// Gives the watts, volts and amperes of each line of the fields. It allocates only until its survey is settled.
class LineDecoder final : public Decoder {
 public:
  explicit LineDecoder(Fields fields) : fields_(std::move(fields)) {}

  Decoded decode(Bytes bytes, InputEnd end, FrameRoom room) noexcept override;
  void reset() noexcept override { state_ = {}; }

 private:
  enum class Fit { other, part, misfit };

  struct State {
    std::vector<std::string> labels;
    std::array<double, 64> values{};
    std::array<std::size_t, 64> fixed_decimals{};  ///< 0 while they are not known to be fixed.
    std::bitset<64> taken;                         ///< The fields of the reading so far.
    std::size_t opener = 0;  ///< A field of its first line, which after a frame is that of every reading.
    bool is_spoilt = false;  ///< The reading has been counted as a misfit.
    bool seen_line = false;
    bool seen_frame = false;
    bool is_in_long_line = false;
  };

  bool has_labels(std::string_view text, InputEnd end, Decoded& result);
  Fit take_line(std::string_view printed);
  [[nodiscard]] bool looks_like_reading(const PrintedLine& line) const;
  bool take_number(std::size_t field, const Number& number);
  bool drop_reading();
  void write(double* values) const;

  Fields fields_;
  State state_;
  std::uint8_t dropped_ = 0;  // By the line in hand.
};

}  // namespace powermeter::text
