#include "drivers/recording/csv_log.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include <fmt/core.h>

#include "drivers/base/host_clock.hpp"
#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

/// The size of the whole rows that fit in `limit` bytes.
std::size_t whole_rows_within(std::string_view text, std::uint64_t limit) {
  return text.size() <= limit ? text.size() : text.substr(0, limit).rfind('\n') + 1;
}

}  // namespace

CsvLog::CsvLog(const Schema& schema, CsvOptions csv, LogOptions options)
    : formatter_(schema, csv), options_(std::move(options)) {
  if (options_.path.empty()) return;
  for (const std::string_view ending : {".xz", ".bz2", ".zip", ".lz4"}) {
    if (options_.path.ends_with(ending))
      throw InputError(fmt::format("cannot write {}; .zst and .gz are the choices", ending));
  }
  std::error_code error;
  absolute_path_ = std::filesystem::absolute(options_.path, error);
  const std::vector<int> parts = existing_parts(options_.path);
  // The two would share one events file.
  if (options_.rotates() ? std::filesystem::exists(options_.path, error) : !parts.empty()) {
    throw InputError(fmt::format("{} exists {} --rotate; use another name", options_.path,
                                 options_.rotates() ? "without" : "in parts, from"));
  }
  if (!parts.empty()) part_ = parts.back();
  const std::string path = current_path();
  check_output_path(path, options_.if_exists, ", and --append goes on with it");
  if (!std::filesystem::is_regular_file(path, error)) return;
  claimed_ = open_input(path);
  claim_log(claimed_.get(), path);
  if (options_.if_exists != IfExists::append) return;
  tail_ = inspect_log(claimed_.get(), path, compression_of(path));
  // A log of means in format 1 goes on with the columns that it has.
  csv.covers = csv.covers && (tail_.header.empty() || tail_.header.find(mean_seconds_column) != std::string::npos);
  formatter_ = CsvFormatter(schema, csv);
  check_columns(path);
}

CsvLog::~CsvLog() {
  // Closing is not enough if the program has forked.
  if (file_ && !options_.path.empty()) ::flock(file_->fd(), LOCK_UN);
}

void CsvLog::check_columns(const std::string& path) const {
  const std::string_view header = trim(formatter_.header());
  if (tail_.header.empty() ? header.starts_with(tail_.torn_row)
                           : match_header(tail_.header, header) == tail_.header.size())
    return;

  const std::vector<std::string_view> theirs = split(tail_.header.empty() ? tail_.torn_row : tail_.header, ',');
  const std::vector<std::string_view> ours = split(header, ',');
  const auto [there, here] = std::mismatch(theirs.begin(), theirs.end(), ours.begin(), ours.end());
  throw InputError(
      fmt::format("cannot append to {}: its column {} is {}, but would now be {}; use the same --lines, "
                  "--quantities, --calibration, --raw, --sum and --every, or a new file",
                  path, there - theirs.begin() + 1, there == theirs.end() ? "absent" : "'" + printable(*there) + "'",
                  here == ours.end() ? "absent" : "'" + printable(*here) + "'"));
}

std::string CsvLog::open(DiskSync* sync, EventSink on_loss) {
  const std::lock_guard lock(mutex_);
  sync_ = sync;
  on_loss_ = std::move(on_loss);
  if (options_.path.empty()) {
    // As in `open_file`. Standard error may share this file, and with it the flag.
    if (is_regular_file(STDOUT_FILENO) && std::cmp_equal(::lseek(STDOUT_FILENO, 0, SEEK_CUR), file_size(STDOUT_FILENO)))
      ::fcntl(STDOUT_FILENO, F_SETFL, ::fcntl(STDOUT_FILENO, F_GETFL) | O_APPEND);
    file_.emplace(UniqueFd(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)), "standard output", Compression::none);
    if (sync_ != nullptr) ticket_ = sync_->watch(file_->fd(), "standard output");
    watch_ = FileWatch(file_->fd());
    return {};
  }
  const bool existed = static_cast<bool>(claimed_);
  claimed_.reset();
  if (options_.rotates() && options_.if_exists == IfExists::replace) {
    // Parts of the old log must not pass for parts of the new one.
    for (const int number : existing_parts(options_.path)) std::filesystem::remove(part_path(options_.path, number));
    part_ = 1;
  }
  // A file that has appeared since the check is not ours to empty.
  std::error_code error;
  const int flags = !existed && std::filesystem::is_regular_file(current_path(), error) ? O_EXCL : 0;
  tail_.salvaged.empty() ? open_file(current_path(), flags) : open_with_salvage();
  if (!tail_.is_torn) return {};
  return fmt::format("{} was torn, and goes on after its last whole row{}", current_path(),
                     tail_.torn_row.empty() ? "" : "; removed: " + printable(tail_.torn_row));
}

