#include "service/store/packed_log.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include <memory>

#include <powermeter/error.hpp>

namespace powermeter::service {
namespace {

// Higher levels cost several times as much, for a few percent.
constexpr int packing_level = 9;

constexpr std::string_view list_signature = "pmframes";
constexpr std::size_t list_entry_bytes = 24;
constexpr std::size_t list_tail_bytes = 8 + list_signature.size();

}  // namespace

PackedLogWriter::PackedLogWriter(const std::string& path)
    : path_(path + std::string(unfinished_suffix)), file_(open_output(path_, O_TRUNC)) {}

PackedLogWriter::~PackedLogWriter() {
  ::unlink(path_.c_str());
}

void PackedLogWriter::add_frame(std::string_view text, Time last_row) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), &ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, packing_level);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string frame(ZSTD_compressBound(text.size()), 0);
  const std::size_t size = ZSTD_compress2(context.get(), frame.data(), frame.size(), text.data(), text.size());
  if (ZSTD_isError(size) != 0) throw Error(std::string("cannot compress: ") + ZSTD_getErrorName(size));
  write({frame.data(), size});

  end_ = {std::max(end_.last_row, last_row), end_.in_file + size, end_.in_text + text.size()};
  for (const std::uint64_t number :
       {static_cast<std::uint64_t>(end_.last_row.time_since_epoch().count()), end_.in_file, end_.in_text})
    append_little_endian(list_, number, 8);
}

void PackedLogWriter::finish() {
  std::string frame;
  append_little_endian(frame, ZSTD_MAGIC_SKIPPABLE_START, 4);
  append_little_endian(frame, list_.size() + list_tail_bytes, 4);
  append_little_endian(frame += list_, list_.size() / list_entry_bytes, 8);
  write(frame.append(list_signature));
  if (!sync_data(file_.get())) throw_errno("cannot sync " + path_);
}

void PackedLogWriter::write(std::string_view bytes) {
  if (!write_all(file_.get(), bytes)) throw_errno("cannot write " + path_);
}

std::vector<FrameEnd> read_frame_list(int fd, const std::string& path) {
  const std::uint64_t size = file_size(fd);
  if (size < list_tail_bytes) return {};
  const std::string tail = read_at(fd, size - list_tail_bytes, list_tail_bytes, path);
  const std::uint64_t count = little_endian(as_bytes(tail.substr(0, 8)));
  if (!tail.ends_with(list_signature) || count > (size - list_tail_bytes) / list_entry_bytes) return {};

  const std::string list =
      read_at(fd, size - list_tail_bytes - count * list_entry_bytes, count * list_entry_bytes, path);
  std::vector<FrameEnd> ends;
  for (Bytes rest = as_bytes(list); rest.size() >= list_entry_bytes; rest = rest.subspan(list_entry_bytes)) {
    const FrameEnd before = ends.empty() ? FrameEnd{} : ends.back();
    const FrameEnd end{Time(Micros(little_endian(rest.first(8)) << 6U >> 6U)), little_endian(rest.subspan(8, 8)),
                       little_endian(rest.subspan(16, 8))};
    const auto is_sound = [](std::uint64_t from, std::uint64_t to) {
      return from < to && to - from < 4 * frame_text_bytes;
    };
    if (end.last_row < before.last_row || !is_sound(before.in_file, end.in_file) ||
        !is_sound(before.in_text, end.in_text))
      return {};
    ends.push_back(end);
  }
  return ends;
}

std::string unpack_frame(int fd, const std::string& path, const FrameEnd& before, const FrameEnd& end) {
  const std::string frame = read_at(fd, before.in_file, end.in_file - before.in_file, path);
  std::string text(end.in_text - before.in_text, 0);
  if (ZSTD_decompress(text.data(), text.size(), frame.data(), frame.size()) == text.size()) return text;
  return std::string(text.size() - 1, '?') + '\n';
}

}  // namespace powermeter::service
