#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "bindings/sections/trace.hpp"

namespace powermeter::sections {

class CallRecorder;

/// The starts and stops of one thread, which alone calls these. They take a lock only for a name that is new to the
/// thread, and to write a full buffer.
class ThreadLog {
 public:
  explicit ThreadLog(CallRecorder& recorder);

  /// Returns a copy of the name that lasts, or null past the limit of names.
  const char* start(std::string_view name);
  /// Null for the innermost.
  void stop(const char* name);
  void add_work(const Work& work);
  /// The thread ends, and another may take its log.
  void retire();

  /// From any thread.
  ThreadTrace snapshot();

 private:
  /// Only its thread adds, so that needs no atomic step. Another may read.
  struct WorkSoFar {
    std::atomic<double> flops = 0;
    std::atomic<double> bytes = 0;

    void add(const Work& work);
    [[nodiscard]] Work get() const { return {flops, bytes}; }
  };

  struct Entry {
    std::uint32_t section = 0;
    std::size_t depth = 0;
    bool is_noted = true;
    WorkSoFar inclusive{};
    WorkSoFar exclusive{};
  };

  struct Open {
    Entry* entry = nullptr;
    bool is_outermost = false;  // Of its name.
  };

  /// With the lasting copy of its name.
  std::pair<const char*, Entry*> entry_for(std::string_view name);
  void close(std::size_t place, Nanos time);
  void put(Entry& entry, bool is_start, Nanos time);

  CallRecorder& recorder_;
  std::deque<std::string> spellings_;
  std::unordered_map<std::string_view, Entry*> by_spelling_;
  std::vector<Open> open_;
  std::size_t ignored_starts_ = 0;
  Nanos last_time_;
  std::atomic<std::size_t> size_ = 0;
  std::array<char, 32768> buffer_{};

  std::mutex mutex_;
  std::map<std::uint32_t, Entry> entries_;
  std::vector<FilePart> parts_;
};

/// What the threads of a process share. Their full buffers wait in a file with no name.
class CallRecorder {
 public:
  static constexpr std::size_t most_names = 20000;
  static constexpr std::size_t deepest = 10000;
  static constexpr std::uint64_t largest_file_bytes = 4'000'000'000;

  explicit CallRecorder(std::string folder, std::uint64_t most_bytes = largest_file_bytes);

  [[nodiscard]] bool is_recording() const { return is_recording_.load(std::memory_order_relaxed); }
  [[nodiscard]] Nanos began() const { return began_; }

  /// A log that lives as long as the recorder.
  ThreadLog& lend_log();
  void take_back(ThreadLog& log);

  std::uint32_t section_for(std::string_view name);
  /// Nothing if they cannot be kept, which ends the recording.
  std::optional<FilePart> store(std::string_view bytes);
  /// Each kind is told of once, with its first section and its count.
  void count_mistake(std::string_view what, std::string_view name);
  void count_mistake(std::string_view what, std::uint32_t section);

  /// For `run`: the first edges of each section go to this file at once, so that even SIGKILL leaves them.
  void note_edges_in(std::string path) { noted_path_ = std::move(path); }
  [[nodiscard]] bool notes_edges() const { return !noted_path_.empty(); }
  /// Returns false if the section has had its share.
  bool note(const Edge& edge);
  void forget_noted_edges() const;

  /// Ends the recording, and fills in all that it knows. Throws `Error`.
  void finish(Trace& trace);

 private:
  /// A program may close all descriptors, and then get the same number for a file of its own.
  [[nodiscard]] bool has_lost_file() const;

  std::string folder_;
  std::uint64_t most_bytes_;
  Nanos began_ = boot_time();
  std::atomic<bool> is_recording_ = true;

  std::mutex mutex_;
  std::deque<ThreadLog> logs_;
  std::vector<ThreadLog*> idle_logs_;
  std::map<std::string, std::uint32_t> section_of_;
  std::vector<std::string> names_;
  std::map<std::string_view, std::pair<std::string, std::uint64_t>> slips_;
  UniqueFd file_;
  std::pair<std::uint64_t, std::uint64_t> file_identity_;
  std::uint64_t file_bytes_ = 0;
  std::optional<Nanos> cut_at_;
  std::string cut_reason_;
  std::string noted_path_;
  std::map<std::uint32_t, std::size_t> noted_edges_;
  std::size_t all_noted_edges_ = 0;
};

}  // namespace powermeter::sections
