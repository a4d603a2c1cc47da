#include "drivers/recording/compression.hpp"

#define XXH_INLINE_ALL
#define ZLIB_CONST
#include <lz4frame.h>
#include <lzma.h>
#include <xxhash.h>
#include <zlib.h>
#include <zstd.h>

#include <new>

#include <powermeter/error.hpp>

#include "drivers/base/file.hpp"

namespace powermeter {
namespace {

using namespace std::string_view_literals;

// The fastest levels, since the logger's own work is part of what it measures.
constexpr int level = 1;
constexpr std::size_t output_step_bytes = 128 * std::size_t{1024};

class GzipCompressor final : public Compressor {
 public:
  GzipCompressor() {
    if (deflateInit2(&stream_, level, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY) != Z_OK)
      throw std::bad_alloc();
  }
  ~GzipCompressor() override { deflateEnd(&stream_); }

  void compress(std::string_view text, std::string& out) override {
    stream_.next_in = as_bytes(text).data();
    stream_.avail_in = static_cast<uInt>(text.size());
    do {
      const std::size_t used = out.size();
      out.resize(used + text.size() + 64);
      stream_.next_out = reinterpret_cast<Bytef*>(&out[used]);
      stream_.avail_out = static_cast<uInt>(out.size() - used);
      deflate(&stream_, Z_SYNC_FLUSH);
      out.resize(out.size() - stream_.avail_out);
    } while (stream_.avail_out == 0);
  }

  // An empty last block (RFC 1951), then the CRC and the length (RFC 1952).
  [[nodiscard]] std::string ending() const override {
    std::string bytes("\x03\x00"sv);
    append_little_endian(bytes, stream_.adler, 4);
    append_little_endian(bytes, stream_.total_in, 4);
    return bytes;
  }

  void restart() override { deflateReset(&stream_); }

 private:
  z_stream stream_{};
};

class ZstdCompressor final : public Compressor {
 public:
  ZstdCompressor() {
    if (!context_) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
    XXH64_reset(&checksum_, 0);
  }

  void compress(std::string_view text, std::string& out) override {
    XXH64_update(&checksum_, text.data(), text.size());
    ZSTD_inBuffer input{text.data(), text.size(), 0};
    for (std::size_t left = 1; left != 0;) {
      const std::size_t used = out.size();
      out.resize(used + ZSTD_compressBound(text.size()));
      ZSTD_outBuffer output{out.data(), out.size(), used};
      left = ZSTD_compressStream2(context_.get(), &output, &input, ZSTD_e_flush);
      if (ZSTD_isError(left) != 0) throw Error(std::string("cannot compress: ") + ZSTD_getErrorName(left));
      out.resize(output.pos);
    }
  }

  // An empty last block, then the checksum (RFC 8878). The library gives its own only by ending the frame.
  [[nodiscard]] std::string ending() const override {
    std::string bytes("\x01\x00\x00"sv);
    append_little_endian(bytes, XXH64_digest(&checksum_), 4);
    return bytes;
  }

  void restart() override {
    ZSTD_CCtx_reset(context_.get(), ZSTD_reset_session_only);
    XXH64_reset(&checksum_, 0);
  }

 private:
  XXH64_state_t checksum_{};
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), &ZSTD_freeCCtx};
};

class GzipDecompressor final : public Decompressor {
 public:
  GzipDecompressor() {
    if (inflateInit2(&stream_, 16 + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  ~GzipDecompressor() override { inflateEnd(&stream_); }

  Result decompress(std::string_view& input, std::string& out) override {
    const std::size_t used = out.size();
    out.resize(used + output_step_bytes);
    stream_.next_in = as_bytes(input).data();
    stream_.avail_in = static_cast<uInt>(input.size());
    stream_.next_out = reinterpret_cast<Bytef*>(&out[used]);
    stream_.avail_out = output_step_bytes;
    const int status = inflate(&stream_, Z_NO_FLUSH);
    input.remove_prefix(input.size() - stream_.avail_in);
    out.resize(out.size() - stream_.avail_out);
    if (status != Z_STREAM_END) return status == Z_OK || status == Z_BUF_ERROR ? Result::more : Result::damaged;
    inflateReset(&stream_);
    return Result::member_ended;
  }

 private:
  z_stream stream_{};
};

class ZstdDecompressor final : public Decompressor {
 public:
  ZstdDecompressor() {
    if (!context_) throw std::bad_alloc();
  }

  Result decompress(std::string_view& input, std::string& out) override {
    const std::size_t used = out.size();
    out.resize(used + output_step_bytes);
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), used};
    const std::size_t status = ZSTD_decompressStream(context_.get(), &to, &from);
    input.remove_prefix(from.pos);
    out.resize(to.pos);
    return ZSTD_isError(status) != 0 ? Result::damaged : status == 0 ? Result::member_ended : Result::more;
  }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), &ZSTD_freeDCtx};
};

