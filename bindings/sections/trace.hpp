#pragma once

// What one process has recorded. Times are since its machine's boot.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "service/client/clock_map.hpp"

namespace powermeter::sections {

struct Work {
  double flops = 0;
  double bytes = 0;

  Work& operator+=(const Work& more) {
    flops += more.flops;
    bytes += more.bytes;
    return *this;
  }
};

struct SectionWork {
  Work inclusive;
  Work exclusive;
};

/// A start or a stop. It is stored as two numbers of seven bits to the byte: section and kind, and the time since the
/// last.
struct Edge {
  static constexpr std::size_t most_bytes = 15;

  std::uint32_t section = 0;
  bool is_start = false;
  Nanos time{};

  /// Returns the end of what it wrote.
  char* write(char* at, Nanos previous) const {
    for (std::uint64_t number :
         {std::uint64_t{section} * 2 + (is_start ? 1 : 0), static_cast<std::uint64_t>((time - previous).count())}) {
      for (; number >= 0x80; number >>= 7U) *at++ = static_cast<char>(number | 0x80U);
      *at++ = static_cast<char>(number);
    }
    return at;
  }
};

struct FilePart {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

struct ThreadTrace {
  std::vector<FilePart> parts;  ///< Its edges are in these, and then in `tail`.
  std::string tail;
  std::map<std::uint32_t, SectionWork> work;
};

/// Where a process gets its watts. With neither a daemon nor a folder, it has none.
struct MeterChoice {
  std::string daemon{};  ///< http://host:port/NAME
  std::string lines{};
  std::string run_folder{};
};

struct Trace {
  int rank = 0;
  std::string host{};
  MeterChoice meter{};
  service::ClockMap clock{};
  Nanos from{};
  Nanos to{};
  std::vector<std::string> sections{};
  std::vector<ThreadTrace> threads{};
  std::vector<std::string> warnings{};
  std::string file{};  ///< That has the parts.

  /// To a file that is there whole or not at all. Both throw `Error`.
  void save(const std::string& path) const;
  static Trace load(const std::string& path);
};

/// Gives the edges of one thread, in order. Throws `Error`.
class EdgeReader {
 public:
  EdgeReader(const Trace& trace, std::size_t thread);

  std::optional<Edge> next();
  /// Some more of the bytes, as they are stored. Empty at the end.
  std::string next_bytes();

 private:
  std::optional<std::uint64_t> next_number();

  const Trace* trace_;
  const ThreadTrace* thread_;
  std::size_t part_ = 0;
  std::uint64_t read_of_part_ = 0;
  std::string bytes_;
  std::size_t used_ = 0;
  Nanos time_;
};

}  // namespace powermeter::sections
