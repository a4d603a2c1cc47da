#include "drivers/base/text_decoder.hpp"

#include <unicode/ucnv.h>
#include <unicode/ucsdet.h>
#include <unicode/unistr.h>

#include <span>

#include <fmt/core.h>
#include <powermeter/error.hpp>

namespace powermeter {
namespace {

[[noreturn]] void refuse_as_text(std::string_view source) {
  throw InputError(fmt::format("{} is not a text file; save it as CSV in UTF-8", source), "not_text");
}

/// Of ICU's matches, the one that we accept. Its best match alone will not do: it tells the 8-bit encodings apart by
/// language, which a table of numbers lacks, and it rates English above UTF-8.
std::string detect_encoding(std::string_view bytes, std::string_view source) {
  constexpr int confidence_without_evidence = 10;
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
  ucsdet_setText(detector.getAlias(), bytes.data(), static_cast<std::int32_t>(bytes.size()), &status);
  std::int32_t count = 0;
  const UCharsetMatch** const matches = ucsdet_detectAll(detector.getAlias(), &count, &status);
  bool is_8_bit = false;
  for (const UCharsetMatch* const match : std::span(matches, static_cast<std::size_t>(count))) {
    std::string name = ucsdet_getName(match, &status);
    if (name.starts_with("UTF-") && ucsdet_getConfidence(match, &status) > confidence_without_evidence) return name;
    is_8_bit = is_8_bit || name.starts_with("ISO-8859-") || name.starts_with("windows-125");
  }
  if (!is_8_bit) refuse_as_text(source);
  return "windows-1252";
}

}  // namespace

TextDecoder::TextDecoder(std::string_view start, std::string_view source) {
  const std::string encoding = detect_encoding(start, source);
  UErrorCode status = U_ZERO_ERROR;
  converter_.reset(ucnv_open(encoding.c_str(), &status), ucnv_close);
  if (!converter_) throw Error(fmt::format("cannot read {} as {}: {}", source, encoding, u_errorName(status)));
  is_utf8_ = encoding == "UTF-8";
}

std::string TextDecoder::convert(std::string_view piece, bool is_last) {
  constexpr std::size_t most_units_held_back = 4;
  std::u16string units(piece.size() + most_units_held_back, 0);
  char16_t* end = units.data();
  const char* next = piece.data();
  UErrorCode status = U_ZERO_ERROR;
  ucnv_toUnicode(converter_.get(), &end, end + units.size(), &next, next + piece.size(), nullptr,
                 static_cast<UBool>(is_last), &status);
  std::string text;
  icu::UnicodeString(0, units.data(), static_cast<std::int32_t>(end - units.data())).toUTF8String(text);
  return text;
}

void accept_start_of_text(std::string& text, std::string_view source) {
  if (text.starts_with("PK\3\4") || text.substr(0, 64).find('\0') != std::string::npos) refuse_as_text(source);
  while (text.starts_with("\uFEFF")) text.erase(0, 3);
}

std::string decode_text(std::string_view bytes, std::string_view source) {
  constexpr std::size_t piece_bytes = 65536;  // All at once would take five times the file's size.
  TextDecoder decoder(bytes, source);
  std::string text;
  text.reserve(bytes.size());
  for (std::size_t at = 0; at < bytes.size(); at += piece_bytes)
    text += decoder.convert(bytes.substr(at, piece_bytes), at + piece_bytes >= bytes.size());
  accept_start_of_text(text, source);
  if (text.find('\0') != std::string::npos) refuse_as_text(source);
  if (text.ends_with('\x1A')) text.pop_back();  // The end-of-file mark of DOS.
  std::size_t size = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\r' && text[at + 1] == '\n') continue;
    text[size++] = text[at] == '\r' ? '\n' : text[at];
  }
  text.resize(size);
  return text;
}

}  // namespace powermeter
