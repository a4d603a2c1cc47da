#pragma once

#include <atomic>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "drivers/base/file.hpp"

namespace powermeter::service {

/// The bytes that all spools of a daemon have on the disk, and may have.
struct SpoolRoom {
  std::atomic<std::uint64_t> used = 0;
  std::atomic<std::uint64_t> most = 0;
};

/// Takes samples of several series time after time, and gives them back series after series. All but the last
/// thousand wait in a file with no name. Throws `Error`.
class Spool {
 public:
  Spool(std::size_t series, std::string folder, SpoolRoom& room)
      : series_(series), folder_(std::move(folder)), room_(room) {}
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool() { clear(); }

  void clear();

  /// One value for each series.
  void add(std::span<const double> sample);
  [[nodiscard]] std::uint64_t samples() const { return samples_; }

  void for_each_piece(const std::function<void(std::span<const double>)>& visit) const;

 private:
  std::size_t series_;
  std::string folder_;
  SpoolRoom& room_;
  UniqueFd file_;
  std::uint64_t file_bytes_ = 0;
  std::vector<double> page_;  // A run of each series, as the file has them too.
  std::uint64_t samples_ = 0;
};

}  // namespace powermeter::service
