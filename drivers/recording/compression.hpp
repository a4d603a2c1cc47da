#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace powermeter {

enum class Compression { none, gzip, zstd };

/// By the name's ending.
Compression compression_of(std::string_view path);

/// Makes one gzip member or zstd frame after another.
class Compressor {
 public:
  virtual ~Compressor() = default;

  /// Appends bytes from which all the text so far can be decoded.
  virtual void compress(std::string_view text, std::string& out) = 0;

  /// The bytes that would end the member here. Asking does not end it.
  [[nodiscard]] virtual std::string ending() const = 0;

  /// Begins a new member.
  virtual void restart() = 0;
};

class Decompressor {
 public:
  enum class Result { more, member_ended, damaged };

  virtual ~Decompressor() = default;

  /// Takes bytes off the front of `input`, no further than the end of a member, and appends at most 128 KiB to `out`.
  virtual Result decompress(std::string_view& input, std::string& out) = 0;
};

/// Both are empty for `none`.
std::unique_ptr<Compressor> make_compressor(Compression compression);
std::unique_ptr<Decompressor> make_decompressor(Compression compression);

/// For a file that begins so, in any of the formats that `zstdcat` reads. Empty if it is none.
std::unique_ptr<Decompressor> decompressor_for(std::string_view start);

}  // namespace powermeter
