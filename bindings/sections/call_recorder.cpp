#include "bindings/sections/call_recorder.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "bindings/host_state_guard.hpp"
#include "drivers/base/temporary.hpp"
#include "drivers/base/text.hpp"
#include "drivers/recording/event_format.hpp"

namespace powermeter::sections {
namespace {

constexpr bool under_a_lock = true;

std::pair<std::uint64_t, std::uint64_t> identity_of(int fd) {
  struct stat status {};
  ::fstat(fd, &status);
  return {status.st_dev, status.st_ino};
}

/// In comparisons that a NaN does not trap in.
bool is_amount(double amount) {
  return std::isgreaterequal(amount, 0) && std::isless(amount, 1e100);
}

std::string section_name(std::string_view spelling) {
  constexpr std::size_t longest_name_bytes = 200;
  const std::string name = printable(spelling, longest_name_bytes);
  if (name.size() <= longest_name_bytes) return name.empty() ? "(no name)" : name;
  // Long names, as templates have, often differ only near their ends.
  return fmt::format("{} {:08x}", name, std::hash<std::string_view>()(spelling) & 0xFFFFFFFFU);
}

}  // namespace

void ThreadLog::WorkSoFar::add(const Work& work) {
  flops.store(flops.load(std::memory_order_relaxed) + work.flops, std::memory_order_relaxed);
  bytes.store(bytes.load(std::memory_order_relaxed) + work.bytes, std::memory_order_relaxed);
}

ThreadLog::ThreadLog(CallRecorder& recorder) : recorder_(recorder), last_time_(recorder.began()) {}

std::pair<const char*, ThreadLog::Entry*> ThreadLog::entry_for(std::string_view name) {
  if (const auto known = by_spelling_.find(name); known != by_spelling_.end())
    return {known->first.data(), known->second};
  const HostStateGuard guard(under_a_lock);
  const std::uint32_t section = recorder_.section_for(name);
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[section];
  entry.section = section;
  if (spellings_.size() == CallRecorder::most_names) return {nullptr, &entry};
  by_spelling_[spellings_.emplace_back(name)] = &entry;
  return {spellings_.back().c_str(), &entry};
}

const char* ThreadLog::start(std::string_view name) {
  if (open_.size() == CallRecorder::deepest) {
    ++ignored_starts_;
    recorder_.count_mistake("was not started, being past the limit of 10,000 open sections on a thread", name);
    return nullptr;
  }
  const auto [lasting_name, entry] = entry_for(name);
  open_.push_back({entry, entry->depth++ == 0});
  put(*entry, true, boot_time());
  return lasting_name;
}

void ThreadLog::stop(const char* name) {
  const Nanos time = boot_time();
  if (ignored_starts_ > 0) {
    --ignored_starts_;
    return;
  }
  const Entry* const entry = name == nullptr ? nullptr : entry_for(name).second;
  const auto found = std::find_if(open_.rbegin(), open_.rend(),
                                  [&](const Open& any) { return entry == nullptr || any.entry == entry; });
  if (found == open_.rend())
    return recorder_.count_mistake("was stopped while it was not open on that thread", name == nullptr ? "" : name);
  close(static_cast<std::size_t>(open_.rend() - found) - 1, time);
}

void ThreadLog::close(std::size_t place, Nanos time) {
  Entry& entry = *open_[place].entry;
  --entry.depth;
  open_.erase(open_.begin() + static_cast<std::ptrdiff_t>(place));
  put(entry, false, time);
}

void ThreadLog::add_work(const Work& work) {
  if (open_.empty())
    return recorder_.count_mistake("work was declared on a thread with no section open, and is not counted", "");
  if (!is_amount(work.flops) || !is_amount(work.bytes))
    return recorder_.count_mistake("was given work that is negative or no number, which is not counted",
                                   open_.back().entry->section);
  open_.back().entry->exclusive.add(work);
  for (const Open& open : open_) {
    if (open.is_outermost) open.entry->inclusive.add(work);
  }
}

void ThreadLog::retire() {
  ignored_starts_ = 0;
  while (!open_.empty()) {
    recorder_.count_mistake("was never stopped, so it counts up to its thread's end", open_.back().entry->section);
    close(open_.size() - 1, boot_time());
  }
  recorder_.take_back(*this);
}

void ThreadLog::put(Entry& entry, bool is_start, Nanos time) {
  const Edge edge{entry.section, is_start, time};
  if (entry.is_noted) entry.is_noted = recorder_.notes_edges() && recorder_.note(edge);
  const std::size_t full = buffer_.size() - Edge::most_bytes;
  std::size_t size = size_.load(std::memory_order_relaxed);
  if (size > full) return;
  size = static_cast<std::size_t>(edge.write(&buffer_[size], std::exchange(last_time_, edge.time)) - buffer_.data());
  size_.store(size, std::memory_order_release);
  if (size <= full) return;
  const HostStateGuard guard(under_a_lock);
  const std::lock_guard lock(mutex_);
  if (const std::optional<FilePart> part = recorder_.store({buffer_.data(), size})) {
    parts_.push_back(*part);
    size_ = 0;
  }
}

ThreadTrace ThreadLog::snapshot() {
  const std::lock_guard lock(mutex_);
  ThreadTrace trace{parts_, {buffer_.data(), size_}, {}};
  for (const auto& [section, entry] : entries_) {
    const Work work = entry.inclusive.get();
    if (work.flops + work.bytes > 0) trace.work[section] = {work, entry.exclusive.get()};
  }
  return trace;
}

CallRecorder::CallRecorder(std::string folder, std::uint64_t most_bytes)
    : folder_(std::move(folder)), most_bytes_(most_bytes) {}

ThreadLog& CallRecorder::lend_log() {
  const HostStateGuard guard(under_a_lock);
  const std::lock_guard lock(mutex_);
  if (idle_logs_.empty()) return logs_.emplace_back(*this);
  ThreadLog& log = *idle_logs_.back();
  idle_logs_.pop_back();
  return log;
}

void CallRecorder::take_back(ThreadLog& log) {
  const HostStateGuard guard(under_a_lock);
  const std::lock_guard lock(mutex_);
  idle_logs_.push_back(&log);
}

std::uint32_t CallRecorder::section_for(std::string_view name) {
  std::string shown = section_name(name);
  const std::lock_guard lock(mutex_);
  if (names_.size() + 1 >= most_names && !section_of_.contains(shown))
    shown = "(sections past the limit of 20,000 names)";
  const auto [place, is_new] = section_of_.emplace(shown, names_.size());
  if (is_new) names_.push_back(shown);
  return place->second;
}

std::optional<FilePart> CallRecorder::store(std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  if (!is_recording()) return std::nullopt;
  try {
    if (file_bytes_ + bytes.size() > most_bytes_) throw Error("its starts and stops have reached the limit of 4 GB");
    if (has_lost_file()) throw Error("the program has closed their file");
    if (!file_) file_identity_ = identity_of((file_ = nameless_file(folder_)).get());
    if (!write_all(file_.get(), bytes)) throw_errno("cannot write in " + folder_);
    return FilePart{std::exchange(file_bytes_, file_bytes_ + bytes.size()), bytes.size()};
  } catch (const Error& error) {
    is_recording_ = false;
    cut_at_ = boot_time();
    cut_reason_ = error.what();
    return std::nullopt;
  }
}

void CallRecorder::count_mistake(std::string_view what, std::string_view name) {
  const HostStateGuard guard(under_a_lock);
  const std::lock_guard lock(mutex_);
  auto& [first_name, count] = slips_[what];
  if (count++ == 0 && !name.empty()) first_name = printable(name);
}

void CallRecorder::count_mistake(std::string_view what, std::uint32_t section) {
  const HostStateGuard guard(under_a_lock);
  std::unique_lock lock(mutex_);
  const std::string name = names_[section];
  lock.unlock();
  count_mistake(what, name);
}

bool CallRecorder::note(const Edge& edge) {
  constexpr std::size_t most_of_a_section = 2000;
  constexpr std::size_t most_of_all = 40000;
  const HostStateGuard guard(under_a_lock);
  const std::lock_guard lock(mutex_);
  const bool has_room = ++noted_edges_[edge.section] <= most_of_a_section && ++all_noted_edges_ <= most_of_all;
  // Opened each time, since the program may close any descriptor.
  const UniqueFd file(::open(noted_path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  const Event::Edge kind = !has_room ? Event::Edge::none : edge.is_start ? Event::Edge::begin : Event::Edge::end;
  return write_all(file.get(), format_event({.type = Event::Type::marker,
                                             .time = to_time(edge.time),
                                             .message = names_[edge.section],
                                             .edge = kind})) &&
         has_room;
}

void CallRecorder::forget_noted_edges() const {
  ::unlink(noted_path_.c_str());
}

bool CallRecorder::has_lost_file() const {
  return file_ && identity_of(file_.get()) != file_identity_;
}

void CallRecorder::finish(Trace& trace) {
  std::unique_lock lock(mutex_);
  is_recording_ = false;
  if (has_lost_file()) throw Error("the sections are lost, since the program has closed the descriptor of their file");
  std::vector<ThreadLog*> logs;
  for (ThreadLog& log : logs_) logs.push_back(&log);
  lock.unlock();
  for (ThreadLog* const log : logs) trace.threads.push_back(log->snapshot());

  lock.lock();
  trace.from = began_;
  trace.to = cut_at_.value_or(boot_time());
  trace.sections = names_;
  trace.file = fmt::format("/proc/thread-self/fd/{}", file_.get());
  if (cut_at_) {
    trace.warnings.push_back(fmt::format("the measurement ended early, after {:.3f} s, since {}",
                                         to_seconds(trace.to - trace.from), cut_reason_));
  }
  for (const auto& [what, mistake] : slips_) {
    const std::string subject = !mistake.first.empty()    ? "the section '" + mistake.first + "' "
                                : what.starts_with("was") ? "a section "
                                                          : "";
    trace.warnings.push_back(fmt::format("{}{}{}", subject, what,
                                         mistake.second > 1 ? fmt::format(" (and {} more)", mistake.second - 1) : ""));
  }
}

}  // namespace powermeter::sections