/// The rows of a torn member must be on the disk at every moment, so they wait beside the log while it is rewritten.
void CsvLog::open_with_salvage() {
  const std::string spare = current_path() + ".salvaged";
  const UniqueFd file = open_output(spare, O_EXCL);
  if (!write_all(file.get(), tail_.salvaged) || !sync_data(file.get())) {
    const std::string failure = describe_errno("cannot repair " + current_path());
    std::filesystem::remove(spare);
    throw Error(failure);
  }
  try {
    open_file(current_path(), 0);
    if (!sync_data(file_.value().fd())) throw_errno("cannot sync " + current_path());
  } catch (const Error& error) {
    throw Error(fmt::format("{}. Its last rows are in {}", error.what(), spare));
  }
  std::filesystem::remove(spare);
}

void CsvLog::open_file(const std::string& path, int flags) {
  // Without O_APPEND, a write just after somebody's truncation would fill the file with zeros up to its old end.
  const Compression compression = compression_of(options_.path);
  UniqueFd fd = open_output(path, flags | (compression == Compression::none ? O_APPEND : 0));
  claim_log(fd.get(), path);
  const auto kept = static_cast<off_t>(std::exchange(tail_.intact_bytes, 0));
  if (is_regular_file(fd.get()) && (::ftruncate(fd.get(), kept) != 0 || ::lseek(fd.get(), kept, SEEK_SET) < 0)) {
    throw_errno("cannot write " + path);
  }
  if (sync_ != nullptr) ticket_ = sync_->watch(fd.get(), path);
  file_.emplace(std::move(fd), path, compression);
  watch_ = FileWatch(file_->fd());
  rows_before_file_ = rows_written_;
  file_began_.reset();
  file_->write(std::exchange(tail_.salvaged, {}));
  part_has_rows_ = !std::exchange(tail_.header, {}).empty();
}

void CsvLog::write_header() {
  const std::lock_guard lock(mutex_);
  if (!part_has_rows_) file_.value().write(formatter_.header());
}

void CsvLog::start_next_part() {
  ++part_;
  open_file(current_path(), O_EXCL);
  file_.value().write(formatter_.header());
}

void CsvLog::check_file() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock) start_again_if_lost();
}

void CsvLog::start_again_if_lost() {
  const std::string what = on_loss_ ? watch_.find_loss(file_.value().size()) : "";
  if (what.empty()) return;
  if (!options_.starts_again) throw Error(what + " while it was being written");
  const std::uint64_t rows = rows_written_ - rows_before_file_;
  const std::string path = watch_.path();
  options_.path = absolute_path_;  // The working folder may be gone too, and later parts need a place.
  Event gap = removed_from_log(
      file_began_.value_or(last_row_),
      fmt::format("{} while it was being written, so it lacks {} of this run", what, count_of(rows, "row")));
  gap.duration = last_row_ - gap.time;
  gap.rows_dropped = rows;
  try {
    gap.message += watch_.free_name();
    open_file(path, 0);
    file_.value().write(formatter_.header());
  } catch (const Error&) {
    std::exchange(on_loss_, {})(gap);
    throw;
  }
  on_loss_(gap);
}

void CsvLog::check_follows(Time time) const {
  if (!tail_.last_time || time > *tail_.last_time) return;
  throw InputError(fmt::format("cannot append to {}: it ends {:.6f} s after this stream begins, and time must rise",
                               current_path(), to_seconds(*tail_.last_time - time)));
}

void CsvLog::write(Batch batch) {
  if (batch.rows() == 0) return;
  const std::lock_guard lock(mutex_);
  if (sync_ != nullptr) sync_->check();
  check_follows(batch.times.front());
  start_again_if_lost();
  while (batch.rows() > 0) {
    std::size_t rows = batch.rows();
    if (const auto span = options_.rotate_after) {
      const Time first = batch.times.front();
      if (!part_ends_ || first >= *part_ends_) {
        if (part_has_rows_) start_next_part();
        const Time from = part_ends_.value_or(first);
        part_ends_ = from + ((first - from) / *span + 1) * *span;
      }
      rows = static_cast<std::size_t>(std::lower_bound(batch.times.begin(), batch.times.end(), *part_ends_) -
                                      batch.times.begin());
    }
    write_rows(first_rows(batch, rows));
    batch = after_rows(batch, rows);
  }
}

void CsvLog::write_rows(const Batch& batch) {
  std::string_view text = formatter_.format(batch);
  std::span<const Time> unwritten = batch.times;
  while (!text.empty()) {
    OutputFile& file = file_.value();
    std::size_t size = whole_rows_within(text, file.safe_write_size());
    if (const auto limit = options_.rotate_bytes) {
      size = std::min(size, whole_rows_within(text, *limit - std::min(*limit, file.size())));
      if (size == 0 && part_has_rows_) {
        start_next_part();
        continue;
      }
    }
    const std::string_view piece = text.substr(0, size > 0 ? size : text.find('\n') + 1);
    file.write(piece);
    part_has_rows_ = true;
    text.remove_prefix(piece.size());
    const std::size_t written =
        text.empty() ? unwritten.size() : static_cast<std::size_t>(std::count(piece.begin(), piece.end(), '\n'));
    if (!file_began_) file_began_ = unwritten.front();
    last_row_ = unwritten[written - 1];
    unwritten = unwritten.subspan(written);
    rows_written_ += written;
  }
}

std::string CsvLog::current_path() const {
  return options_.rotates() ? part_path(options_.path, part_) : options_.path;
}

}  // namespace powermeter
