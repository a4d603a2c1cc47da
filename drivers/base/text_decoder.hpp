#pragma once

#include <memory>
#include <string>
#include <string_view>

// The only code that calls ICU. The libraries that run in users' jobs must not link it.

struct UConverter;

namespace powermeter {

/// Turns the pieces of a file in UTF-8, UTF-16 or Windows-1252 into UTF-8.
class TextDecoder {
 public:
  /// Finds the encoding from the start of the file. Throws `InputError`, naming `source`, if it is none of those.
  TextDecoder(std::string_view start, std::string_view source);

  /// If so, a reader in a hurry can use the pieces as they are.
  [[nodiscard]] bool is_utf8() const { return is_utf8_; }

  /// A character may be split between two pieces. Bytes that are no character become U+FFFD.
  std::string convert(std::string_view piece, bool is_last);

 private:
  std::shared_ptr<UConverter> converter_;
  bool is_utf8_ = false;
};

/// Removes a byte order mark. Throws `InputError` if the file is binary, as a spreadsheet's own format is.
void accept_start_of_text(std::string& text, std::string_view source);

/// A whole file in UTF-8, with LF line ends. Throws `InputError` if it is not text.
std::string decode_text(std::string_view bytes, std::string_view source);

}  // namespace powermeter