class XzDecompressor final : public Decompressor {
 public:
  XzDecompressor() { begin(); }
  ~XzDecompressor() override { lzma_end(&stream_); }

  Result decompress(std::string_view& input, std::string& out) override {
    const std::size_t used = out.size();
    out.resize(used + output_step_bytes);
    stream_.next_in = as_bytes(input).data();
    stream_.avail_in = input.size();
    stream_.next_out = reinterpret_cast<std::uint8_t*>(&out[used]);
    stream_.avail_out = output_step_bytes;
    const lzma_ret status = lzma_code(&stream_, LZMA_RUN);
    input.remove_prefix(input.size() - stream_.avail_in);
    out.resize(out.size() - stream_.avail_out);
    if (status != LZMA_STREAM_END)
      return status == LZMA_OK || status == LZMA_BUF_ERROR ? Result::more : Result::damaged;
    begin();
    return Result::member_ended;
  }

 private:
  void begin() {
    constexpr std::uint64_t most_bytes = std::uint64_t{128} << 20U;  // Twice what `xz -9` needs.
    if (lzma_auto_decoder(&stream_, most_bytes, 0) != LZMA_OK) throw std::bad_alloc();
  }

  lzma_stream stream_{};
};

class Lz4Decompressor final : public Decompressor {
 public:
  Lz4Decompressor() {
    if (LZ4F_isError(LZ4F_createDecompressionContext(&context_, LZ4F_VERSION)) != 0) throw std::bad_alloc();
  }
  ~Lz4Decompressor() override { LZ4F_freeDecompressionContext(context_); }

  Result decompress(std::string_view& input, std::string& out) override {
    const std::size_t used = out.size();
    out.resize(used + output_step_bytes);
    std::size_t taken = input.size();
    std::size_t made = output_step_bytes;
    const std::size_t status =
        LZ4F_decompress(context_, &out[used], &made, input.empty() ? "" : input.data(), &taken, nullptr);
    input.remove_prefix(taken);
    out.resize(used + made);
    return LZ4F_isError(status) != 0 ? Result::damaged : status == 0 ? Result::member_ended : Result::more;
  }

 private:
  LZ4F_dctx* context_ = nullptr;
};

}  // namespace

std::unique_ptr<Decompressor> decompressor_for(std::string_view start) {
  if (start.starts_with("\x1F\x8B")) return std::make_unique<GzipDecompressor>();
  if (start.starts_with("\xFD\x37zX") || start.starts_with("]\0\0"sv)) return std::make_unique<XzDecompressor>();
  if (start.starts_with("\x04\x22\x4D\x18")) return std::make_unique<Lz4Decompressor>();
  // pzstd begins with a frame to skip.
  const bool is_zstd =
      start.starts_with("\x28\xB5\x2F\xFD") || (start.size() >= 4 && start.substr(1, 3) == "\x2A\x4D\x18");
  return is_zstd ? std::make_unique<ZstdDecompressor>() : nullptr;
}

Compression compression_of(std::string_view path) {
  return path.ends_with(".gz") ? Compression::gzip : path.ends_with(".zst") ? Compression::zstd : Compression::none;
}

std::unique_ptr<Compressor> make_compressor(Compression compression) {
  if (compression == Compression::gzip) return std::make_unique<GzipCompressor>();
  if (compression == Compression::zstd) return std::make_unique<ZstdCompressor>();
  return nullptr;
}

std::unique_ptr<Decompressor> make_decompressor(Compression compression) {
  if (compression == Compression::gzip) return std::make_unique<GzipDecompressor>();
  if (compression == Compression::zstd) return std::make_unique<ZstdDecompressor>();
  return nullptr;
}

}  // namespace powermeter
