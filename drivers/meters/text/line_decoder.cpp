#include "drivers/meters/text/line_decoder.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "drivers/base/file.hpp"

namespace powermeter::text {

Decoded LineDecoder::decode(Bytes bytes, InputEnd end, FrameRoom room) noexcept {
  Decoded result;
  if (!has_labels(as_text(bytes), end, result)) return result;
  while (result.consumed() < bytes.size() && result.misfits < 100) {
    const std::string_view rest = as_text(bytes).substr(result.consumed(), longest_line + 1);
    const std::size_t stop = rest.find('\n');
    const bool has_end = stop != std::string_view::npos;
    if (!has_end && rest.size() <= longest_line && end != InputEnd::closed) {
      if (end == InputEnd::stopped) result.ignored += rest.size();
      break;
    }
    const std::size_t size = has_end ? stop + 1 : rest.size();
    const bool goes_on = std::exchange(state_.is_in_long_line, !has_end);
    dropped_ = 0;
    // A line with no end may have lost digits.
    const Fit fit = goes_on || !has_end ? Fit::misfit : take_line(rest.substr(0, stop));
    state_.seen_line = true;
    const bool is_new_misfit =
        fit == Fit::misfit && !goes_on && !std::exchange(state_.is_spoilt, fields_.rows.size() > 1);
    if (state_.seen_frame)
      result.misfits = static_cast<std::uint8_t>(result.misfits + dropped_ + (is_new_misfit ? 1 : 0));
    const bool is_damage = state_.seen_frame && (fit == Fit::misfit || dropped_ > 0);
    const bool is_last = state_.taken.count() == fields_.fields.size();
    if (is_last && !state_.is_spoilt && fit == Fit::part) {
      write(room.values);
      state_.taken.reset();
      state_.seen_frame = true;
      result.frames = 1;
      result.frame_bytes = size;
      break;
    }
    if (is_last) drop_reading();
    (is_damage ? result.discarded : result.ignored) += size;
  }
  return result;
}

bool LineDecoder::has_labels(std::string_view text, InputEnd end, Decoded& result) {
  if (!state_.labels.empty()) return true;
  Survey survey = Survey::of(text, fields_, end == InputEnd::closed || end == InputEnd::stopped);
  if (!survey.is_settled) return false;
  state_.labels = std::move(survey.labels);
  if (!state_.labels.empty()) return true;
  result.ignored = std::min(text.find('\n'), std::min(text.size(), longest_line) - 1) + 1;
  state_.seen_line = result.ignored > 0 && text[result.ignored - 1] == '\n';
  return false;
}

LineDecoder::Fit LineDecoder::take_line(std::string_view printed) {
  const PrintedLine line(printed);
  if (!line.is_text()) return Fit::misfit;
  std::bitset<64> found;
  for (std::size_t field = 0; field < fields_.fields.size(); ++field)
    found[field] = number_for(fields_, state_.labels, field, line) != nullptr;
  const bool is_misfit = found.none() && looks_like_reading(line);
  // A line with no number ends a reading. Its usual first field, or one that comes again, begins the next.
  const bool opens = state_.seen_frame && found[state_.opener];
  const bool is_between = (line.numbers().empty() && !is_misfit) || opens || (found & state_.taken).any();
  if (is_between && drop_reading()) dropped_ = 1;
  if (found.none()) return is_misfit ? Fit::misfit : Fit::other;

  // Or the rest of a damaged reading would be joined to the start of the next, and so on for good.
  bool fits = !state_.seen_frame || opens || state_.taken.any();
  if (!state_.seen_frame && state_.taken.none())
    state_.opener = static_cast<std::size_t>(std::countr_zero(found.to_ullong()));
  for (std::size_t field = 0; field < fields_.fields.size(); ++field) {
    const Number* const number = found[field] ? number_for(fields_, state_.labels, field, line) : nullptr;
    // The very first line may have lost its start, and with it digits.
    const bool may_be_cut = !state_.seen_line && number == line.numbers().data() && state_.labels[field].empty();
    if (number != nullptr) fits = !may_be_cut && take_number(field, *number) && fits;
  }
  state_.taken |= found;
  return fits ? Fit::part : Fit::misfit;
}

/// As opposed to a banner, a heading or news of the sketch.
bool LineDecoder::looks_like_reading(const PrintedLine& line) const {
  const std::string_view start = line.numbers().empty() ? line.tail() : line.numbers().front().label;
  if (fields_.goes_by_label()) {
    const std::string_view label = without_unit(line.tail().substr(0, line.tail().find_first_of(":="))).first;
    return label.size() < line.tail().size() &&
           std::ranges::any_of(state_.labels, [&](const std::string& own) { return has_same_words(label, own); });
  }
  const auto is_of_other_sensor = [&](const Fields::Row& row) {
    return !row.keys.empty() && row.numbers == line.numbers().size();
  };
  return !line.numbers().empty() && (has_same_words(start, "") || has_same_words(start, state_.labels.front())) &&
         std::ranges::none_of(fields_.rows, is_of_other_sensor);
}

bool LineDecoder::take_number(std::size_t field, const Number& number) {
  const Fields::Field& wanted = fields_.fields[field];
  // With no checksum, this is all that shows a lost point or decimal.
  std::size_t& fixed = state_.fixed_decimals.at(field);
  const bool has_its_decimals = fixed == 0 || fixed == number.decimals;
  if (!has_its_decimals || number.is_padded) fixed = has_its_decimals ? number.decimals : 0;
  state_.values.at(field) = number.value * wanted.unit.factor;
  return has_its_decimals && !std::isnan(number.value) &&
         (number.unit.empty() || parse_unit(number.unit) == wanted.unit) &&
         !(number.precedes_comma && fields_.goes_by_label());
}

/// Returns whether that is a loss that has not been counted.
bool LineDecoder::drop_reading() {
  const bool is_loss = state_.taken.any() && !state_.is_spoilt;
  state_.taken.reset();
  state_.is_spoilt = false;
  return is_loss;
}

void LineDecoder::write(double* values) const {
  for (const Fields::Source& line : fields_.lines) {
    const auto value_of = [&](Quantity quantity) {
      const std::optional<std::size_t> field = line.fields.at(static_cast<std::size_t>(quantity));
      return field ? state_.values.at(*field) : std::nan("");
    };
    *values++ = line.fields[0] ? value_of(Quantity::watts) : value_of(Quantity::volts) * value_of(Quantity::amperes);
    *values++ = value_of(Quantity::volts);
    *values++ = value_of(Quantity::amperes);
  }
}

}  // namespace powermeter::text
