#include "drivers/recording/log_tail.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/file.hpp"
#include "drivers/base/text.hpp"
#include "drivers/base/time_span.hpp"

namespace powermeter {
namespace {

constexpr std::size_t piece_bytes = 65536;  // Also more than any row.
constexpr std::size_t largest_salvage_bytes = std::size_t{16} << 20U;

/// Fills in what the first and the last text of a log tell.
void read_ends(std::string_view head, std::string_view tail, const std::string& name, LogTail& log) {
  const std::size_t whole = tail.rfind('\n') + 1;
  log.torn_row = tail.substr(whole);
  const std::size_t header_end = head.find('\n');
  if (header_end == std::string_view::npos && head.size() < piece_bytes) return;
  if (header_end == std::string_view::npos || whole == 0)
    throw InputError(name + " is not a log: its lines are too long");

  std::string_view header = head.substr(0, header_end);
  if (header.starts_with("\xEF\xBB\xBF")) header.remove_prefix(3);
  log.header = trim(header);
  if (log.header.empty()) throw InputError(name + " is not a log: its first line is empty");

  const std::string_view rows = trim(tail.substr(0, whole));
  const std::string_view last_row = rows.substr(rows.rfind('\n') + 1);
  const std::optional<double> seconds = parse_number(last_row.substr(0, last_row.find(',')));
  if (seconds && std::fabs(*seconds) < 1e12) log.last_time = Time(to_micros(*seconds));
}

LogTail inspect_plain(int fd, const std::string& name, std::uint64_t size) {
  LogTail log;
  const std::size_t piece = std::min<std::uint64_t>(size, piece_bytes);
  read_ends(read_at(fd, 0, piece, name), read_at(fd, size - piece, piece, name), name, log);
  log.intact_bytes = size - log.torn_row.size();
  return log;
}

LogTail inspect_compressed(int fd, const std::string& name, std::uint64_t size, Decompressor& decompressor) {
  LogTail log;
  std::string head;
  std::string tail;    // Of the members that ended.
  std::string member;  // Since then; only its end, once it is too large to salvage.
  bool is_salvageable = true;
  const auto keep_end = [](std::string& text) { text.erase(0, text.size() - std::min(text.size(), piece_bytes)); };

  for (std::uint64_t offset = 0; offset < size;) {
    const std::string piece = read_at(fd, offset, std::min<std::uint64_t>(size - offset, piece_bytes), name);
    if (piece.empty()) break;
    offset += piece.size();
    std::string_view input = piece;
    for (bool has_more = true; has_more;) {
      const std::size_t before = member.size();
      const Decompressor::Result result = decompressor.decompress(input, member);
      if (result == Decompressor::Result::damaged) {
        throw InputError(fmt::format("{} is damaged near byte {}; write to a new file", name, offset - input.size()));
      }
      if (head.size() < piece_bytes) head.append(member, before, piece_bytes - head.size());
      has_more = !input.empty() || (member.size() > before && result == Decompressor::Result::more);
      if (result == Decompressor::Result::member_ended) {
        keep_end(member);
        tail += std::exchange(member, {});
        keep_end(tail);
        log.intact_bytes = offset - input.size();
        is_salvageable = true;
      } else if (member.size() > largest_salvage_bytes) {
        keep_end(member);
        is_salvageable = false;
      }
    }
  }
  read_ends(head, tail + member, name, log);
  if (!is_salvageable || log.torn_row.size() > member.size()) {
    throw InputError(name + " was torn and compressed by another program; decompress it first, or write to a new file");
  }
  log.salvaged = member.substr(0, member.size() - log.torn_row.size());
  return log;
}

}  // namespace

std::uint64_t size_without_zeros(int fd, const std::string& name) {
  const std::uint64_t size = file_size(fd);
  std::uint64_t end = size;
  while (end > 0) {
    const std::uint64_t begin = end - std::min<std::uint64_t>(end, piece_bytes);
    const std::size_t last = read_at(fd, begin, end - begin, name).find_last_not_of('\0');
    end = last == std::string::npos ? begin : begin + last + 1;
    if (last != std::string::npos) break;
  }
  constexpr std::uint64_t longest_ending = 10;  // Those of gzip and zstd hold zeros of their own.
  return size - end > longest_ending ? end : size;
}

LogTail inspect_log(int fd, const std::string& name, Compression compression) {
  const std::uint64_t size = size_without_zeros(fd, name);
  const std::unique_ptr<Decompressor> decompressor = make_decompressor(compression);
  LogTail log = decompressor ? inspect_compressed(fd, name, size, *decompressor) : inspect_plain(fd, name, size);
  log.is_torn = log.intact_bytes < file_size(fd);
  return log;
}

}  // namespace powermeter
